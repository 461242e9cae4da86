package scenario

import (
	"io"
	"iter"

	"github.com/roce-pcap/roce-pcap/capture"
)

// File is one simulated capture.
type File struct {
	Point, File string
	// Source gives its frames, anew at each call.
	Source func() capture.Source
}

// Write writes the capture as pcapng.
func (f File) Write(w io.Writer, section capture.Section) error {
	source := f.Source()
	defer source.Close()
	writer, err := capture.NewWriter(w, section)
	if err == nil {
		err = writer.AddInterface(source.Inputs()[0].Interfaces[0])
	}
	// A simulated source fails only by ending.
	for r, end := source.Next(); end == nil && err == nil; r, end = source.Next() {
		err = writer.WritePacket(r, "")
	}
	return err
}

// NewSource returns a capture on one Ethernet interface, whose frames are made as they are read. It numbers them itself.
func NewSource(name string, device capture.Interface, frames iter.Seq[*capture.Record]) capture.Source {
	device.LinkType, device.Resolution = capture.LinkEthernet, 1
	s := &source{input: capture.Input{Name: name, Format: "pcapng", Interfaces: []capture.Interface{device}}}
	s.next, s.stop = iter.Pull(frames)
	return s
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
	r.ID = capture.NewFrameID(0, s.input.Frames)
	return r, nil
}

func (s *source) Inputs() []capture.Input { return []capture.Input{s.input} }

func (s *source) Close() error {
	s.stop()
	return nil
}
