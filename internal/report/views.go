package report

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// ViewsPart is what only some views need. It costs a second look at the
// inputs, so it is filled in on demand and is no part of the JSON.
type ViewsPart struct {
	// Analysis is what the captures were read with, and what a second look must read them with.
	Analysis analyze.Options `json:"-"`
	// Files are the first inputs, and MoreFiles counts the rest.
	Files     []File `json:"-"`
	MoreFiles int    `json:"-"`
}

// Opener reads one of [Report.Captures] again from its start.
type Opener func(context.Context, Point) (capture.Source, error)

// ErrChanged is what a ring of captures causes, when it writes over a file that was analysed.
var ErrChanged = errors.New("the input has changed since it was analysed")

// NamesOf lists the names of some captures' files.
func NamesOf(inputs []capture.Input) (names []string) {
	for _, input := range inputs {
		names = append(names, input.Name)
	}
	return names
}

// Spot names a frame at one of [Report.Captures].
type Spot struct {
	Point int
	ID    capture.FrameID
}

// Citation is a frame that proves something, and what it shows.
type Citation struct {
	Spot
	Note string
}

// Locate finds a finding's frame at each point that may hold it.
func (r *Report) Locate(frame finding.Frame) (cited []Citation) {
	for at, point := range r.Captures() {
		input := slices.IndexFunc(point.Capture.Inputs, func(in capture.Input) bool { return in.Name == frame.File })
		if input >= 0 && (frame.Point == "" || point.Name == "" || frame.Point == point.Name) {
			cited = append(cited, Citation{Spot{at, capture.NewFrameID(input, frame.Number)}, frame.Note})
		}
	}
	return cited
}

// File identifies an input, so that a reader can tell that they hold the same one.
type File struct {
	Name   string
	Size   int64
	SHA256 string
	// Unhashed says why there is no hash.
	Unhashed string
}

// StartOf returns when the first frame was captured in the files of one of [Report.Captures]. It may be another point's.
func (r *Report) StartOf(point int) int64 {
	if len(r.Places) > 0 {
		return r.Places[point].Origin
	}
	return r.Captures()[point].Capture.Start.Value
}

// FindingPlot is the ID by which the HTML page links to the plots of a finding, given its index.
func FindingPlot(finding int) string { return fmt.Sprint("finding-", finding+1) }

// HopPlot is the same for a hop.
func HopPlot(hop int) string { return fmt.Sprint("hop-", hop+1) }

// EventPlot is the same for an event at one of [Report.Captures].
func EventPlot(point, event int) string { return fmt.Sprintf("event-%d-%d", point+1, event+1) }

// HostPlot is the same for a host.
func HostPlot(address string) string { return "host-" + address }

// ConnectionPlot is the same for a connection, at whichever points.
func ConnectionPlot(c *analyze.Connection) string {
	id := fmt.Sprintf("%s-%s-%#x", c.Src, c.Dst, c.DstQP)
	if c.Tunnel != 0 {
		id += fmt.Sprint("-", c.Tunnel)
	}
	return id
}
