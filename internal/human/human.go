// Package human writes numbers and foreign text for people to read.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Integer is any whole number that gets counted.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Number writes n with thousands separators.
func Number[N Integer](n N) string {
	s := fmt.Sprintf("%d", n)
	sign := len(s) - len(strings.TrimPrefix(s, "-"))
	for i := len(s) - 3; i > sign; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count writes n and a noun, adding the regular plural ending unless n is 1.
func Count[N Integer](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"), strings.HasSuffix(noun, "ch"):
		noun += "es"
	case strings.HasSuffix(noun, "py"), strings.HasSuffix(noun, "ry"), strings.HasSuffix(noun, "ty"):
		noun = noun[:len(noun)-1] + "ies"
	default:
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Duration writes nanoseconds to three significant digits.
func Duration(ns int64) string {
	if math.Abs(float64(ns)) >= 999.5e9 {
		return Number(ns/1e9) + " s"
	}
	return scaled(float64(ns), "ns", "us", "ms", "s")
}

// Bytes writes a size in decimal units.
func Bytes[N Integer](n N) string { return scaled(float64(n), "B", "kB", "MB", "GB", "TB", "PB") }

// Rate writes bits per second.
func Rate(bps float64) string { return scaled(bps, "b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s") }

// Percent writes part as a share of whole. It never rounds a share to 0% or 100%.
func Percent[N Integer](part, whole N) string {
	if whole == 0 {
		return "-"
	}
	share := 100 * float64(part) / float64(whole)
	switch {
	case share > 0 && share < 0.01:
		return "<0.01%"
	case share > 99.9 && share < 100:
		return ">99.9%"
	}
	return digits(share) + "%"
}

func scaled(v float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return digits(v) + " " + units[0]
}

// digits writes v with two decimals below 10, one below 100, and no trailing zeros.
func digits(v float64) string {
	scale := 1.0
	if size := math.Abs(v); size < 10 {
		scale = 100
	} else if size < 100 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}

// List joins items as "a, b and c", and names at most limit of them.
func List(items []string, limit int) string {
	if len(items) > limit {
		return strings.Join(items[:limit], ", ") + " and " + Number(len(items)-limit) + " more"
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// Safe escapes what could act on a terminal or reorder a line: control and
// format characters, line breaks among them, and bytes that are not UTF-8.
func Safe(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
