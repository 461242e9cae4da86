package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
)

// mostAllocations, for each frame, leaves room for losses and congestion episodes, which do allocate.
const mostAllocations = 0.01

// allocations runs the checkout's analyzer in this process. The first half of
// the file is taken off the whole, which leaves out what connections cost to set up.
func (b *bench) allocations(in input) {
	half, whole := b.countAllocations(in.Files[0], in.frames()/2), b.countAllocations(in.Files[0], in.frames())
	each := max(whole-half, 0) / float64(in.frames()-in.frames()/2)
	b.judge("allocations for each further frame", fmt.Sprintf("%.4f", each), fmt.Sprint("under ", mostAllocations), each < mostAllocations)
}

func (b *bench) countAllocations(file string, frames uint64) float64 {
	source := b.open(file)
	defer source.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(analyze.Run(b.ctx, &firstFrames{source, frames}, analyze.Options{LinkSpeed: linkSpeed}))
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs - before.Mallocs)
}

// firstFrames ends a source early.
type firstFrames struct {
	capture.Source
	left uint64
}

func (s *firstFrames) Next() (*capture.Record, error) {
	if s.left == 0 {
		return nil, io.EOF
	}
	s.left--
	return s.Source.Next()
}
