package formats

import (
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// dcbShow is iproute2's "dcb pfc show" and "dcb app show".
var dcbShow = &Format{
	Name: "dcb", Kind: Settings,
	Detect: opening("pfc-cap ", "prio-pfc ", "dscp-prio "),
	Parse:  (*parser).dcb,
}

// pauseParameters is "ethtool -a".
var pauseParameters = &Format{
	Name: "ethtool -a", Kind: Settings,
	Detect: opening("Pause parameters for "),
	Parse:  (*parser).pauseParameters,
}

func (p *parser) dcb() reader {
	o := p.outputs()
	return func(text string) bool {
		words := strings.Fields(text)
		switch words[0] {
		case "prio-pfc":
			var on []int
			for _, word := range words[1:] {
				key, state, _ := strings.Cut(word, ":")
				if priority, ok := numberBelow(8, key); ok && state == "on" {
					on = append(on, priority)
				}
			}
			if len(words) == 9 { // a line that was cut says nothing of the rest
				o.once("pfc")
				o.set(settings.Setting{Name: settings.PFC, Values: on})
			}
		case "dscp-prio":
			o.once("app")
			var byPriority [8][]int
			for _, word := range words[1:] {
				key, value, _ := strings.Cut(word, ":")
				dscp, isDSCP := dscpNamed(key)
				if priority, ok := numberBelow(8, value); ok && isDSCP {
					byPriority[priority] = append(byPriority[priority], dscp)
				}
			}
			for priority, dscps := range byPriority {
				if dscps != nil {
					o.set(settings.Setting{Name: settings.DSCPMap, Key: priority, Values: dscps})
				}
			}
		case "pfc-cap":
		default:
			return false
		}
		return true
	}
}

// dscpNamed reads a DSCP as a number, or by its name in RFC 2474, 2597 or 3246.
func dscpNamed(name string) (int, bool) {
	switch class := strings.ToUpper(name); {
	case class == "EF":
		return 46, true
	case class == "DEFAULT":
		return 0, true
	case strings.HasPrefix(class, "CS"):
		x, ok := numberBelow(8, class[2:])
		return 8 * x, ok
	case strings.HasPrefix(class, "AF"):
		xy, ok := numberBelow(44, class[2:])
		return 8*(xy/10) + 2*(xy%10), ok
	}
	return numberBelow(64, name)
}

func (p *parser) pauseParameters() reader {
	device, on := "", false
	return func(text string) bool {
		text = squeezed(text)
		if name, ok := strings.CutPrefix(text, "Pause parameters for "); ok {
			device, on = strings.TrimSuffix(name, ":"), false
			return true
		}
		name, state, _ := strings.Cut(text, ": ")
		if state != "on" && state != "off" {
			return false
		}
		if (name == "RX" || name == "TX") && !on {
			value := 0
			if on = state == "on"; on {
				value = 1
			}
			p.setting(settings.Setting{Device: device, Name: settings.GlobalPause, Values: []int{value}})
		}
		return true
	}
}
