package formats

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// part is the lines that one host printed.
type part struct {
	host  string
	lines []line
}

// commandMark starts a line that holds a typed command. No cleaned line has a control character.
const commandMark = "\x01"

var (
	// prompts matches "[user@host dir]# ", "user@host:dir$ ", "host# " and a bare "$ ".
	prompts = regexp.MustCompile(`^\s*(?:\([\w.-]+\) )?(?:\[[\w.-]+@([\w.-]+)[^\]]*\] ?[#$%]|[\w.-]+@([\w.-]+)(?:[: ][^#$%>]*)?[#$%>]|` +
		`([A-Za-z][\w.-]*)(?:\([\w-]+\))?[#>]|PS [^>]*>|[\w.-]*[$%]|[#+❯])(?: +(.*))?$`)
	// switchPrompt matches a switch's prompt, which has no space after it.
	switchPrompt = regexp.MustCompile(`^\s*([A-Za-z][\w.-]*)(?:\([\w-]+\))?[#>](sh\w* .*)$`)
	// noAnswer matches what ssh, pdsh, clush, ansible and pssh say of a host that they could not run the command on.
	noAnswer = regexp.MustCompile(`ssh: (?:connect to host|Could not resolve hostname) ([\w.-]+)|^(?:pdsh@\S+|clush): (\S+?)(?: \(\d+\))?: (?:ssh exited|exited with|command timeout)|` +
		`^([\w.-]+) \| (?:UNREACHABLE|FAILED)|\[FAILURE\] ([\w.-]+)`)
	plainEntry  = regexp.MustCompile(`^ *\w+: *\d+$`)
	hostRange   = regexp.MustCompile(`^([^\[,]*)(?:\[([\d,-]+)\]|,)`)
	remoteShell = regexp.MustCompile(`\bssh +(?:-[ilopFJ] *\S+ +|-\w+ +)*(?:[\w.-]+@)?(\w[\w.-]*) +\S`)
	// hostPrefix matches the lines of pdsh, clush and "srun -l", and of grep over several files.
	hostPrefix = regexp.MustCompile(`^(?: *(\d+)|(\w[\w.-]*)):(?: (.*)|(link .*|/sys/.*|\w+: .*))?$`)
	// rankPrefix matches what torchrun and "mpirun --tag-output" put before a rank's lines.
	rankPrefix = regexp.MustCompile(`^\[(?:(?:rank|default)(\d+)\]|\d+,(\d+)\]<std(?:out|err)>): ?`)
	// hostTitle matches the line that ansible or pssh prints before a host's output.
	hostTitle = regexp.MustCompile(`^([\w.-]+) \| (?:CHANGED|SUCCESS) \| rc=0 >>|^(?:\[\d+\] \d\d:\d\d:\d\d )?\[SUCCESS\] ([\w.-]+)`)
	// boxedHost matches the line that dshbak and "clush -b" put between two rules.
	boxedHost = regexp.MustCompile(`^(\w[\w.,\[\]-]*)(?: \(\d+\))?$`)
)

// splitHosts deals lines out to the hosts that printed them, and marks the commands.
// isOutput reports whether a format knows a line, which then is no prompt and has no prefix.
func splitHosts(lines []line, isOutput func(text string) bool) []*part {
	var parts []*part
	byHost := map[string]*part{}
	deal := func(host string, l line) {
		if byHost[host] == nil {
			byHost[host] = &part{host: host}
			parts = append(parts, byHost[host])
		}
		byHost[host].lines = append(byHost[host].lines, l)
	}
	typed := func(text string) (host, command string, ok bool) {
		host, command, ok = cutPrompt(text)
		text = strings.TrimSpace(text)
		return host, command[:min(len(command), maxName)], ok && (text[0] != '#' || !isOutput(text))
	}
	current, folder := "", ""
	var command line
	told := map[string]int{} // the last command that each host was dealt, by line number
	prefixes := prefixes{lines: lines, known: map[string]bool{}}
	for i, l := range lines {
		host := current
		if promptHost, text, ok := typed(l.text); ok {
			if strings.HasPrefix(text, "cd ") {
				folder = text
			} else if (strings.Contains(text, "*") || strings.Contains(text, "grep -r")) && !strings.Contains(text, "/") {
				text += "; " + folder // the files that it reads are there
			}
			current, command = cmp.Or(promptHost, current), line{commandMark + text, l.number}
			continue
		} else if title := titleHost(lines, i); title != "" {
			current = title
			continue
		} else if prefix, rest, ok := prefixes.cut(i); ok {
			host, l.text = prefix, rest
			if _, text, ok := typed(rest); ok {
				l.text = commandMark + text
			}
		}
		if told[host] != command.number {
			told[host] = command.number
			deal(host, command)
		}
		deal(host, l)
	}
	return parts
}

// prefixes tells the names of hosts before a file's lines from labels such as "RX:", which look the same.
type prefixes struct {
	lines []line
	known map[string]bool
	last  map[string]int // the last line that starts with each word and a colon
}

