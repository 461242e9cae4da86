// Package htmlview writes a report as one HTML file that needs no network.
package htmlview

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// MaxSize is the most that a page takes, in bytes: small enough for any mail or ticket system.
const MaxSize = 5_000_000

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// bounds say how much of a report goes on the page.
type bounds struct {
	rows  int // of one table
	items int // findings, points, hops, plots and the entries of a list
	runes int // of one sentence; a name or a cell gets a quarter
}

// Write writes the page. A report that would pass [MaxSize] is given with fewer
// rows and findings, and the page says how many it leaves out.
func Write(w io.Writer, r *report.Report) error {
	for b := (bounds{rows: 1000, items: 128, runes: 2000}); b.rows > 0; b = b.tighter() {
		t, err := template.New("page").Funcs(b.functions()).Parse(layout)
		if err != nil {
			return err
		}
		var out bytes.Buffer
		if err := t.Execute(&out, pageOf(r, b)); err != nil {
			return err
		}
		if out.Len() < MaxSize {
			_, err := out.WriteTo(w)
			return err
		}
	}
	return fmt.Errorf("the report does not fit in %s of HTML", human.Bytes(MaxSize))
}

func (b bounds) tighter() bounds {
	return bounds{rows: b.rows / 2, items: max(b.items/2, 2), runes: max(b.runes/2, 500)}
}

// functions are how all foreign text enters the page. The template escapes
// markup; they deal with control characters and length.
func (b bounds) functions() template.FuncMap {
	name := func(s string) string { return safe(s, b.runes/4) }
	return template.FuncMap{
		"name":    name,
		"text":    func(s string) string { return safe(s, b.runes) },
		"lines":   func(s string) string { return clip(s, b.runes*b.items) }, // made safe by report.JoinLines
		"filled":  func(s string) bool { return strings.TrimSpace(s) != "" },
		"right":   func(column string) bool { return strings.HasPrefix(column, ">") },
		"heading": func(column string) string { return name(strings.TrimPrefix(column, ">")) },
	}
}

// safe clips first to save work, and again since escapes add length.
func safe(s string, limit int) string { return clip(human.Safe(clip(s, limit)), limit) }

// clip keeps both ends of a long string, since that is where paths differ.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit/2]) + "…" + string(runes[len(runes)-limit/2+1:])
	}
	return s
}

// policy lets the page run its own style and script, and load nothing at all.
func policy(style, script string) string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hash(style) + "; script-src " + hash(script)
}

// unixLines undoes a Windows checkout. A browser does the same before it checks a hash.
func unixLines(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func head[T any](list []T, limit int) []T { return list[:min(len(list), limit)] }
