package formats

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// maxSettings bounds the settings in one file: a thousand hosts with eight ports have about 200,000.
const maxSettings = 250_000

// isSettingLabel tells "state: PORT_ACTIVE" from the "node1: ..." of a parallel shell.
func isSettingLabel(word string) bool {
	return slices.Contains([]string{
		"hca_id", "state", "active_mtu", "link_layer", "LnkCap", "LnkSta",
		"RX", "TX", "PRIO_MAP", "Device", "Configurations", "prio", "Sel", "DSCP", "Priority",
	}, word) || devinfoOther.MatchString(word)
}

// setting keeps what the current line states.
func (p *parser) setting(s settings.Setting) {
	if len(p.file.Settings) >= maxSettings {
		p.file.SettingsOmitted++
		return
	}
	quote := squeezed(p.line().text)
	s.Host, s.File, s.Line, s.Quote = p.out.Host, p.file.Name, p.line().number, strings.ToValidUTF8(quote[:min(len(quote), 200)], "")
	s.Device = s.Device[:min(len(s.Device), 100)]
	p.file.Settings = append(p.file.Settings, s)
}

// oneLiner makes the format of a setting that a line states all by itself. read reports whether the line is the format's own,
// and gives no Name to a setting that is not judged.
func oneLiner(name string, read func(p *parser, text string) (settings.Setting, bool)) *Format {
	detect := func(p *parser, text string) bool {
		_, ok := read(p, text)
		return ok
	}
	return &Format{Name: name, Kind: Settings, Detect: detect, Parse: func(p *parser) reader {
		return func(text string) bool {
			s, ok := read(p, text)
			if ok && s.Name != "" {
				p.setting(s)
			}
			return ok
		}
	}}
}

// deviceFlag matches the device in "mlnx_qos -i eth2", "dcb pfc show dev eth2" and their like.
var deviceFlag = regexp.MustCompile(`(?:\s-[id] ?|\s--?(?:interface|dev|device)[ =]|\sdev )\s*([A-Za-z0-9][\w.@:-]*)`)

// outputs names the device of each output of a command that does not print it. It calls
// those of a loop by their number, so that one port's settings are never taken for another's.
type outputs struct {
	p      *parser
	device string
	seen   []string // the kinds of line in this output
	number int
}

func (p *parser) outputs() *outputs {
	o := &outputs{p: p, device: p.device, number: 1}
	if named := deviceFlag.FindAllStringSubmatch(p.typed, -1); len(named) > 0 && !p.labelled {
		o.device = named[0][1]
	}
	return o
}

// once notes a kind of line that an output has only one of.
func (o *outputs) once(kind string) {
	if slices.Contains(o.seen, kind) {
		o.number++
		o.seen, o.device = nil, "output "+strconv.Itoa(o.number)
	}
	o.seen = append(o.seen, kind)
}

func (o *outputs) set(s settings.Setting) {
	s.Device = o.device
	o.p.setting(s)
}

// numbersBelow reads a list such as "0,3", "3 4" or "24-31". It fails on any other word, and on a number that reaches limit.
func numbersBelow(limit int, text string) ([]int, bool) {
	var all []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(from)
		last, err2 := strconv.Atoi(to)
		if err1 != nil || err2 != nil || last >= limit || first > last || len(all) > 4*limit {
			return nil, false
		}
		for n := first; n <= last; n++ {
			all = append(all, n)
		}
	}
	return all, true
}

func prioritiesWhere(isOn func(priority int) bool) (on []int) {
	for priority := range 8 {
		if isOn(priority) {
			on = append(on, priority)
		}
	}
	return on
}

// numberBelow reads one number.
func numberBelow(limit int, text string) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil && n >= 0 && n < limit
}

// squeezed returns text with one space between its words.
func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

// opensWith reports whether text starts with one of the phrases, however its words are spaced.
func opensWith(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		first, _, _ := strings.Cut(phrase, " ")
		return strings.HasPrefix(text, first) && strings.HasPrefix(squeezed(text), phrase)
	})
}
