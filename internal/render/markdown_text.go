package render

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// markdownText makes prose inert. A word that could be markup goes into a code
// span, which, unlike a backslash, also stops a tracker from making a link, a
// mention or an emoji of it, and still reads well where Markdown is not rendered.
type markdownText struct{ active, clock, opener *regexp.Regexp }

func newMarkdownText() markdownText {
	return markdownText{
		active: regexp.MustCompile("[\\\\`*\\[\\]<&|~$@#{}]|(^|[^\\pL\\pN])_|_($|[^\\pL\\pN])|:.*:|://|(?i:www\\.)"),
		clock:  regexp.MustCompile(`^\d\d:\d\d:\d\d$`), // two colons, but no emoji
		// At the start of a line these would open a list, a quotation or a rule.
		opener: regexp.MustCompile(`^([-+=]+$|>|\d+[.)]$)`),
	}
}

func (m markdownText) prose(text string) string {
	words := strings.Fields(human.Safe(text))
	for i, word := range words {
		if i == 0 && m.opener.MatchString(word) {
			words[i] = codeSpan(word)
		} else if stem := strings.TrimRight(word, ",.;"); m.active.MatchString(stem) && !m.clock.MatchString(stem) {
			words[i] = codeSpan(stem) + word[len(stem):]
		}
	}
	return strings.Join(words, " ")
}

// cell is prose for a table, where a bar ends the cell even inside a code span.
func (m markdownText) cell(text string) string {
	if text == "-" {
		return text
	}
	return strings.ReplaceAll(m.prose(text), "|", `\|`)
}

// codeSpan fences text with more backticks than it holds in a row.
func codeSpan(text string) string {
	text = human.Safe(text)
	fence := fenceFor(text, "`")
	if text == "" || strings.HasPrefix(text, "`") || strings.HasSuffix(text, "`") {
		text = " " + text + " "
	}
	return fence + text + fence
}

func fenceFor(text, fence string) string {
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}
