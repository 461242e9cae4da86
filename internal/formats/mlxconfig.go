package formats

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// mlxconfig is "mlxconfig q" and "mstconfig q". With -e it has the columns Default, Current and Next Boot; else the last alone.
var mlxconfig = &Format{
	Name: "mlxconfig", Kind: Settings,
	Detect: func(_ *parser, text string) bool {
		return opensWith(text, "Device type:", "Device #", "Configurations:") || strings.Contains(text, "ROCE_CC_PRIO_MASK_P")
	},
	Parse: (*parser).mlxconfig,
}

var mlxconfigRow = regexp.MustCompile(`^(?:\* ?|RO )*([A-Z][A-Z0-9_\[\].]+?)(?:_P([1-8]))? (\S.*)$`)

func (p *parser) mlxconfig() reader {
	device := p.outputs().device
	return func(text string) bool {
		text = squeezed(text)
		if name, ok := strings.CutPrefix(text, "Device: "); ok {
			device = name
			return true
		}
		m := mlxconfigRow.FindStringSubmatch(text)
		if m == nil {
			return opensWith(text, "Device type:", "Device #", "Configurations:")
		}
		set := func(name settings.Name, values []int, text string) {
			p.setting(settings.Setting{Device: device, Port: atoi(m[2]), Name: name, Values: values, Text: text})
		}
		setMask := func(cell, when string) {
			if mask, err := strconv.ParseUint(cell, 0, 8); err == nil {
				set(settings.Firmware, prioritiesWhere(func(priority int) bool { return mask>>priority&1 == 1 }), when)
			}
		}
		cells := strings.Fields(m[3])
		now := cells[len(cells)/2] // Current, where it is shown
		switch m[1] {
		case "LINK_TYPE":
			if strings.HasPrefix(now, "IB(") {
				set(settings.LinkLayer, nil, "InfiniBand")
			}
		case "CNP_DSCP":
			if dscp, ok := numberBelow(64, now); ok && len(cells) == 3 {
				set(settings.CNPDSCP, []int{dscp}, "")
			}
		case "ROCE_CC_PRIO_MASK":
			if len(cells) == 3 {
				setMask(now, settings.Current)
			}
			setMask(cells[len(cells)-1], settings.NextBoot)
		}
		return true
	}
}
