// Package htmlview writes a report as one HTML file that needs no network.
package htmlview

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	// MaxSize is the most that a page takes, in bytes: small enough for any mail or ticket system.
	MaxSize = 5_000_000
	// maxAskedSize takes its place where more rows than usual were asked for. A browser still copes with it.
	maxAskedSize = 100_000_000
	// shortRow is fewer bytes than a row of a long table takes.
	shortRow = 300
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed script/*.js
	modules embed.FS
)

// WritePage writes the page. A report that would pass [MaxSize] is given with
// fewer plots, and then with fewer rows and findings; the page says how many it leaves out.
func WritePage(w io.Writer, r *report.Report, p *plots.Plots) error {
	t, err := template.New("page").Funcs(render.HTMLFuncs()).Parse(layout)
	if err != nil {
		return err
	}
	script, err := bundle()
	if err != nil {
		return err
	}
	css := unixLines(style)
	limit := MaxSize
	if r.Analysis.Rows > analyze.DefaultRows {
		limit = maxAskedSize
	}
	for rows, plotted := limit/shortRow, len(p.Connections); rows > 0; {
		content, err := pageOf(r, p, rows, plotted)
		if err != nil {
			return err
		}
		content.Policy, content.Style, content.Script = policy(css, script), template.CSS(css), template.JS(script)
		var out bytes.Buffer
		if err := t.Execute(&out, content); err != nil {
			return err
		}
		if out.Len() < limit {
			_, err := out.WriteTo(w)
			return err
		}
		// Whichever of the two has more than half of the room gives way.
		if size := content.documentSize(); size < limit/2 && plotted > 0 {
			plotted = plotted * 4 / 5
		} else {
			rows = min(content.longest*4/5, int(float64(content.longest)*float64(limit)/float64(size+1))+1)
		}
	}
	return fmt.Errorf("the report does not fit in %s of HTML", human.Bytes(limit))
}

// bundle joins the script's modules into one, so their top-level names must differ. main.js, which alone acts on loading, comes last.
func bundle() (string, error) {
	const entry = "script/main.js"
	names, err := fs.Glob(modules, "script/*.js")
	if err != nil {
		return "", err
	}
	var all []byte
	for _, name := range append(slices.DeleteFunc(names, func(name string) bool { return name == entry }), entry) {
		source, err := modules.ReadFile(name)
		if err != nil {
			return "", err
		}
		all = append(all, source...)
	}
	linking := regexp.MustCompile(`(?m)^(import .*\n|export \{\};\n|export )`)
	return linking.ReplaceAllString(unixLines(string(all)), ""), nil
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
