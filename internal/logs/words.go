package logs

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// after returns what follows the first key in text, less leading spaces; "" if there is no key.
func after(text, key string) string {
	_, rest, _ := strings.Cut(text, key)
	return strings.TrimLeft(rest, " ")
}

// until returns text up to the first of the stop bytes.
func until(text, stops string) string {
	if i := strings.IndexAny(text, stops); i >= 0 {
		text = text[:i]
	}
	return strings.TrimSpace(text)
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }
func isName(c byte) bool {
	return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '.' || c == '-' || c == '_'
}

// leading and trailing return the run of bytes that fit at either end of text.
func leading(text string, fits func(byte) bool) string {
	n := 0
	for n < len(text) && fits(text[n]) {
		n++
	}
	return text[:n]
}

func trailing(text string, fits func(byte) bool) string {
	n := len(text)
	for n > 0 && fits(text[n-1]) {
		n--
	}
	return text[n:]
}

// decimal and hexadecimal read the number at the start of text.
func decimal(text string) stats.Maybe[uint32] { return number(leading(text, isDigit), 10) }

func hexadecimal(text string) stats.Maybe[uint32] {
	return number(leading(strings.TrimPrefix(text, "0x"), isHex), 16)
}

func number(digits string, base int) stats.Maybe[uint32] {
	if digits == "" {
		return stats.Maybe[uint32]{}
	}
	n, err := strconv.ParseUint(digits, base, 32)
	if err != nil {
		return stats.Maybe[uint32]{}
	}
	return stats.Some(uint32(n))
}

// address reads the IP address or GID at the start of text. The zero GID is none.
func address(text string) netip.Addr {
	word := leading(text, func(c byte) bool { return isHex(c) || c == ':' || c == '.' })
	if word == "" {
		return netip.Addr{}
	}
	a, err := netip.ParseAddr(strings.TrimSuffix(word, "."))
	if a = a.Unmap(); err != nil || a.IsUnspecified() {
		return netip.Addr{}
	}
	return a
}

var (
	isoTime   = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:[.,]\d+)?)`)
	epochTime = regexp.MustCompile(`\[(\d{10})\.(\d{6})\]`)
	// syslogHost matches the host in "Mar 13 22:26:02 node1 kernel:", and shellHost that which pdsh and clush put first.
	syslogHost = regexp.MustCompile(`\d\d:\d\d:\d\d\S* +([A-Za-z][\w.-]*) +(?:kernel|[\w.-]+\[\d+\]):`)
	shellHost  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9.-]*\d[A-Za-z0-9.-]*): `)
	prompt     = regexp.MustCompile(`^[> ]*(?:\([\w.-]+\) )?\[?[\w.-]+@([\w.-]+)[^#$\n]*[#$] +(?:.*\bssh +(?:[\w.-]+@)?(\w[\w.-]*) )?`)
)

// timeOf returns the date and time near the start of a line, or the zero time.
func timeOf(text string) time.Time {
	text = text[:min(len(text), 100)]
	if m := isoTime.FindStringSubmatch(text); m != nil {
		t, _ := time.Parse(time.DateTime, m[1]+" "+m[2]) // no time, if it is not one
		return t
	}
	if m := epochTime.FindStringSubmatch(text); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		return time.Unix(seconds, int64(decimal(m[2]).Value)*1000).UTC()
	}
	return time.Time{}
}

// prefixHost returns the host that syslog or a parallel shell put before a line.
func prefixHost(text string) string {
	if m := shellHost.FindStringSubmatch(text); m != nil && !strings.HasPrefix(m[1], "mlx") && !strings.HasPrefix(m[1], "nvme") {
		return m[1]
	}
	if head := text[:min(len(text), 120)]; containsAny(head, " kernel:", "]:") {
		if m := syslogHost.FindStringSubmatch(head); m != nil {
			return m[1]
		}
	}
	return ""
}
