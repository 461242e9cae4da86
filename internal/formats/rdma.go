package formats

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

var rdmaStatistic = &Format{
	Name: "rdma statistic", Kind: Counters,
	Detect: matching("link ", rdmaLink),
	Parse:  func(p *parser) reader { return func(string) bool { return p.rdmaRecord(p.line().text) } },
	JSON:   (*parser).rdmaObject,
}

var (
	rdmaLink  = regexp.MustCompile(`^\s*(?:\d+: )?link +([\w.-]+/\d+)(?:[ \\]|$)`)
	rdmaWords = regexp.MustCompile(`^(?:[\w ,.'\[\]\\-]|N/A)+$`)
)

// minWrapWidth is the narrowest terminal whose wrapped lines are put together again.
const minWrapWidth = 40

// rdmaRecord reads one port or counter set of "rdma statistic", on one line, on many, or wrapped.
func (p *parser) rdmaRecord(raw string) bool {
	m := rdmaLink.FindStringSubmatch(raw)
	if m == nil {
		return false
	}
	p.scope = scope{}
	var key counters.Key
	key.Device, key.Port = splitPort(m[1])
	words := rdmaFields(raw[len(m[0]):])
	if slices.Contains(words, "state") { // "rdma link" or "rdma resource"
		if i := slices.Index(words, "netdev"); i >= 0 && i+1 < len(words) {
			p.out.Ports = append(p.out.Ports, counters.Port{Device: key.Device, Port: key.Port, Netdev: words[i+1]})
		}
		return true
	}
	numbers := slices.Repeat([]int{p.line().number}, len(words)) // of each word's line
	for previous := raw; p.next < len(p.lines); p.next++ {
		text := p.lines[p.next].text
		if strings.TrimSpace(text) == "" {
			previous = "" // double spacing, or a pager's prompt
			continue
		}
		more := rdmaFields(text)
		cut := len(words) > 0 && len(more) > 0 && len(previous) >= minWrapWidth && !strings.HasSuffix(previous, " ") && text[0] != ' '
		if !continuesRecord(text, words, more, cut) || p.detect(strings.TrimSpace(text)) != nil {
			break
		}
		if cut && len(words[len(words)-1]) < maxName && isCutWord(words[len(words)-1], more) {
			words[len(words)-1] += more[0]
			more = more[1:]
		}
		words, previous = append(words, more...), text
		numbers = append(numbers, slices.Repeat([]int{p.lines[p.next].number}, len(more))...)
	}
	p.rdmaCounters(key, words, numbers)
	return true
}

func rdmaFields(text string) []string { return strings.Fields(strings.ReplaceAll(text, `\`, " ")) }

// isNumber reports whether a word is a value, and not a name or a part of one.
func isNumber(word string) bool { return strings.Trim(word, "0123456789,.'-") == "" }

// continuesRecord reports whether a line, whose words are more, belongs to the record so far.
func continuesRecord(text string, words, more []string, cut bool) bool {
	if len(more) == 0 || !rdmaWords.MatchString(text) || strings.Trim(text, "- ") == "" {
		return false
	}
	if len(words) > 0 && !isNumber(words[len(words)-1]) && words[len(words)-1] != "N/A" {
		return true // a name awaits its value
	}
	if isNumber(more[0]) {
		return cut && !epochSeconds.MatchString(strings.TrimSpace(text))
	}
	if deviceName.MatchString(more[0]) || more[0] == "dev" || more[0] == "rdma" || more[0] == "ethtool" {
		return false
	}
	// Prose is told from counters by its lack of underscores, unless the driver's names have none either.
	if len(words) == 0 || !strings.Contains(words[0], "_") && words[0] != "cntn" {
		return true
	}
	return strings.Contains(text, "_") || len(more) == 1 && (cut || text[0] != ' ') || len(more) == 2 && isNumber(more[1]) && text[0] == ' '
}

// isCutWord reports whether a terminal wrapped the line inside a word. Names and values alternate, so two of a kind are one.
func isCutWord(left string, more []string) bool {
	apart := strings.Fields("Nak Sequence Error Implied Rcvd Out of order packets RNR received sent CRC errors") // irdma's names
	if left == "qp-type" || left == "comm" || slices.Contains(apart, left) && slices.Contains(apart, more[0]) {
		return false
	}
	if isNumber(left) {
		return isNumber(more[0])
	}
	return !isNumber(more[0]) || len(more) > 1 && isNumber(more[1])
}

func (p *parser) rdmaCounters(key counters.Key, words []string, numbers []int) {
	var name []string
	emit := func(cell string, line int) {
		key.Name, name = counterName(name), nil
		r := p.reading(counters.Reading{Key: key, Home: counters.RDMAHome}, cell)
		r.Line = line
		p.out.keep(r)
	}
	for i := 0; i < len(words); i++ {
		word := words[i]
		switch {
		case word == "cntn" && i+1 < len(words):
			i++
			key.Set = counters.BoundSet(words[i])
		case key.Set != "" && slices.Contains([]string{"qp-type", "pid", "comm"}, word):
			i++
		case word == "optional-counters", word == "supported", word == "auto": // "rdma statistic mode"
			return
		case word == "N/A" && len(name) > 0:
			emit(word, numbers[i])
		case !isNumber(word):
			name = append(name, word)
		case len(name) == 0:
			p.unread()
		case i+1 < len(words) && isNumber(words[i+1]):
			// Two values for one name: neither can be trusted.
			emit("?", numbers[i])
		default:
			emit(word, numbers[i])
		}
	}
	if len(name) > 0 && strings.Contains(name[0], "_") {
		p.unread()
	}
}

// counterName joins the words of a name such as irdma's "RNR sent". Words before a snake_case name are strays.
func counterName(words []string) string {
	if last := words[len(words)-1]; strings.Contains(last, "_") {
		return last
	}
	return strings.Join(words, " ")
}

// rdmaObject reads one port or counter set of "rdma -j statistic".
func (p *parser) rdmaObject(o object) bool {
	if o["ifname"] == nil {
		return false
	}
	key := counters.Key{Device: scalar(o["ifname"])}
	port, _, _ := parseValue(scalar(o["port"]))
	key.Port = int(min(port, math.MaxUint16))
	if o["state"] != nil || o["mtu"] != nil { // "rdma -j link" or "ip -j link"
		if netdev := scalar(o["netdev"]); netdev != "" {
			p.out.Ports = append(p.out.Ports, counters.Port{Device: key.Device, Port: key.Port, Netdev: netdev})
		}
		return true
	}
	if o["cntn"] != nil {
		key.Set = counters.BoundSet(scalar(o["cntn"]))
	}
	eachValue(o, nil, func(path []string, cell string) {
		if !slices.Contains([]string{"ifname", "ifindex", "port", "cntn", "pid", "comm", "lqpn", "mrn"}, path[0]) {
			key.Name = strings.Join(path, "/")
			p.emit(key, counters.RDMAHome, cell)
		}
	})
	return true
}
