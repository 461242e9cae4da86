package formats

import (
	"cmp"
	"regexp"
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
func splitHosts(lines []line) []*part {
	var parts []*part
	byHost := map[string]*part{}
	deal := func(host string, l line) {
		if byHost[host] == nil {
			byHost[host] = &part{host: host}
			parts = append(parts, byHost[host])
		}
		byHost[host].lines = append(byHost[host].lines, l)
	}
	current, folder := "", ""
	var command line
	told := map[string]int{} // the last command that each host was dealt, by line number
	for i, l := range lines {
		host := current
		if promptHost, typed, ok := cutPrompt(l.text); ok {
			if strings.HasPrefix(typed, "cd ") {
				folder = typed
			} else if (strings.Contains(typed, "*") || strings.Contains(typed, "grep -r")) && !strings.Contains(typed, "/") {
				typed += "; " + folder[:min(len(folder), maxName)] // the files that it reads are there
			}
			current, command = cmp.Or(promptHost, current), line{commandMark + typed[:min(len(typed), maxName)], l.number}
			continue
		} else if title := titleHost(lines, i); title != "" {
			current = title
			continue
		} else if prefix, rest, ok := cutHostPrefix(l.text); ok {
			host, l.text = prefix, rest
		}
		if told[host] != command.number {
			told[host] = command.number
			deal(host, command)
		}
		deal(host, l)
	}
	return parts
}

func cutPrompt(text string) (host, command string, ok bool) {
	if !strings.ContainsAny(text, "#$%>+❯") {
		return "", "", false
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
	if _, _, isValue := parseValue(value); isValue || value == "" || deviceName.MatchString(host) || host == "grep" || host == "cat" {
		return "", "", false
	}
	// Counters have underscores far more often than hosts do.
	if strings.Contains(host, "_") && !strings.ContainsAny(value, "_:") {
		return "", "", false
	}
	return host, rest, true
}
