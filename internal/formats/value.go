package formats

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

var (
	// grouped matches thousands separators. One dot alone may be a decimal point, and is left to inexact.
	grouped = regexp.MustCompile(`^\d{1,3}(?:(?:,\d{3})+|(?: \d{3})+|(?:'\d{3})+|(?:\.\d{3}){2,})$|^\d{1,2}(?:,\d\d)+,\d{3}$`)
	whole   = regexp.MustCompile(`^\+?(\d+)(?:[.,]00?| ?(?i:bytes|B|packets|pkts))?$`)
	inexact = regexp.MustCompile(`^(\d[\d,]*(?:\.\d+)?(?:[eE][+-]?\d+)?) ?(?:([kKMGTP])i?)?(?:B|Bytes)?(?:/s|%)?$`)
	absent  = regexp.MustCompile(`^(?i:n/a\b.*|na|nan|null|none|-+)$`)
)

// parseValue reads one cell. It reports false for text that is no value at all.
func parseValue(text string) (uint64, counters.Quality, bool) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		if n == math.MaxUint64 { // how drivers say that a read failed
			return 0, counters.Unreadable, true
		}
		return n, counters.Exact, true
	}
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n < 0 {
		return uint64(uint32(n)), counters.Low32, true // old rdma tools print through a signed 32-bit format
	}
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		n, err := strconv.ParseUint(hex, 16, 64)
		return n, counters.Exact, err == nil
	}
	if text == "" || text[0] > '9' || text[0] == '-' {
		return 0, counters.Unreadable, absent.MatchString(text)
	}
	if grouped.MatchString(text) {
		return parseValue(strings.NewReplacer(",", "", " ", "", "'", "", ".", "").Replace(text))
	}
	if m := whole.FindStringSubmatch(text); m != nil {
		if m[1] == text {
			return 0, counters.Unreadable, true // past 64 bits
		}
		return parseValue(m[1])
	}
	m := inexact.FindStringSubmatch(text)
	if m == nil {
		return 0, counters.Unreadable, false
	}
	size, _ := strconv.ParseFloat(strings.ReplaceAll(m[1], ",", ""), 64)
	if m[2] != "" {
		size *= math.Pow(1024, float64(strings.Index("KMGTP", strings.ToUpper(m[2]))+1))
	}
	return uint64(min(size, math.MaxInt64)), counters.Rounded, true
}

// atoi reads digits that a pattern matched. None are 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

var epochSeconds = regexp.MustCompile(`^(1[5-9]\d{8}|2[01]\d{8})(?:\.(\d{1,9}))?$`)

// parseTime reads a line that date printed. A zone's abbreviation may be taken
// for UTC, which leaves the time between two dumps right.
func parseTime(text string) (time.Time, bool) {
	if len(text) < 10 || len(text) > 45 {
		return time.Time{}, false
	}
	if m := epochSeconds.FindStringSubmatch(text); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		nanoseconds, _ := strconv.ParseInt((m[2] + "000000000")[:9], 10, 64)
		return time.Unix(seconds, nanoseconds).UTC(), true
	}
	if strings.Count(text, ":") < 2 {
		return time.Time{}, false
	}
	for _, layout := range []string{
		time.UnixDate, time.ANSIC, time.RFC3339, time.RFC1123Z, time.DateTime, "2006-01-02 15:04:05Z07:00",
		"Mon _2 Jan 2006 03:04:05 PM MST", "Mon Jan _2 03:04:05 PM MST 2006", "Mon _2 Jan 15:04:05 MST 2006", "Mon _2 Jan 2006 15:04:05 MST",
	} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
