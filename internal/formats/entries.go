package formats

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// namedValues is any list of names and values. The parser gives it the lines that no other format takes.
var namedValues = &Format{Name: "name: value lists", Kind: Counters, JSON: (*parser).plainObject}

// plainObject reads a JSON object of names and values, or of devices that each have one.
func (p *parser) plainObject(o object) bool {
	p.block++
	found := false
	eachValue(o, nil, func(path []string, cell string) {
		if len(path) == 1 || len(path) == 2 && deviceName.MatchString(path[0]) {
			found = p.entry(strings.Join(path, " "), cell, true) || found
		}
	})
	return found
}

var (
	// looseEntry matches a name with no spaces and its value, apart by anything but a colon.
	looseEntry = regexp.MustCompile(`^"?([A-Za-z/.][\w./:-]*)"?(?: *[=,;|] *| +)"?([^"]+)"?$`)
	plainName  = regexp.MustCompile(`^[\w./\[\]-]*[A-Za-z][\w./\[\]-]*$`)
	// counterLike matches snake_case, and CamelCase of three humps.
	counterLike = regexp.MustCompile(`[A-Za-z0-9]_[A-Za-z0-9]|[a-z][A-Z][a-z]+[A-Z]`)
	ringName    = regexp.MustCompile(`^\[\d+\]: \w+$`)
	sysfsPath   = regexp.MustCompile(`(?:^|/)(?:(?:([^/]+)/)?ports/)?(?:([^/]+)/)?(hw_counters|counters|statistics)/+([^/]+)$`)
)

// listEntry reads "name: value", as ethtool, show_counters and grep over sysfs print it and as people type it.
func (p *parser) listEntry(text string) bool {
	text = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(text, "- "), "* "), "|`, ")
	if colon := strings.LastIndexByte(text, ':'); colon > 0 {
		name := strings.Trim(text[:colon], `" `)
		cell := strings.Trim(strings.TrimLeft(text[colon+1:], ". "), `"`) // perfquery pads with dots
		if cell != "" && !strings.HasSuffix(text, "<==") && p.entry(name, cell, true) {
			return true
		}
	}
	if m := looseEntry.FindStringSubmatch(text); m != nil && p.entry(m[1], m[2], false) {
		return true
	}
	// head, tail and more print a file's name on the line before its content, as does many a loop.
	name := strings.TrimSuffix(strings.Trim(text, "=<> "), ":")
	if !deviceName.MatchString(name) && (sysfsPath.MatchString(name) || plainName.MatchString(name) && counterLike.MatchString(name)) {
		p.pending = name
		return true
	}
	return false
}

func (p *parser) pendingValue(text string) bool {
	name := p.pending
	p.pending = ""
	if name == "" {
		return false
	}
	_, _, isValue := parseValue(text)
	if !isValue && sysfsPath.MatchString(name) {
		p.unread()
	}
	return isValue && p.entry(name, text, true)
}

// entry keeps one named value, unless it looks like prose. hadColon says that the two were clearly set apart.
func (p *parser) entry(name, cell string, hadColon bool) bool {
	key := counters.Key{Device: p.device, Port: p.port, Name: name}
	home := p.home
	_, _, isValue := parseValue(cell)
	switch {
	case strings.Contains(name, "=") && strings.Contains(name, "]/"):
		if isValue {
			p.emit(gnmiKey(name, nil), counters.SwitchHome, cell)
		}
		return true
	case strings.Contains(name, "/") && sysfsPath.MatchString(name):
		if strings.HasPrefix(name, "grep: ") || strings.HasPrefix(name, "cat: ") {
			p.unread()
		} else {
			key, home = p.sysfsKey(name)
			p.emit(key, home, cell)
		}
		return true
	case strings.Contains(name, "sys/") || strings.Contains(name, "ports/"):
		return true // some other attribute
	}
	key.Name = strings.TrimPrefix(name, "./")
	if device, rest, ok := strings.Cut(name, " "); ok && deviceName.MatchString(strings.TrimSuffix(device, ":")) {
		key.Device, key.Port = splitPort(strings.TrimSuffix(device, ":"))
		key.Name = strings.TrimSpace(rest)
	}
	isPlain := plainName.MatchString(key.Name)
	certain := isPlain && counterLike.MatchString(key.Name) || ringName.MatchString(key.Name) || counters.EventOf(key.Name) != ""
	if !isValue {
		// A cell that starts like a number is a damaged value; any other is prose.
		if !certain || !hadColon || cell[0] < '0' || cell[0] > '9' {
			return false
		}
	} else if !certain && (!hadColon || !isPlain && (!p.titled || clockTime.MatchString(name))) {
		return false
	}
	p.labelled = false
	p.out.certain = p.out.certain || isValue && (certain || p.titled)
	p.out.add(p.reading(counters.Reading{Key: key, Home: home}, cell), p.block)
	return true
}

// clockTime matches what is left of a time of day once its seconds are taken for a value.
var clockTime = regexp.MustCompile(`\d:\d\d$`)

// sysfsKey reads a path under /sys/class/infiniband or /sys/class/net, whole or from any folder on.
func (p *parser) sysfsKey(path string) (counters.Key, counters.Home) {
	m := sysfsPath.FindStringSubmatch(path)
	device, parent, folder, name := m[1], m[2], m[3], m[4]
	key := counters.Key{Device: p.device, Port: p.port, Name: name}
	if port, err := strconv.ParseUint(parent, 10, 16); err == nil {
		key.Port = int(port)
	} else if parent != "" && parent != "." && parent != ".." {
		device, key.Port = parent, 0
	}
	if device != "" && device != "." {
		key.Device = device
	}
	if folder == "statistics" {
		key.Set = folder // these share names, but not always values, with ethtool's
		return key, counters.NetdevHome
	}
	return key, counters.RDMAHome
}
