package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/roce-pcap/roce-pcap/internal/htmlview"
	"github.com/roce-pcap/roce-pcap/internal/metrics"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// reportFormat is one way to write a report, and the endings of a file that choose it.
type reportFormat struct {
	name    string
	endings []string
	write   func(io.Writer, *report.Report) error
}

func (o *outputFlags) reportFormats(style render.Style) []reportFormat {
	return []reportFormat{
		{"text", nil, func(w io.Writer, r *report.Report) error { return report.Text(w, r, style) }},
		{"json", []string{".json"}, report.JSON},
		{"markdown", []string{".md", ".markdown"}, report.Markdown},
		{"html", []string{".html", ".htm"}, func(w io.Writer, r *report.Report) error { return htmlview.WritePage(w, r, o.plots) }},
		{"prometheus", []string{".prom"}, metrics.Write},
	}
}

// otherWay says how to get what an ending names, if that is a format which no report has.
// --format may overrule the ending of a text format.
func otherWay(ending string) (advice string, isText bool) {
	switch ending {
	case ".pcap", ".pcapng", ".cap":
		return "the report is not a capture; to save frames, use --evidence", false
	case ".csv", ".tsv", ".xls", ".xlsx", ".ods", ".parquet":
		return "the report is not a table; use --csv or --parquet, with a folder", false
	case ".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".tar", ".tgz", ".7z":
		return "reports are not compressed as they are written; use a pipe", false
	case ".pdf", ".png", ".svg", ".jpg", ".jpeg", ".doc", ".docx", ".odt", ".rtf", ".pptx":
		return "that format cannot be written; write .html, and print it from a browser", false
	case ".xml", ".yaml", ".yml", ".toml", ".jsonl", ".ndjson", ".rst", ".tex", ".adoc":
		return "that format cannot be written; the endings are .txt, .json, .md, .html and .prom", true
	}
	return "", false
}

// chooseFormat takes --format, or else the ending of -o.
func (o *outputFlags) chooseFormat() error {
	ending, formats := strings.ToLower(filepath.Ext(o.path)), o.reportFormats(render.Style{})
	if advice, isText := otherWay(ending); advice != "" && (o.format == "" || !isText) {
		return usagef("-o %s: %s", o.path, advice)
	}
	if o.format == "" {
		o.format = formats[max(slices.IndexFunc(formats, func(f reportFormat) bool { return slices.Contains(f.endings, ending) }), 0)].name
	}
	if !slices.ContainsFunc(formats, func(f reportFormat) bool { return f.name == o.format }) {
		return usagef("--format %q: want text, json, markdown, html or prometheus", o.format)
	}
	return nil
}

func (o *outputFlags) writeReport(r *report.Report) error {
	var style render.Style
	if o.path == "" {
		style = styleOf(os.Stdout)
	}
	formats := o.reportFormats(style)
	format := formats[slices.IndexFunc(formats, func(f reportFormat) bool { return f.name == o.format })]
	if o.path != "" {
		return safefile.Write(o.path, safefile.Shared, func(w io.Writer) error { return format.write(w, r) })
	}
	out := bufio.NewWriter(os.Stdout)
	if err := cmp.Or(format.write(out, r), out.Flush()); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}
