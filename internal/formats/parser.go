package formats

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// parser reads the lines of one host.
type parser struct {
	file    *File
	formats []*Format
	all     *collection
	out     *collector
	lines   []line
	next    int // index of the line after the one being read

	scope
	// open is the format whose output is being read, and read its reader.
	open *Format
	read reader
	// block numbers the commands and titles, within which a repeated name is another counter.
	block int
	time  time.Time // from the last date line
	json  *joined
}

// scope is what the last command and title said of the lines that follow.
type scope struct {
	typed  string // the command
	device string
	port   int
	home   counters.Home
	// netdevs are those of the command's "ethtool -S" whose output is still to come.
	netdevs []string
	// labelled says that device comes from a line just read, so a title that follows keeps it.
	labelled bool
	titled   bool
	cleared  string
	pending  string // a path or name whose value is on the next line
	// strange says that the heading of a table of errors or drops came, and no format knew it.
	strange bool
}

func (p *parser) run() error {
	for p.next < len(p.lines) && p.all.readings <= MaxReadings {
		raw := p.lines[p.next].text
		text := strings.TrimSpace(raw)
		p.next++
		if command, ok := strings.CutPrefix(raw, commandMark); ok {
			p.command(command)
			continue
		}
		if strings.Trim(text, "-=:+| ") == "" {
			continue
		}
		if isJSON, err := p.jsonValues(text); err != nil {
			return err
		} else if isJSON {
			continue
		}
		_ = p.pendingValue(text) || p.date(text) || p.echoedCommand(text) || p.offer(text) || p.label(text) || p.remnant(text) || p.strangeCounters(text)
	}
	p.pendingValue("")
	if p.all.readings > MaxReadings {
		return fmt.Errorf("over %s counters, which is more than one dump may hold", human.Number(MaxReadings))
	}
	if p.out.Host == "" {
		p.all.time = p.time
	}
	// A date after the counters serves as well as one before them.
	for i := range p.out.Readings {
		if r := &p.out.Readings[i]; r.Time.IsZero() {
			r.Time = p.time
		}
	}
	return nil
}

// detect returns the format whose output the line opens, if any.
func (p *parser) detect(text string) *Format {
	for _, format := range p.formats {
		if format.Detect != nil && format.Detect(p, text) {
			return format
		}
	}
	return nil
}

// offer gives a line to the format whose output it is part of, and failing that takes it for a name and a value.
func (p *parser) offer(text string) bool {
	if format := p.detect(text); format != nil && format != p.open {
		p.open, p.read = format, format.Parse(p)
	}
	switch format := p.open; {
	case format != nil && p.read(text):
		p.file.note(format)
	case p.listEntry(text):
		p.file.note(namedValues)
	default:
		return false
	}
	return true
}

// line returns the line being read, with its spaces.
func (p *parser) line() line { return p.lines[p.next-1] }

// emit keeps a reading of a format that cannot be mistaken for anything else.
func (p *parser) emit(key counters.Key, home counters.Home, cell string) {
	p.emitLike(counters.Reading{Key: key, Home: home}, cell)
}

// emitLike is emit for a counter of which more is known than its key and home.
func (p *parser) emitLike(r counters.Reading, cell string) { p.out.keep(p.reading(r, cell)) }

// sparse notes a table that leaves out the counters that are zero.
func (p *parser) sparse(table string) {
	if p.out.certain = true; !slices.Contains(p.out.Sparse, table) {
		p.out.Sparse = append(p.out.Sparse, table)
	}
}

func (p *parser) lastReading() *counters.Reading {
	if len(p.out.Readings) == 0 {
		return nil
	}
	return &p.out.Readings[len(p.out.Readings)-1]
}

// remnant notes a line that no format took and that is the rest of a wrapped one: bare numbers
// among counters, which put the value before them in doubt, or a part of a gNMI path.
func (p *parser) remnant(text string) bool {
	last := p.lastReading()
	followsValue := last != nil && last.Line == p.line().number-1
	numbers := strings.Trim(text, "0123456789,./| NA") == "" && strings.ContainsAny(text, "0123456789")
	if numbers && followsValue {
		last.Quality = counters.Unreadable
	} else if !strings.Contains(text, "]/") && (!numbers || p.open == nil || p.open.Kind != Counters) {
		return false
	}
	p.unread()
	return true
}

var (
	troubleColumn = regexp.MustCompile(`(?i)err|dr[o]?p|discard|fcs|crc|pause|pfc`)
	troubleCount  = regexp.MustCompile(`\b[1-9]\d* +(?:\w+ )?(?:errors?|discards?|drops|CRC)\b|\b(?:errors|dropped)[ :]+[1-9]`)
	numberCell    = regexp.MustCompile(`^\d[\d,]*$`)
)

