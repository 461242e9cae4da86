package compare

import (
	"context"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

// sighting is what the join needs of one packet at one point.
type sighting struct {
	time    int64 // on the shared clock
	key     uint64
	ordinal uint64
	frame   capture.FrameID
	half    int32 // an index into path.halves, or one of the values below
	psn     bth.PSN
	size    uint16
	port    uint16
	traits  traits
	class   class
	point   uint8
	// tos holds the ECN that the receiver will see, which under an overlay may be the outer one.
	tos, outerDSCP, pcp uint8
	syndrome            bth.Syndrome
}

const (
	untracked  = -1 // its half was past the survey's bounds
	pauseFrame = -2
)

type traits uint16

const (
	tagged traits = 1 << iota
	overlaid
	icrcRight
	icrcWrong
	trimmed
	notECTUnderCE
	readRequest
	hasAETH
	mirrorCopy
	unsure // near a clock step, so its time may be wrong by the whole step
)

func (s *sighting) is(t traits) bool { return s.traits&t != 0 }

func when(condition bool, t traits) traits {
	if condition {
		return t
	}
	return 0
}

const (
	batchSize = 4096
	// batches is how many a point has: one being filled, one being joined, and some in between.
	batches = 4
)

// stream reads one point's sightings in its own goroutine.
type stream struct {
	full, empty chan []sighting
	batch       []sighting // being joined
	rest        []sighting // the end of batch, which the join has not looked at
	err         error      // valid once full is closed
}

func (p *path) startStream(ctx context.Context, point int) *stream {
	st := &stream{full: make(chan []sighting, batches), empty: make(chan []sighting, batches)}
	s := p.points[point]
	for range batches {
		st.empty <- make([]sighting, 0, min(batchSize, s.frames))
	}
	go func() {
		defer close(st.full)
		d := describer{path: p, survey: s, point: uint8(point), steps: stepper{steps: s.steps}}
		batch := <-st.empty
		st.err = s.replay(ctx, func(r *frameRun) {
			if len(batch)+len(r.Frames) > cap(batch) {
				st.full <- batch
				batch = (<-st.empty)[:0]
			}
			batch = d.appendRun(batch, r)
		})
		if len(batch) > 0 {
			st.full <- batch
		}
	}()
	return st
}

// describer turns one point's frames into sightings.
type describer struct {
	path    *path
	survey  *survey
	point   uint8
	steps   stepper
	ordinal uint64
	now     int64
}

// appendRun wants a batch with room for the whole run.
func (d *describer) appendRun(batch []sighting, r *frameRun) []sighting {
	for i := range r.Frames {
		if i%fetchLength == 0 {
			d.path.index.fetch(r.halvesAhead(i))
			prefetch.ToWrite(batch[min(len(batch)+2*fetchLength, cap(batch)):min(len(batch)+3*fetchLength, cap(batch))])
		}
		if r.compared(i) {
			batch = batch[:len(batch)+1]
			d.describe(&batch[len(batch)-1], r, i)
		} else if p := r.Whole(i); p != nil && p.Kind == decode.Pause && d.ordinal > 0 {
			batch = append(batch, sighting{time: d.now, half: pauseFrame, point: d.point})
		}
	}
	return batch
}

func (d *describer) describe(s *sighting, r *frameRun, i int) {
	f, mark := &r.Frames[i], r.marks[i]
	d.ordinal++
	steady, sure := d.steps.steady(d.ordinal, f.Time)
	d.now = d.survey.clock.at(steady)
	s.time, s.ordinal, s.point, s.half = d.now, d.ordinal, d.point, untracked
	if known := d.path.index.find(r.halves[i]); known != nil {
		s.half = *known
	}
	s.frame, s.class = f.ID, classOf(f)
	s.psn, s.size, s.port, s.syndrome = f.PSN, f.Size, f.SrcPort, 0
	s.tos, s.outerDSCP = f.Marking.TOS(), 0
	s.pcp, _ = f.Marking.PCP()
	s.traits = when(f.Has(decode.Tagged), tagged) | when(f.Opcode.Operation() == bth.ReadRequest, readRequest)
	s.key = r.identity(i, !d.survey.omitAETH)
	if !sure || mark != 0 {
		s.traits |= when(!sure, unsure) | when(mark&analyze.MarkTrimmed != 0, trimmed) | when(mark&analyze.MarkCopy != 0, mirrorCopy)
	}
	if f.Has(decode.HasAETH | decode.ICRCChecked | decode.ICRCWrong | decode.Overlay) {
		s.describeRest(r, i)
	}
}

// describeRest adds what only some frames have.
func (s *sighting) describeRest(r *frameRun, i int) {
	f := &r.Frames[i]
	s.syndrome, _ = r.AETH(i)
	s.traits |= when(f.Has(decode.HasAETH), hasAETH)
	if f.Has(decode.ICRCWrong) {
		s.traits |= icrcWrong
	} else if f.Has(decode.ICRCChecked) {
		s.traits |= icrcRight
	}
	if !f.Has(decode.Overlay) {
		return
	}
	packet := r.packet(i)
	s.outerDSCP = packet.OuterTOS >> 2
	s.traits |= overlaid
	// RFC 6040 section 4.2: the tunnel's end copies an outer CE inwards, or drops the packet if it cannot.
	if packet.OuterTOS&ecnMask == decode.CE {
		if packet.ECN() == decode.NotECT {
			s.traits |= notECTUnderCE
		} else {
			s.tos |= decode.CE
		}
	}
}

const ecnMask = 3

// refill takes the next batch, and reports whether there was one.
func (st *stream) refill() (ok bool) {
	if st.batch != nil {
		st.empty <- st.batch
	}
	st.batch, ok = <-st.full
	st.rest = st.batch
	return ok
}
