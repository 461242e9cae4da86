// Package export writes a report's rows as tables, for spreadsheets and SQL.
package export

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// Target is a folder of tables in one format.
type Target struct {
	Dir    string
	Format Format
}

// layout is a table's name, and a row of its type.
type layout struct {
	name  string
	model any
}

// layouts lists the tables. Every command writes all of them, with no rows where it has
// none, so that a query never meets a missing file or one from an earlier run.
func layouts() []layout {
	return []layout{
		{"connections", connectionRow{}}, {"events", eventRow{}}, {"counters", counterRow{}}, {"timeline", timelineRow{}},
		{"findings", findingRow{}}, {"hosts", hostRow{}}, {"pairs", pairRow{}},
	}
}

func (t Target) path(l layout) string { return filepath.Join(t.Dir, l.name+"."+string(t.Format)) }

type writer struct {
	tables     []*table
	omitted    analyze.Omitted
	anonymizer *anonymize.Map
}

// Write writes the tables of a finished report, and returns how many rows the
// analysis had already left out. For a fleet it reads the merged reports again, one at a time.
// anonymizer is the one that the report was made with, or nil.
func Write(t Target, r *report.Report, anonymizer *anonymize.Map) (analyze.Omitted, error) {
	w := writer{anonymizer: anonymizer}
	for _, l := range layouts() {
		w.tables = append(w.tables, createTable(t.path(l), t.Format, l.model))
	}
	for _, point := range r.Captures() {
		name := point.Name
		if name == "" && len(point.Capture.Inputs) > 0 {
			name = point.Capture.Inputs[0].Name
		}
		w.addPoint(Place{Point: name}, fleet.RecordedAddresses(point.Capture), point.Result)
	}
	for _, row := range r.Counters {
		w.add(counterRowOf(Place{Point: row.Point}, row))
	}
	for _, f := range r.Findings {
		w.add(findingRowOf(f))
	}
	var errs []error
	if r.Fleet != nil {
		errs = append(errs, w.addFleet(r.Fleet))
	}
	errs = append(errs, w.commit())
	return w.omitted, errors.Join(errs...)
}

// add writes a row to the table of its type.
func (w *writer) add(row any) {
	for _, t := range w.tables {
		if t.row == reflect.TypeOf(row) && t.err == nil {
			t.err = t.encoder.Write(row)
		}
	}
}

// commit replaces the old tables only if all the new ones are whole, so that a folder never mixes two runs.
func (w *writer) commit() error {
	failed := slices.IndexFunc(w.tables, func(t *table) bool { return t.finish() != nil })
	var errs []error
	for i, t := range w.tables {
		switch {
		case t.file == nil:
			errs = append(errs, t.err)
		case failed < 0 || i == failed:
			errs = append(errs, t.file.Commit(t.err))
		default:
			t.file.Discard()
		}
	}
	return errors.Join(errs...)
}

func (w *writer) addPoint(at Place, own addresses, r *analyze.Result) {
	for i := range r.Connections {
		w.add(connectionRowOf(at, own, &r.Connections[i]))
	}
	for i := range r.Events {
		w.add(eventRowOf(at, own, &r.Events[i], r.Capture))
	}
	for i := range r.Timeline.Bytes {
		w.add(timelineRowOf(at, &r.Timeline, i))
	}
	w.omitted.Connections += r.Omitted.Connections
	w.omitted.Events += r.Omitted.Events
}

func (w *writer) addFleet(f *fleet.Result) error {
	for _, h := range f.Hosts {
		w.add(hostRowOf(h))
	}
	for _, p := range f.Pairs {
		w.add(pairRow{p.From, p.To, p.SeenAt, countsOf(p.Counts), known(p.XOFF)})
	}
	var errs []error
	for _, source := range f.Reports {
		if err := w.addReport(source, cmp.Or(f.Paths[source.File], w.anonymizer.Original(source.File))); err != nil {
			errs = append(errs, fmt.Errorf("the tables leave out %s: %w", source.File, err))
		}
	}
	return errors.Join(errs...)
}

func (w *writer) addReport(source fleet.Source, path string) error {
	text, err := fleet.ReadFile(path)
	if err != nil {
		return err
	}
	var stored struct {
		analyze.Result
		Flows    json.RawMessage `json:"flows"` // most of the file, and in no table
		Counters []counters.Row  `json:"counters"`
	}
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	if w.anonymizer != nil {
		w.anonymizer.Values(&stored)
	}
	at := Place{Point: source.Name(), Host: unlessZero(source.Host)}
	w.addPoint(at, source.Addresses, &stored.Result)
	for _, row := range stored.Counters {
		w.add(counterRowOf(at, row))
	}
	return nil
}
