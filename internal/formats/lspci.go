package formats

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// lspci is "lspci -vv". Bridges and other cards are passed over: an idle GPU, for one, slows its own link.
var lspci = &Format{
	Name: "lspci", Kind: Settings,
	Detect: func(_ *parser, text string) bool {
		return opensWith(text, "LnkCap:", "LnkSta:") || len(text) > 8 && (text[2] == ':' || text[4] == ':') && pciFunction.MatchString(text)
	},
	Parse: (*parser).lspci,
}

var (
	pciFunction = regexp.MustCompile(`^((?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) +([A-Za-z0-9][^:]*):`)
	pciLink     = regexp.MustCompile(`^Lnk(Cap|Sta):.*?Speed +([\d.]+) ?GT/s.*?Width +x(\d{1,2})\b`)
	// pciOnboard matches the 1G ports of a mainboard, which are often wired narrow and carry no RoCE.
	pciOnboard = regexp.MustCompile(`(?:^|[^\d -]) Gigabit|BCM57[12]\d\b|\bI(?:350|21\d)\b`)
	pciChosen  = regexp.MustCompile(` -\w*[sd]`)
	pciSlot    = regexp.MustCompile(` -\w*s ?([0-9a-f:.]{5,12})\b`)
)

func (p *parser) lspci() reader {
	// Where grep has taken the titles away, a link is a card's unless the command listed every device.
	o := &outputs{p: p, number: 1}
	isCard := !strings.Contains(p.typed, "lspci") || pciChosen.MatchString(p.typed)
	if m := pciSlot.FindStringSubmatch(p.typed); m != nil {
		o.device = m[1]
	}
	var canWidth, canSpeed int
	return func(text string) bool {
		if m := pciFunction.FindStringSubmatch(text); m != nil {
			class := strings.ToLower(m[2])
			o.device, o.seen, canWidth = m[1], nil, 0
			isCard = strings.HasPrefix(class, "ethernet") || strings.HasPrefix(class, "infiniband") || strings.HasPrefix(class, "network")
			isCard = isCard && !pciOnboard.MatchString(text)
			return true
		}
		m := pciLink.FindStringSubmatch(text)
		if m == nil {
			return false
		}
		gigatransfers, _ := strconv.ParseFloat(m[2], 64)
		speed := int(min(gigatransfers, 1e3) * 1000)
		width := atoi(m[3])
		if m[1] == "Cap" {
			canWidth, canSpeed = width, speed
			return true
		}
		o.once("state")
		speedText, widthText, _ := strings.Cut(text, "Width")
		state := func(name settings.Name, now, can int, text string) {
			s := settings.Setting{Name: name, Values: []int{now, can}}
			if canWidth == 0 {
				s.Values = s.Values[:1]
			}
			if strings.Contains(text, "(downgraded)") {
				s.Text = settings.Downgraded
			}
			o.set(s)
		}
		if isCard && width > 0 { // a virtual function has no link of its own
			state(settings.PCIeWidth, width, canWidth, widthText)
			state(settings.PCIeSpeed, speed, canSpeed, speedText)
		}
		canWidth = 0
		return true
	}
}
