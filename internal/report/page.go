package report

import "github.com/roce-pcap/roce-pcap/internal/render"

// These are package render's.
type (
	Page  = render.Page
	Style = render.Style
	Ink   = render.Ink
)

// The inks are package render's.
const (
	Plain  = render.Plain
	Bold   = render.Bold
	Red    = render.Red
	Green  = render.Green
	Yellow = render.Yellow
	Cyan   = render.Cyan
)

// NewPage is [render.NewPage].
func NewPage(style Style) *Page { return render.NewPage(style) }
