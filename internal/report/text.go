package report

import (
	"encoding/json"
	"io"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// JSON writes the report for programs.
func JSON(w io.Writer, r *Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// Text writes the report for a terminal: the verdict, the findings, then the tables.
func Text(w io.Writer, r *Report, style Style) error {
	page := NewPage(style)
	writePath(page, r)
	writeFleetScope(page, r)
	WriteFindings(page, r.Findings)
	writeHops(page, r)
	writeCounters(page, r)
	writeFleet(page, r)
	_, err := w.Write(page.Bytes())
	return err
}

// WriteFindings lists findings with their proof and the next check.
func WriteFindings(page *Page, findings []finding.Finding) {
	for _, f := range findings {
		page.Paragraph(Bold, string(f.Severity)+" "+f.ID+" ", f.Summary)
	}
}