// cut cuts a host's name from line i. Unless a counter follows it, the name must come again, and the next line have a prefix too.
func (p *prefixes) cut(i int) (host, rest string, ok bool) {
	text := p.lines[i].text
	if name, rest, found := strings.Cut(text, ":"); found && p.known[strings.TrimSpace(name)] {
		return strings.TrimSpace(name), strings.TrimPrefix(rest, " "), true
	}
	if host, rest, ok = cutHostPrefix(text); !ok {
		return "", "", false
	}
	ok = len(p.lines) == 1 || text[0] == '[' || strings.HasPrefix(rest, "link ") || strings.HasPrefix(rest, "/sys/") || plainEntry.MatchString(rest)
	if !ok && p.lastLineOf(host) > i {
		next := i + 1 + slices.IndexFunc(p.lines[i+1:], func(l line) bool { return l.text != "" })
		ok = hostPrefix.MatchString(p.lines[next].text)
	}
	if ok {
		p.known[host] = true
	}
	return host, rest, ok
}

func (p *prefixes) lastLineOf(host string) int {
	if p.last == nil {
		p.last = map[string]int{}
		for i, l := range p.lines {
			if name, _, found := strings.Cut(l.text, ":"); found {
				p.last[strings.TrimSpace(name)] = i
			}
		}
	}
	return p.last[host]
}

// maxHosts bounds the hosts that one title may stand for.
const maxHosts = 4096

// expandHosts spells out a set such as "gpu[01-03,7],login1", as "clush -b" and dshbak fold hosts with equal output.
func expandHosts(set string) []string {
	var hosts []string
	for todo := []string{set}; len(todo) > 0; todo = todo[1:] {
		if len(todo)+len(hosts) > maxHosts || len(set) > maxName {
			return []string{set}
		}
		m := hostRange.FindStringSubmatch(todo[0])
		if m == nil {
			hosts = append(hosts, todo[0])
			continue
		}
		rest := todo[0][len(m[0]):]
		if m[2] == "" {
			todo = append(todo, m[1], rest)
			continue
		}
		// What follows the next comma outside brackets is another host.
		if i := len(hostTail.FindString(rest)); i < len(rest) {
			todo, rest = append(todo, strings.TrimPrefix(rest[i:], ",")), rest[:i]
		}
		for span := range strings.SplitSeq(m[2], ",") {
			first, last, _ := strings.Cut(span, "-")
			for n, to := atoi(first), atoi(cmp.Or(last, first)); n <= to && len(todo) <= maxHosts+1; n++ {
				todo = append(todo, fmt.Sprintf("%s%0*d%s", m[1], len(first), n, rest))
			}
		}
	}
	return hosts
}

var hostTail = regexp.MustCompile(`^(?:[^\[,]|\[[^\]]*\])*`)

// silentHosts lists the hosts that the text says did not answer.
func silentHosts(lines []line) []string {
	var hosts []string
	for _, l := range lines {
		if !strings.Contains(l.text, "sh") && !strings.Contains(l.text, "FAIL") && !strings.Contains(l.text, "UNREACH") || len(hosts) > maxHosts {
			continue
		}
		if m := noAnswer.FindStringSubmatch(l.text); m != nil {
			hosts = append(hosts, expandHosts(strings.Join(m[1:], ""))...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func cutPrompt(text string) (host, command string, ok bool) {
	if !strings.ContainsAny(text, "#$%>+❯") {
		return "", "", false
	}
	if m := switchPrompt.FindStringSubmatch(text); m != nil {
		return m[1], m[2], true
	}
	m := prompts.FindStringSubmatch(text)
	if m == nil {
		return "", "", false
	}
	if remote := remoteShell.FindStringSubmatch(m[4]); remote != nil {
		return remote[1], m[4], true
	}
	return m[1] + m[2] + m[3], m[4], true
}

func titleHost(lines []line, i int) string {
	text := strings.TrimSpace(lines[i].text)
	if strings.Contains(text, "SUCCESS") || strings.Contains(text, "CHANGED") {
		if m := hostTitle.FindStringSubmatch(text); m != nil {
			return m[1] + m[2]
		}
	}
	isDashes := func(i int) bool {
		text := strings.TrimSpace(lines[i].text)
		return len(text) >= 10 && strings.Trim(text, "-") == ""
	}
	if i > 0 && i+1 < len(lines) && isDashes(i-1) && isDashes(i+1) && !deviceName.MatchString(text) {
		if m := boxedHost.FindStringSubmatch(text); m != nil {
			return m[1]
		}
	}
	return ""
}

// cutHostPrefix tells "node1: rx_packets: 5" from "rx_packets: 5" and from "eth0: rx_packets: 5".
func cutHostPrefix(text string) (host, rest string, ok bool) {
	if strings.HasPrefix(text, "[") {
		if m := rankPrefix.FindStringSubmatch(text); m != nil {
			return m[1] + m[2], text[len(m[0]):], true
		}
	}
	if !strings.Contains(text, ":") {
		return "", "", false
	}
	m := hostPrefix.FindStringSubmatch(text)
	if m == nil {
		return "", "", false
	}
	host, rest = m[1]+m[2], m[3]+m[4]
	value := strings.TrimSpace(rest)
	if _, _, isValue := parseValue(value); isValue || value == "" || deviceName.MatchString(host) || host == "grep" || host == "cat" || isSettingLabel(host) {
		return "", "", false
	}
	// Counters have underscores far more often than hosts do.
	if strings.Contains(host, "_") && !strings.ContainsAny(value, "_:") {
		return "", "", false
	}
	return host, rest, true
}
