// Package export writes a report's rows as tables, for spreadsheets and SQL.
package export

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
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

// The tables. Every command writes all of them, with no rows where it has
// none, so that a query never meets a missing file or one from an earlier run.
const (
	connections = iota
	events
	counterRows
	timeline
	findings
	hosts
	pairs
	tableCount
)

type layout struct {
	name  string
	model any
}

func layouts() [tableCount]layout {
	return [...]layout{
		connections: {"connections", connectionRow{}}, events: {"events", eventRow{}},
		counterRows: {"counters", counterRow{}}, timeline: {"timeline", timelineRow{}},
		findings: {"findings", findingRow{}}, hosts: {"hosts", hostRow{}}, pairs: {"pairs", pairRow{}},
	}
}

// Paths lists the files that [Write] writes.
func (t Target) Paths() []string {
	var paths []string
	for _, l := range layouts() {
		paths = append(paths, filepath.Join(t.Dir, l.name+"."+string(t.Format)))
	}
	return paths
}

type writer struct {
	tables     [tableCount]*table
	omitted    analyze.Omitted
	anonymizer *anonymize.Map
}

// Write writes the tables of a finished report, and returns how many rows the
// analysis had already left out. For a fleet it reads the merged reports again, one at a time.
// anonymizer is the one that the report was made with, or nil.
func Write(t Target, r *report.Report, anonymizer *anonymize.Map) (analyze.Omitted, error) {
	w := writer{anonymizer: anonymizer}
	for i, path := range t.Paths() {
		w.tables[i] = createTable(path, t.Format, layouts()[i].model)
	}
	for _, point := range r.Captures() {
		name := point.Name
		if name == "" && len(point.Capture.Inputs) > 0 {
			name = point.Capture.Inputs[0].Name
		}
		w.addPoint(Place{Point: name}, fleet.RecordedAddresses(point.Capture), point.Result)
	}
	for _, row := range r.Counters {
		w.tables[counterRows].add(counterRowOf(Place{Point: row.Point}, row))
	}
	for _, f := range r.Findings {
		w.tables[findings].add(findingRowOf(f))
	}
	var errs []error
	if r.Fleet != nil {
		errs = append(errs, w.addFleet(r.Fleet))
	}
	errs = append(errs, w.commit())
	return w.omitted, errors.Join(errs...)
}

// commit replaces the old tables only if all the new ones are whole, so that a folder never mixes two runs.
func (w *writer) commit() error {
	failed := slices.IndexFunc(w.tables[:], func(t *table) bool { return t.finish() != nil })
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
		w.tables[connections].add(connectionRowOf(at, own, &r.Connections[i]))
	}
	for i := range r.Events {
		w.tables[events].add(eventRowOf(at, own, &r.Events[i], r.Capture))
	}
	for i := range r.Timeline.Bytes {
		w.tables[timeline].add(timelineRowOf(at, &r.Timeline, i))
	}
	w.omitted.Connections += r.Omitted.Connections
	w.omitted.Events += r.Omitted.Events
}

func (w *writer) addFleet(f *fleet.Result) error {
	for _, h := range f.Hosts {
		w.tables[hosts].add(hostRowOf(h))
	}
	for _, p := range f.Pairs {
		w.tables[pairs].add(pairRow{p.From, p.To, p.SeenAt, countsOf(p.Counts), known(p.XOFF)})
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
		w.tables[counterRows].add(counterRowOf(at, row))
	}
	return nil
}
