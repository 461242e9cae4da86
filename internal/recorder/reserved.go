package recorder

import (
	"iter"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Reserved is a file for frames that are still in memory. It is created at
// once, so that a bad name or folder shows now, and not after days of waiting.
type Reserved struct{ series *series }

// Reserve creates the file for frames of source. It must not be rotated.
func Reserve(output Output, source capture.Source) (*Reserved, error) {
	if err := output.checkFree(); err != nil {
		return nil, err
	}
	s := &series{Output: output, source: source}
	return &Reserved{s}, s.open()
}

// Discard removes the file.
func (r *Reserved) Discard() { r.series.file.discard() }

// Fill writes the frames with their comments, and ends the file. The source's
// first droppedBefore losses came before them. The summary covers only the file.
func (r *Reserved) Fill(frames iter.Seq2[*capture.Record, string], droppedBefore uint64) Summary {
	var taken uint64
	r.series.addInterfaces(r.series.writer)
	for record, comment := range frames {
		taken++
		_ = r.series.writer.WritePacket(record, comment) // finish reports what the file refused
	}
	var summary Summary
	if dropped := r.series.source.Inputs()[0].Dropped; dropped != nil {
		summary.KernelDropped = new(*dropped - min(droppedBefore, *dropped))
	}
	r.series.finish(ending{at: time.Now()}, taken, &summary)
	return summary
}
