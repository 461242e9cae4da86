package htmlview

import (
	"io"

	"github.com/roce-pcap/roce-pcap/internal/plots"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// Write writes the page with only the plots that the report itself holds.
func Write(w io.Writer, r *report.Report) error { return WritePage(w, r, plots.Of(r)) }
