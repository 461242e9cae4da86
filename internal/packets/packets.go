// Package packets lists the frames of captures: as lines of text, as JSON Lines, or folded into a ladder diagram.
package packets

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/ladder"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// Options say which frames to list, and how.
type Options struct {
	Analysis analyze.Options
	// Notable keeps only the frames that can bear on a finding.
	Notable bool
	// Frame, unless it is 0, keeps only the frame of that number, and Context frames on either side.
	Frame   uint64
	Context uint

	JSON, Ladder bool
	Style        render.Style
	// Warn tells, after the last line, what the lines do not show.
	Warn func(format string, args ...any)
}

// view takes the next frame, and keeps no reference to it.
type view func(r *capture.Record, p *decode.Packet, layout decode.Layout, mark analyze.Mark) error

// listing is what the views share.
type listing struct {
	Options
	out           *bufio.Writer
	files, labels []string // the inputs' names, and those as a column
	start         int64    // the time from which lines count
}

// List writes the frames of some files, merged by time. It is no error if ctx ends, or w's reader goes away.
func List(ctx context.Context, w io.Writer, names []string, o Options) error {
	source, err := capture.Open(ctx, names, capture.Options{})
	if err != nil {
		return err
	}
	defer source.Close()
	files := report.NamesOf(source.Inputs())
	l := &listing{Options: o, out: bufio.NewWriterSize(w, 64<<10), files: files, labels: fileColumn(files)}

	show := (&lines{listing: l, json: json.NewEncoder(l.out)}).add
	folder := ladder.NewFolder(true, (&diagram{listing: l}).draw)
	if o.Ladder {
		show = func(_ *capture.Record, p *decode.Packet, _ decode.Layout, mark analyze.Mark) error {
			return folder.Add(p, mark)
		}
	}
	around := &neighbourhood{next: show, number: o.Frame, inputs: len(files)}
	if o.Frame != 0 {
		around.before, show = make([]heldFrame, o.Context), around.add
	}
	switch err := cmp.Or(l.read(ctx, source, show), folder.Flush(), l.out.Flush()); {
	case errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled):
		return nil
	case err == nil && o.Frame != 0 && around.found == 0:
		return fmt.Errorf("frame %d is not in the capture, or not in the selection", o.Frame)
	default:
		return err
	}
}

// fileColumn pads the names to one width, without their folder if they share it. One file needs no column.
func fileColumn(names []string) []string {
	if len(names) == 1 {
		return []string{""}
	}
	folder, _ := filepath.Split(names[0])
	if slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, folder) }) {
		folder = ""
	}
	column, width := make([]string, len(names)), 0
	for i, name := range names {
		column[i] = human.Safe(name[len(folder):])
		width = max(width, utf8.RuneCountInString(column[i]))
	}
	for i, label := range column {
		column[i] = fmt.Sprintf("%-*s ", width, label)
	}
	return column
}

func (l *listing) read(ctx context.Context, source capture.Source, show view) error {
	decoder, analyzer := decode.NewDecoder(decode.Options{Port: l.Analysis.Port}), analyze.New(l.Analysis)
	var read, selected uint64
	err := pipeline.Each(ctx, source, decoder, func(r *capture.Record, p *decode.Packet) error {
		if read++; read == 1 {
			l.start = p.Time
			// A pcap file has one link type, so there is no need to read on.
			input := source.Inputs()[r.ID.Input()]
			if err := decode.CheckLinks([]capture.Input{input}); err != nil && input.Format == "pcap" {
				return err
			}
			analyzer.Prepare(source.Inputs())
		}
		mark := analyzer.Add(p)
		if l.selects(p, mark) {
			selected++
			if !l.Notable || mark&analyze.MarkNotable != 0 || p.Frame.Number() == l.Frame {
				return show(r, p, decoder.Layout(r), mark)
			}
		}
		return nil
	}, l.out.Flush)
	if err := cmp.Or(err, l.out.Flush()); err != nil {
		return err
	}
	for _, input := range source.Inputs() {
		if d := input.Damage; d != nil {
			l.Warn("%s: stopped at frame %d, byte %d: %s", input.Name, d.Frame, d.Offset, d.Cause)
		}
	}
	if hints := decoder.Hints(); hints.OtherPortFrames > 0 {
		l.Warn("UDP to port %d looks like RoCE; to decode it, add --port %[1]d", hints.OtherPort)
	}
	if err := decode.CheckLinks(source.Inputs()); err != nil || read == 0 || selected > 0 {
		return err
	}
	return errors.New("no frame matches the selection")
}

// selects narrows the analysis's selection, which keeps every frame that is not RoCE.
func (l *listing) selects(p *decode.Packet, mark analyze.Mark) bool {
	switch {
	case mark&analyze.MarkUnselected != 0:
		return false
	case p.Kind == decode.RoCE, p.Kind == decode.Pause:
		return true
	case len(l.Analysis.QPs) > 0:
		return false
	}
	return l.Analysis.HasHost(p)
}
