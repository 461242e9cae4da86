package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// junos is "show interfaces extensive". Names repeat for input and output, so each is kept with its section's direction.
var junos = &Format{
	Name: "Junos interfaces", Kind: Counters,
	Detect: func(_ *parser, text string) bool { return strings.HasPrefix(text, "Physical interface:") },
	Parse:  func(p *parser) reader { return (&junosReader{parser: p}).read },
}

var (
	junosSection = regexp.MustCompile(`^(Traffic statistics|Input errors|Output errors|Queue counters|MAC statistics|` +
		`MAC Priority Flow Control Statistics|Ethernet FEC statistics|Logical interface|[A-Z][\w ]+ (?:statistics|information))\b`)
	junosTraffic = regexp.MustCompile(`^(Input|Output) (bytes|packets) ?: (\d+)`)
	junosError   = regexp.MustCompile(`([A-Za-z][\w /]*): (\d+)`)
	junosQueue   = regexp.MustCompile(`^(\d+)(?: [A-Za-z]\S*)? (\d+) (\d+) (\d+)$`)
	junosPause   = regexp.MustCompile(`^Priority ?: (\d) (\d+) (\d+)$`)
	junosRow     = regexp.MustCompile(`^([A-Za-z][A-Za-z /]*) (\d+)(?: (\d+))?$`)
)

type junosReader struct {
	*parser
	port, section string
}

func (j *junosReader) add(direction, queue, name, as, cell string) {
	key := counters.Key{Device: j.port, Direction: direction, Queue: queue, Name: name}
	j.emitLike(counters.Reading{Key: key, As: as, Home: counters.SwitchHome}, cell)
}

func (j *junosReader) read(text string) bool {
	text = squeezed(text)
	if rest, ok := strings.CutPrefix(text, "Physical interface: "); ok {
		j.port, _, _ = strings.Cut(rest, ",")
		j.section, j.cleared = "", ""
		j.linkState(j.port, strings.Contains(rest, "Enabled, Physical link is Down"))
		return true
	}
	if when, ok := strings.CutPrefix(text, "Statistics last cleared: "); ok {
		j.cleared, _, _ = strings.Cut(when, " (") // what follows says how long ago
		return true
	}
	if m := junosSection.FindStringSubmatch(text); m != nil {
		if j.section != "Logical interface" { // whose counters repeat the port's
			j.section = m[1]
		}
		return true
	}
	return j.row(text) || strings.Contains(text, ": ") && !counterLike.MatchString(text)
}

func (j *junosReader) row(text string) bool {
	directions := map[string]string{"Input": "rx", "Output": "tx"}
	var m []string
	switch j.section {
	case "Traffic statistics":
		if m = junosTraffic.FindStringSubmatch(text); m != nil {
			j.add(directions[m[1]], "", m[2], "", m[3])
		}
	case "Input errors", "Output errors":
		if strings.HasPrefix(text, "Egress queues") || counterLike.MatchString(text) {
			return false
		}
		for _, m = range junosError.FindAllStringSubmatch(text, -1) {
			j.add(directions[strings.Fields(j.section)[0]], "", m[1], "", m[2])
		}
	case "Queue counters":
		if m = junosQueue.FindStringSubmatch(text); m != nil {
			for i, name := range []string{"Queued packets", "Transmitted packets", "Dropped packets"} {
				j.add("", m[1], name, "", m[2+i])
			}
		}
	case "MAC Priority Flow Control Statistics":
		if m = junosPause.FindStringSubmatch(text); m != nil {
			j.add("rx", "", "Priority "+m[1], "rx PFC"+m[1], m[2])
			j.add("tx", "", "Priority "+m[1], "tx PFC"+m[1], m[3])
		}
	case "Ethernet FEC statistics":
		if m = junosRow.FindStringSubmatch(text); m != nil && !strings.HasSuffix(m[1], "Rate") {
			j.add("", "", m[1], "", m[2])
		}
	case "MAC statistics":
		if m = junosRow.FindStringSubmatch(text); m != nil {
			if j.add("rx", "", m[1], "", m[2]); m[3] != "" {
				j.add("tx", "", m[1], "", m[3])
			}
		}
	}
	return m != nil
}
