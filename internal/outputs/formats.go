package outputs

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/roce-pcap/roce-pcap/internal/htmlview"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/metrics"
	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// format is one way to write a report, and the endings of a file that choose it.
type format struct {
	name    string
	endings []string
	write   func(io.Writer, *report.Report) error
}

func formats(style render.Style, plotted *plots.Plots) []format {
	return []format{
		{"text", nil, func(w io.Writer, r *report.Report) error { return report.Text(w, r, style) }},
		{"json", []string{".json"}, report.JSON},
		{"markdown", []string{".md", ".markdown"}, report.Markdown},
		{"html", []string{".html", ".htm"}, func(w io.Writer, r *report.Report) error { return htmlview.WritePage(w, r, plotted) }},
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

// ChooseFormat returns the format that was asked for by name, or else by the ending of the report's path.
func ChooseFormat(name, path string) (string, error) {
	ending := strings.ToLower(filepath.Ext(path))
	if advice, isText := otherWay(ending); advice != "" && (name == "" || !isText) {
		return "", fmt.Errorf("-o %s: %s", path, advice)
	}
	for _, f := range formats(render.Style{}, nil) {
		if f.name == name || name == "" && slices.Contains(f.endings, ending) {
			return f.name, nil
		}
	}
	if name != "" {
		return "", fmt.Errorf("--format %q: want text, json, markdown, html or prometheus", name)
	}
	return "text", nil
}

func (p *Plan) writeReport(r *report.Report, plotted *plots.Plots) error {
	write := func(w io.Writer, style render.Style) error {
		all := formats(style, plotted)
		return all[slices.IndexFunc(all, func(f format) bool { return f.name == p.Format })].write(w, r)
	}
	if p.Path != "" {
		return safefile.Write(p.Path, safefile.Shared, func(w io.Writer) error { return write(w, render.Style{}) })
	}
	out := bufio.NewWriter(p.Stdout)
	if err := cmp.Or(write(out, p.Style), out.Flush()); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

// reportStart matches how triage's reports begin, in each format.
var reportStart = regexp.MustCompile(`(?i)^(?:## )?(?:critical|warning|clean|inconclusive): |^<!DOCTYPE html>|"command": "triage"|^# HELP roce_`)

// IsOldReport reports whether a file holds the report of an earlier triage.
func IsOldReport(path string) bool {
	if intake.ReadsOnce(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // what cannot be read is no report
	return reportStart.Match(head)
}
