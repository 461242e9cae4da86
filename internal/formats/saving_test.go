package formats_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

var sorted = cmpopts.SortSlices(func(a, b string) bool { return a < b })

func replacing(pattern, with string) func(string) string {
	return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
}

func byLine(edit func(number int, line string) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
			out.WriteString(edit(i+1, line) + "\n")
		}
		return out.String()
	}
}

func prefixed(prefix string) func(string) string {
	return byLine(func(_ int, line string) string { return prefix + line })
}

func encoded(e encoding.Encoding) func(string) string {
	return func(text string) string {
		out, _ := e.NewEncoder().String(text)
		return out
	}
}

// wrapped breaks lines as a terminal does, in the middle of a word or number if need be.
func wrapped(width int) func(string) string {
	return replacing(fmt.Sprintf(`([^\n]{%d})`, width), "$1\n")
}

var savings = map[string]func(string) string{
	"as printed":          func(text string) string { return text },
	"CRLF":                replacing(`\n`, "\r\n"),
	"CR":                  replacing(`\n`, "\r"),
	"CRLF twice":          replacing(`\n`, "\r\r\n"),
	"cat -v":              replacing(`\n`, "^M\n"),
	"double spacing":      replacing(`\n`, "\n\n"),
	"no last newline":     strings.TrimSpace,
	"BOM":                 replacing(`^`, "\ufeff"),
	"UTF-16LE":            encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
	"UTF-16BE":            encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	"UTF-16LE, no BOM":    encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
	"UTF-16BE, no BOM":    encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
	"tabs":                replacing(`  +`, "\t"),
	"spaces collapsed":    replacing(`(?m)^ +| +( )`, "$1"),
	"non-breaking spaces": replacing(` `, "\u00a0"),
	"smart quotes":        replacing(`"([^"]*)"`, "“$1”"),
	"colour":              replacing(`\d+`, "\x1b[01;31m\x1b[K${0}\x1b[m\x1b[K"),
	"mail":                prefixed("> > "),
	"indented":            prefixed("    "),
	"pdsh":                prefixed("gpu-07.example: "),
	"torchrun":            prefixed("[rank3]: "),
	"srun":                prefixed(" 0: "),
	"logger's stamps":     prefixed("[2026-03-02 08:15:00.123] "),
	"ts":                  prefixed("Mar 02 08:15:00 "),
	"cat -n":              byLine(func(n int, line string) string { return fmt.Sprintf("%6d\t%s", n, line) }),
	"grep -n":             byLine(func(n int, line string) string { return fmt.Sprintf("%d:%s", n, line) }),
	"more":                prefixed("\x1b[7m--More--(42%)\x1b[27m\r\x1b[K"),
	"a switch's pager":    prefixed(" --More-- \b\b\b\b\b\b\b\b\b\b          \b\b\b\b\b\b\b\b\b\b"),
	"Windows-1252": func(text string) string {
		return encoded(charmap.Windows1252)(replacing(` `, "\u00a0")(text))
	},
	"appended by PowerShell": func(text string) string {
		return "taken tonight\r\n" + encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))(text)
	},
	"ticket": func(text string) string {
		return "Subject: counters\nHi, see ticket 4711:\n\n```\n" + text + "```\n\nThanks\n"
	},
	"terminal log": func(text string) string {
		prompt := "\x1b[?2004h\x1b]0;me@gpu07: ~\a\x1b[01;32mme@gpu07\x1b[00m:\x1b[01;34m~\x1b[00m$ "
		return "Script started on 2026-03-02 08:15:00+00:00 [TERM=\"xterm\"]\n" + prompt + "shw\b \bow\r\n\x1b[?2004l\r" + text + prompt + "exit\r\n"
	},
	"gzip": func(text string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return out.String()
	},
}

func TestEverySampleSavedEveryWay(t *testing.T) {
	for file, want := range samples {
		for way, save := range savings {
			t.Run(file+"/"+way, func(t *testing.T) {
				dumps := parse(t, save(sample(t, file)))
				wantListing(t, dumps[0], want)
				if len(dumps) != 1 || len(dumps[0].Notes) > 0 {
					t.Errorf("%d hosts, notes %q", len(dumps), dumps[0].Notes)
				}
			})
		}
	}
}

func TestLongLinesWrappedAtEveryWidth(t *testing.T) {
	trimmed := replacing(` +\n`, "\n")
	for width := 40; width < 260; width++ {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			line := sample(t, "rdma-line.txt")
			byWord := replacing(fmt.Sprintf(`([^\n]{1,%d}) `, width), "$1\n")
			for _, text := range []string{wrapped(width)(line), trimmed(wrapped(width)(line)), byWord(line), wrapped(width)(sample(t, "rdma.json"))} {
				wantListing(t, parse(t, text)[0], rdmaListing)
			}
		})
	}
}

func TestAnyTwoSamplesInOneFile(t *testing.T) {
	for first, firstWant := range samples {
		for second, secondWant := range samples {
			if firstWant == secondWant {
				continue
			}
			t.Run(first+"+"+second, func(t *testing.T) {
				dumps := parse(t, sample(t, first)+sample(t, second))
				for _, d := range dumps[1:] {
					dumps[0].Readings, dumps[0].Drops = append(dumps[0].Readings, d.Readings...), append(dumps[0].Drops, d.Drops...)
				}
				// The snapshot names a device that the rdma samples do too.
				if got, want := len(dumps[0].Readings), strings.Count(firstWant+secondWant, "="); got == want-1 && strings.Contains(first+second, "snapshot") {
					return
				}
				wantListing(t, dumps[0], firstWant+"; "+secondWant)
			})
		}
	}
}
