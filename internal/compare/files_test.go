package compare

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// file is one point's capture in memory, where a test can edit it.
type file struct {
	name       string
	records    []capture.Record
	interfaces []string // their names, if it has several
}

// capture returns the file as one whose points are yet to be found.
func (f *file) capture() Capture {
	return Capture{Files: []string{f.name}, Open: func(context.Context, []string) (capture.Source, error) { return &reader{file: f}, nil }}
}

func (f *file) keep(r *capture.Record) {
	kept := *r
	kept.Data = slices.Clone(r.Data)
	f.records = append(f.records, kept)
}

type files []*file

func record(t testing.TB, s scenario.Scenario) (files, *scenario.Ledger) {
	t.Helper()
	var all files
	for _, p := range s.Points {
		all = append(all, &file{name: p.Name})
	}
	ledger, err := s.Run(func(point int, r *capture.Record) error {
		all[point].keep(r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all, ledger
}

func (all files) points() []Point {
	var points []Point
	for _, f := range all {
		points = append(points, Point{f.name, func(context.Context) (capture.Source, error) { return &reader{file: f}, nil }})
	}
	return points
}

type reader struct {
	*file
	read   int
	record capture.Record
}

func (r *reader) Next() (*capture.Record, error) {
	if r.read == len(r.records) {
		return nil, io.EOF
	}
	r.record = r.records[r.read]
	r.read++
	r.record.ID = capture.NewFrameID(0, uint64(r.read))
	return &r.record, nil
}

func (r *reader) Inputs() []capture.Input {
	interfaces := make([]capture.Interface, max(len(r.interfaces), 1))
	for i := range interfaces {
		if interfaces[i].LinkType = capture.LinkEthernet; i < len(r.interfaces) {
			interfaces[i].Name = r.interfaces[i]
		}
	}
	return []capture.Input{{Name: r.name, Frames: uint64(r.read), Interfaces: interfaces}}
}

func (*reader) Close() error { return nil }
