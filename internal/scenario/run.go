package scenario

import (
	"bufio"
	"io"
	"iter"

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
	return w.close(), err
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
	src := &source{input: capture.Input{
		Name: s.Points[point].FileName(), Format: "pcapng",
		Interfaces: []capture.Interface{w.points[point].device()},
	}}
	src.next, src.stop = iter.Pull(func(yield func(*capture.Record) bool) {
		w.points[point].emit = func(r *capture.Record) { w.stopped = w.stopped || !yield(r) }
		w.run()
	})
	return src
}

// FileName returns the name of the point's capture.
func (p Point) FileName() string { return p.Name + ".pcapng" }

// Save writes one point's capture as pcapng.
func (s Scenario) Save(w io.Writer, point int, section capture.Section) error {
	source, buffer := s.Source(point), bufio.NewWriter(w)
	defer source.Close()
	writer, err := capture.NewWriter(buffer, section)
	if err != nil {
		return err
	}
	if err := writer.AddInterface(source.Inputs()[0].Interfaces[0]); err != nil {
		return err
	}
	// A simulated source fails only by ending.
	for r, end := source.Next(); end == nil; r, end = source.Next() {
		if err := writer.WritePacket(r, ""); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

func (c *point) device() capture.Interface {
	return capture.Interface{Name: c.Name, LinkType: capture.LinkEthernet, SnapLength: uint32(c.Snap), Resolution: 1, Speed: c.Speed}
}

type source struct {
	input capture.Input
	next  func() (*capture.Record, bool)
	stop  func()
}

func (s *source) Next() (*capture.Record, error) {
	r, ok := s.next()
	if !ok {
		return nil, io.EOF
	}
	s.input.Frames++
	return r, nil
}

func (s *source) Inputs() []capture.Input { return []capture.Input{s.input} }

func (s *source) Close() error {
	s.stop()
	return nil
}
