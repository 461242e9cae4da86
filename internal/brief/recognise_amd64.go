package brief

import (
	"unsafe"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/span"
)

// The assembler sees the layouts of this package's types only.
//
//nolint:unused // recognise_amd64.s uses them
const (
	spanTime, spanAt, spanLengths = unsafe.Offsetof(span.Span{}.Time), unsafe.Offsetof(span.Span{}.At), unsafe.Offsetof(span.Span{}.Lengths)
	spanSize                      = unsafe.Sizeof(span.Span{})
)

// recognise4Fast is recognise4 in two thirds of the instructions. TestAssemblyAgreesWithGo holds the two
// to equal results, and BenchmarkRecognise shows the gain.
func (r *Reader) recognise4Fast(run *capture.Record, frames []Frame) {
	if len(frames) < 2 {
		r.recognise4(run, frames) // which spares a lone frame the prefetch
		return
	}
	last := len(frames) - 1
	_ = run.Data[int(r.spans[last].At)+headers4Size-1] // spans ascend, and assembly checks no bounds
	recognise4Assembly(r, &run.Data[0], &frames[0], run.ID, run.ID+capture.FrameID(last), originOf(run))
}

//go:noescape
func recognise4Assembly(r *Reader, buffer *byte, frames *Frame, first, last capture.FrameID, origin uint64)