// strangeCounters notes a count of errors or drops that no format took, so that the rest of the file cannot pass for all of it.
func (p *parser) strangeCounters(text string) bool {
	cells := tableCells(text)
	numbers := 0
	for _, cell := range cells {
		if isDigit := cell[0] >= '0' && cell[0] <= '9'; isDigit && numberCell.MatchString(cell) {
			numbers++
		}
	}
	switch {
	case numbers == 0:
		p.strange = len(cells) >= 3 && startsWith(text, "port", "iface", "interface", "queue", "face", "name") && troubleColumn.MatchString(text)
	case p.strange && numbers >= 2 && 2*numbers >= len(cells), p.typed != "" && troubleCount.MatchString(text):
		p.unread()
	}
	return false
}

// linkState keeps a gauge of 1 for a switch port that is enabled and has no link.
func (p *parser) linkState(port string, isDown bool) {
	if p.sparse(counters.LinkStates); isDown {
		key := counters.Key{Device: port, Name: "port is down"}
		p.emitLike(counters.Reading{Key: key, Home: counters.SwitchHome, Gauge: true, Sparse: counters.LinkStates}, "1")
	}
}

// reading gives r the value in a cell of the current line.
func (p *parser) reading(r counters.Reading, cell string) counters.Reading {
	value, quality, ok := parseValue(cell)
	if !ok {
		p.unread()
	}
	r.Value, r.Quality, r.Line, r.Time, r.Cleared = value, quality, p.line().number, p.time, p.cleared
	return r
}

// unread notes that the current line looks like counters and gave none.
func (p *parser) unread() {
	number := p.line().number
	if n := len(p.out.unread); n == 0 || p.out.unread[n-1] != number {
		p.out.unread = append(p.out.unread, number)
	}
}

var (
	ethtoolCommand = regexp.MustCompile(`\bethtool +(?:-S|--statistics) +([\w.@-]+)`)
	deviceArgument = regexp.MustCompile(`(?:infiniband/|\blink +)([\w.-]+)/(?:(?:ports/)?(\d{1,3})\b)?|(?:show_counters|mlxlink|perfquery).* -[dC] *([\w.:/-]+)|\binterface +([\w./-]+) +(?:qos|counters)`)
	// deviceName matches the usual names of netdevs, RDMA devices and switch ports.
	deviceName = regexp.MustCompile(`^(?:(?:eth|en[ops]|enP|em|bond|ib|rdma|swp|rxe|irdma|roce[ps]|roceo|(?:mlx[45]|ionic|hns|erdma)_(?:bond_)?|bnxt_re|Ethernet)\d[\w./]*|enx[0-9a-f]{12})$`)
)

// command starts afresh, with the device that the command names.
func (p *parser) command(text string) {
	p.scope, p.open = scope{typed: text}, nil
	p.block++
	for _, m := range ethtoolCommand.FindAllStringSubmatch(text, -1) {
		p.netdevs = append(p.netdevs, m[1])
	}
	named := deviceArgument.FindAllStringSubmatch(text, 2)
	switch {
	case len(p.netdevs) == 1 && len(named) == 0: // grep may have taken the title away
		p.device, p.home = p.netdevs[0], counters.NetdevHome
	case len(p.netdevs) == 0 && len(named) == 1:
		m := named[0]
		p.device, p.port = m[1]+m[3]+m[4], atoi(m[2])
		if m[4] == "" {
			p.home = counters.RDMAHome
		}
	case len(p.netdevs) == 0:
		p.label(text) // a comment such as "# eth0"
	}
}

// echoedCommand reads a command that a script printed with no prompt.
func (p *parser) echoedCommand(text string) bool {
	isCommand := strings.Contains(text, "ethtool ") && ethtoolCommand.MatchString(text) || strings.HasPrefix(text, "nv show ")
	if isCommand {
		p.command(text)
	}
	return isCommand
}

func (p *parser) date(text string) bool {
	t, ok := parseTime(text)
	if ok {
		p.time = t
	}
	return ok
}

// label reads a line such as "=== eth0 ===", by which a loop names the device whose counters follow.
func (p *parser) label(text string) bool {
	words := strings.Fields(strings.Trim(text, "=-#*:[]<> "))
	if len(words) == 0 || len(words) > 2 || !deviceName.MatchString(words[len(words)-1]) {
		return false
	}
	p.block++
	p.scope, p.open = scope{typed: p.typed, labelled: true, netdevs: p.netdevs}, nil
	p.device, p.port = splitPort(words[len(words)-1])
	return true
}

// splitPort splits "mlx5_0/1". A switch port such as "Ethernet1/1" stays whole.
func splitPort(name string) (string, int) {
	device, number, _ := strings.Cut(name, "/")
	if port, err := strconv.ParseUint(number, 10, 16); err == nil && !strings.HasPrefix(name, "Eth") {
		return device, int(port)
	}
	return name, 0
}
