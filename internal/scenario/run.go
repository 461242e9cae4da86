package scenario

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Run plays the scenario to its end. It hands each frame to emit with the index
// of the point that captured it; the record is valid only during the call.
// An error from emit ends the run. With a nil emit it only keeps the ledger.
func (s Scenario) Run(emit func(point int, r *capture.Record) error) (*Ledger, error) {
	return newWorld(s).play(emit)
}

func (w *world) play(emit func(point int, r *capture.Record) error) (*Ledger, error) {
	var err error
	for i := 0; emit != nil && i < len(w.points); i++ {
		w.points[i].emit = func(r *capture.Record) {
			if err == nil {
				err = emit(i, r)
				w.stopped = err != nil
			}
		}
	}
	w.run()
	for _, book := range slices.Concat(w.books[:]...) {
		book.close()
	}
	return w.ledger, err
}

// Ledger plays the scenario for its truth alone.
func (s Scenario) Ledger() *Ledger {
	ledger, _ := s.Run(nil) // only an emit can fail
	return ledger
}

// Source returns one point's capture, which is made as it is read. Each call
// plays the scenario afresh and gives the same frames.
func (s Scenario) Source(point int) capture.Source {
	w := newWorld(s)
	p := &w.points[point]
	device := capture.Interface{Name: p.Name, SnapLength: uint32(p.Snap), Speed: w.Speed}
	return NewSource(p.FileName(), device, func(yield func(*capture.Record) bool) {
		p.emit = func(r *capture.Record) { w.stopped = w.stopped || !yield(r) }
		w.run()
	})
}

// FileName returns the name of the point's capture.
func (p Point) FileName() string { return p.Name + ".pcapng" }

func (s Scenario) file(point int) File {
	return File{s.Points[point].Name, s.Points[point].FileName(), func() capture.Source { return s.Source(point) }}
}

// Save writes one point's capture as pcapng.
func (s Scenario) Save(w io.Writer, point int, section capture.Section) error {
	buffer := bufio.NewWriter(w)
	return cmp.Or(s.file(point).Write(buffer, section), buffer.Flush())
}
