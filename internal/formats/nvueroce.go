package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// nvueRoCESettings is Cumulus Linux's "nv show qos roce". The first value of a row is the operational one.
var nvueRoCESettings = &Format{
	Name: "NVUE RoCE settings", Kind: Settings,
	Detect: opening("mode lossless", "mode lossy", "congestion-mode ", "pfc-priority ", "RoCE PCP/DSCP->SP", "RoCE SP->TC"),
	Parse:  (*parser).nvueSettings,
}

var (
	// The rows of the two tables may start with their own number.
	nvueDSCPRow  = regexp.MustCompile(`^(?:\w+ )?[\d,-]+ (\d[\d,-]*) ([0-7])$`)
	nvueClassRow = regexp.MustCompile(`^(?:\w+ )?([0-7]) ([0-7]) (?:DWRR|strict)`)
)

func (p *parser) nvueSettings() reader {
	title, marks, pauses := "", true, true
	set := func(s settings.Setting) {
		s.Device, s.Switch = p.device, true
		p.setting(s)
	}
	return func(text string) bool {
		text = squeezed(text)
		if strings.HasPrefix(text, "RoCE ") || text == "Exception List" {
			title = text
			return true
		}
		if m := nvueDSCPRow.FindStringSubmatch(text); m != nil && strings.Contains(title, "DSCP->SP") {
			dscps, _ := numbersBelow(64, m[1])
			set(settings.Setting{Name: settings.DSCPMap, Key: atoi(m[2]), Values: dscps})
			return true
		}
		if m := nvueClassRow.FindStringSubmatch(text); m != nil && strings.Contains(title, "SP->TC") {
			set(settings.Setting{Name: settings.ClassMap, Key: atoi(m[1]), Values: []int{atoi(m[2])}})
			return true
		}
		words := append(strings.Fields(text), "")
		list, isList := numbersBelow(8, strings.TrimSuffix(words[1], "-"))
		switch words[0] {
		case "mode":
			set(settings.Setting{Name: settings.Mode, Text: words[1]})
			if pauses = !strings.HasPrefix(words[1], "lossy"); !pauses {
				set(settings.Setting{Name: settings.PFC})
			}
		case "congestion-mode":
			if marks = strings.EqualFold(words[1], "ECN"); !marks {
				set(settings.Setting{Name: settings.Marking})
			}
		case "enabled-tc":
			if marks && isList {
				set(settings.Setting{Name: settings.Marking, Values: list})
			}
		case "pfc-priority":
			if pauses && isList {
				set(settings.Setting{Name: settings.PFC, Values: list})
			}
		case "rx-enabled", "tx-enabled":
			if pauses && (words[1] == "disabled" || words[1] == "no") {
				set(settings.Setting{Name: settings.PFC})
			}
		case "trust-mode":
			set(settings.Setting{Name: settings.Trust, Text: words[1]})
		default:
			return false
		}
		return true
	}
}
