package compare

import (
	"context"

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
	at          int        // the next of batch
	err         error      // valid once full is closed
}

func (p *path) startStream(ctx context.Context, point int) *stream {
	st := &stream{full: make(chan []sighting, batches), empty: make(chan []sighting, batches)}
	s := p.points[point]
	for range batches {
		st.empty <- make([]sighting, 0, min(batchSize, s.sightings+1))
	}
	go func() {
		defer close(st.full)
		d := describer{path: p, survey: s, point: uint8(point), steps: stepper{steps: s.steps}}
		batch := <-st.empty
		st.err = s.input.replay(ctx, func(packets []decode.Packet) {
			for i := range packets {
				if batch = d.append(batch, &packets[i]); len(batch) == cap(batch) {
					st.full <- batch
					batch = (<-st.empty)[:0]
				}
			}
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
	frames  uint64 // RoCE frames so far
	ordinal uint64 // the selected ones among them
	now     int64
}

// append adds the frame's sighting, if it has one, to a batch that has room for it.
func (d *describer) append(batch []sighting, p *decode.Packet) []sighting {
	if p.Kind != decode.RoCE {
		if p.Kind == decode.Pause && d.ordinal > 0 {
			return append(batch, sighting{time: d.now, half: pauseFrame, point: d.point})
		}
		return batch
	}
	mark := d.survey.marks.at(d.frames)
	if d.frames++; mark == unselected {
		return batch
	}
	d.ordinal++
	batch = batch[:len(batch)+1]
	s, id := &batch[len(batch)-1], halfID(&p.Src, &p.Dst, p.DestQP)
	s.describe(p, mark)
	s.key, s.ordinal, s.point, s.half = identity(id, p, !d.survey.input.omitAETH), d.ordinal, d.point, untracked
	time, sure := d.steps.steady(d.ordinal, p.Time)
	d.now = d.survey.clock.at(time)
	s.time, s.traits = d.now, s.traits|when(!sure, unsure)
	if half, known := d.path.index.find(id); known {
		s.half = half
		stop := d.path.stopOf(s)
		s.leg, s.traits = stop.leg, s.traits|stop.traits
	}
	return batch
}

// describe sets what the frame alone says.
func (s *sighting) describe(p *decode.Packet, mark mark) {
	s.frame, s.psn, s.size, s.port, s.class = p.Frame, p.PSN, p.Size, p.SrcPort, classOf(p)
	s.tos, s.outerDSCP, s.pcp, s.syndrome = p.TOS, 0, p.PCP, p.Syndrome
	s.traits = when(p.Has(decode.Tagged), tagged) | when(p.Has(decode.HasAETH), hasAETH) |
		when(p.Opcode.Operation() == bth.ReadRequest, readRequest)
	if mark == plain && !p.Has(decode.ICRCChecked|decode.Overlay) {
		return
	}
	s.traits |= when(mark == cutShort, trimmed) | when(mark == copied, mirrorCopy) |
		when(p.Has(decode.ICRCWrong), icrcWrong) | when(p.Has(decode.ICRCChecked) && !p.Has(decode.ICRCWrong), icrcRight)
	if !p.Has(decode.Overlay) {
		return
	}
	s.outerDSCP = p.OuterTOS >> 2
	s.traits |= overlaid
	// RFC 6040 section 4.2: the tunnel's end copies an outer CE inwards, or drops the packet if it cannot.
	if p.OuterTOS&ecnMask == decode.CE {
		if p.ECN() == decode.NotECT {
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
	st.at = 0
	return ok
}
