package compare

import (
	"context"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// sighting is what the join needs of one packet at one point.
type sighting struct {
	time    int64 // on the shared clock
	key     uint64
	ordinal uint64
	frame   capture.FrameID
	half    int32 // an index into path.halves, or one of the values below
	leg     int32 // as in its stop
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

	// These come from its stop.
	leaves   // a leg starts there
	arrives  // a leg ends there
	mirrored // its half's mirror copies there are left out
	strange  // a neighbouring point never saw its half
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
	for i := 0; i < len(r.Frames); i++ {
		fresh, others := d.describe(batch[len(batch):cap(batch)], r, i)
		for _, at := range others {
			fresh[int(at)-i].describeRest(r, int(at))
		}
		d.place(fresh)
		if batch, i = batch[:len(batch)+len(fresh)], i+len(fresh); i == len(r.Frames) {
			break
		}
		if p := r.Whole(i); p != nil && p.Kind == decode.Pause && d.ordinal > 0 {
			batch = append(batch, sighting{time: d.now, half: pauseFrame, point: d.point})
		}
	}
	return batch
}

// describe begins a sighting in space for each compared frame in a row, from first.
// It also returns the indexes of the frames that have more to describe.
func (d *describer) describe(space []sighting, r *frameRun, first int) (fresh []sighting, others []uint16) {
	const rare = decode.HasAETH | decode.ICRCChecked | decode.ICRCWrong | decode.Overlay
	frames, n, listed := r.frames(), 0, uint(0)
	for i := first; i < len(frames) && r.compared(i); i, n = i+1, n+1 {
		f, s := &frames[i], &space[n]
		s.time, s.key, s.frame, s.psn, s.size, s.port = f.Time, r.keys[i], f.ID, f.PSN, f.Size, f.SrcPort
		s.ordinal = r.halves[i] // until it is placed
		s.traits, s.class, s.point = when(f.Has(decode.Tagged), tagged), opcodeClasses[f.Opcode], d.point
		s.tos, s.outerDSCP, s.syndrome = f.Marking.TOS(), 0, 0
		s.pcp, _ = f.Marking.PCP()
		if r.marks[i] != 0 || f.Has(rare) || f.Opcode.Operation() == bth.ReadRequest || s.class == datagram {
			r.others[listed%runLength] = uint16(i)
			listed++
		}
	}
	return space[:n], r.others[:listed]
}

// place gives fresh sightings their halves and stops, their ordinals and their times on the shared clock.
func (d *describer) place(fresh []sighting) {
	if len(fresh) == 0 {
		return
	}
	if len(d.survey.steps) > 0 {
		for i := range fresh {
			steady, sure := d.steps.steady(d.ordinal+uint64(i)+1, fresh[i].time)
			fresh[i].time, fresh[i].traits = steady, fresh[i].traits|when(!sure, unsure)
		}
	}
	clock, index, ordinal := d.survey.clock, d.path.index, d.ordinal
	for i := range fresh {
		s := &fresh[i]
		s.half = untracked
		if known := index.find(s.ordinal); known != nil {
			s.half = *known
			stop := d.path.stopOf(s)
			s.leg, s.traits = stop.leg, s.traits|stop.traits
		}
		ordinal++
		s.time, s.ordinal = clock.at(s.time), ordinal
	}
	d.ordinal, d.now = ordinal, fresh[len(fresh)-1].time
}

// describeRest adds what only some frames have.
func (s *sighting) describeRest(r *frameRun, i int) {
	f, mark := &r.Frames[i], r.marks[i]
	s.class = classOf(f)
	s.syndrome, _ = r.AETH(i)
	s.traits |= when(f.Opcode.Operation() == bth.ReadRequest, readRequest) |
		when(mark&analyze.MarkTrimmed != 0, trimmed) | when(mark&analyze.MarkCopy != 0, mirrorCopy)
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
