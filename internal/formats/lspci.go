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
		return strings.HasPrefix(text, "LnkCap:") || len(text) > 8 && (text[2] == ':' || text[4] == ':') && pciFunction.MatchString(text)
	},
	Parse: (*parser).lspci,
}

var (
	pciFunction = regexp.MustCompile(`^((?:[0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) +([A-Za-z0-9][^:]*):`)
	pciLink     = regexp.MustCompile(`^Lnk(Cap|Sta):.*?Speed +([\d.]+) ?GT/s.*?Width +x(\d{1,2})\b`)
	pciSlot     = regexp.MustCompile(` -\w*s ?([0-9a-f:.]{5,12})\b`)
)

func (p *parser) lspci() reader {
	device, isCard := "", true // grep may have taken the title away
	if m := pciSlot.FindStringSubmatch(p.typed); m != nil {
		device = m[1]
	}
	var canWidth, canSpeed int
	return func(text string) bool {
		if m := pciFunction.FindStringSubmatch(text); m != nil {
			class := strings.ToLower(m[2])
			device, canWidth = m[1], 0
			isCard = strings.HasPrefix(class, "ethernet") || strings.HasPrefix(class, "infiniband") || strings.HasPrefix(class, "network")
			return true
		}
		m := pciLink.FindStringSubmatch(text)
		if m == nil {
			return false
		}
		gigatransfers, _ := strconv.ParseFloat(m[2], 64)
		speed := int(min(gigatransfers, 1e3) * 1000)
		width, _ := strconv.Atoi(m[3])
		if m[1] == "Cap" {
			canWidth, canSpeed = width, speed
		} else if isCard && canWidth > 0 && width > 0 { // a virtual function has no link of its own
			p.setting(settings.Setting{Device: device, Name: settings.PCIeWidth, Values: []int{width, canWidth}})
			p.setting(settings.Setting{Device: device, Name: settings.PCIeSpeed, Values: []int{speed, canSpeed}})
		}
		return true
	}
}
