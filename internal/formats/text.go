package formats

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is one cleaned line. Its spaces at both ends are kept.
type line struct {
	text   string
	number int
}

// Decode returns r's text as UTF-8. It is UTF-16 if a byte order mark says so.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, encoding.BOMOverride(transform.Nop))
}

var (
	// escapes matches terminal control sequences, also as "cat -v" and less spell them.
	escapes = regexp.MustCompile(`(?:\x1b|\^\[|ESC)\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[()][0-9A-Z]|\x1b[=>78M]|\^M$`)
	pagers  = regexp.MustCompile(`(?i)-+ ?\(?more\)? ?-+(?:\(\d+%\))?|\(END\)|^lines \d+-\d+\S*`)
	// margins matches what mail and terminal loggers put before each line.
	margins = regexp.MustCompile(`^(?: ?>)+ ?|^\[[\d\-/:.T A-Za-z]*\d\d:\d\d:\d\d[\d.:Z ]*\] ?`)
	stamps  = regexp.MustCompile(`^(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?:? `)
	numbers = regexp.MustCompile(`^ *\d+[:\t]`)
)

// cleanLines returns the text as the command printed it, without what was added on its way here.
func cleanLines(data []byte) []line {
	var lines []line
	number := 0
	for raw := range bytes.Lines(data) {
		number++
		// A lone carriage return ends a line on an old Mac, and a pager's prompt in a log.
		for text := range strings.SplitSeq(strings.TrimRight(string(raw), "\r\n"), "\r") {
			lines = append(lines, line{CleanLine(text), number})
		}
	}
	stripMargin(lines, stamps)
	stripMargin(lines, numbers)
	for i := range lines {
		lines[i].text = strings.ReplaceAll(lines[i].text, "\t", "    ")
	}
	return unwrap(lines)
}

// minListWrapWidth is the narrowest terminal that is taken to have wrapped a list. A list's own longest line may be nearly as long.
const minListWrapWidth = 60

var (
	wholeEntry = regexp.MustCompile(`: *\d+$`)
	// entryTail matches the end of a wrapped entry: the rest of its path, or of its number.
	entryTail = regexp.MustCompile(`^(?:[\w/.-]*:)?\d+$`)
)

// unwrap joins the lines of a list that a terminal broke at its right edge, which the longest line shows.
func unwrap(lines []line) []line {
	width := 0
	for _, l := range lines {
		width = max(width, len(l.text))
	}
	joined := lines[:0]
	full := false
	for _, l := range lines {
		if full && entryTail.MatchString(l.text) && !strings.HasPrefix(l.text, "/sys/") && !epochSeconds.MatchString(l.text) {
			last := &joined[len(joined)-1]
			cutNumber := !strings.Contains(l.text, ":") && wholeEntry.MatchString(last.text+l.text)
			cutPath := strings.Contains(l.text, ":") && strings.Contains(last.text, "/") && !wholeEntry.MatchString(last.text)
			if cutNumber || cutPath {
				last.text, full = last.text+l.text, false
				continue
			}
		}
		joined, full = append(joined, l), width >= minListWrapWidth && len(l.text) == width && !strings.Contains(l.text, "link ")
	}
	return joined
}

// CleanLine removes colour codes, pager prompts, mail quoting and control characters from one line.
func CleanLine(text string) string {
	if strings.ContainsAny(text, "\x1b^") || strings.Contains(text, "ESC[") {
		text = escapes.ReplaceAllString(text, "")
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		text = plainRunes(text)
	}
	if strings.Contains(text, "ore") || strings.Contains(text, "ORE") || strings.Contains(text, "END") || strings.HasPrefix(text, "lines ") {
		text = pagers.ReplaceAllString(text, "")
	}
	if text != "" && strings.ContainsAny(text[:min(2, len(text))], ">[") {
		text = margins.ReplaceAllString(text, "")
	}
	return text
}

// plainRunes applies backspaces, and undoes what word processors do to spaces, quotes and dashes.
func plainRunes(text string) string {
	var out []rune
	for _, r := range text {
		switch {
		case r == '\b':
			out = out[:max(len(out)-1, 0)]
		case r == '\t':
			out = append(out, r)
		case unicode.IsSpace(r), r == unicode.ReplacementChar:
			out = append(out, ' ')
		case r == '“', r == '”':
			out = append(out, '"')
		case r == '’':
			out = append(out, '\'')
		case unicode.Is(unicode.Pd, r), r == '−':
			out = append(out, '-')
		case r >= '！' && r <= '～': // the full-width forms of ASCII
			out = append(out, r-'！'+'!')
		case unicode.IsGraphic(r):
			out = append(out, r)
		}
	}
	return string(out)
}

// stripMargin removes a prefix, such as a line number, if most lines have one.
func stripMargin(lines []line, margin *regexp.Regexp) {
	with, without := 0, 0
	for _, l := range lines[:min(len(lines), 200)] {
		if margin.MatchString(l.text) {
			with++
		} else if l.text != "" {
			without++
		}
	}
	if with <= without || margin == numbers && repeatsNumber(lines) {
		return
	}
	for i := range lines {
		lines[i].text = margin.ReplaceAllString(lines[i].text, "")
	}
}

// repeatsNumber tells the task numbers of "srun -l", which stand for hosts, from line numbers.
func repeatsNumber(lines []line) bool {
	seen := map[string]bool{}
	for _, l := range lines {
		if number := numbers.FindString(l.text); number != "" {
			if seen[number] || strings.TrimSpace(number) == "0:" || strings.HasPrefix(l.text, number+" link ") {
				return true
			}
			seen[number] = true
		}
	}
	return false
}
