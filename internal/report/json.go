package report

import (
	"io"

	"github.com/roce-pcap/roce-pcap/internal/jsonout"
)

// JSON writes the report in its published form.
func JSON(w io.Writer, r *Report) error { return jsonout.Write(w, r) }
