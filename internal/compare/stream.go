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
	batchSize = 1024
	// batches is how many a point has: one being filled, one being joined, and some in between.
	batches = 4
)

// stream reads one point's sightings in its own goroutine.
type stream struct {
	full, empty chan []sighting
	batch       []sighting // being joined
	next        int
	err         error // valid once full is closed
}

func (p *path) startStream(ctx context.Context, point int) *stream {
	st := &stream{full: make(chan []sighting, batches), empty: make(chan []sighting, batches)}
	s := p.points[point]
	for range batches {
		st.empty <- make([]sighting, 0, min(batchSize, s.frames+1))
	}
	go func() {
		defer close(st.full)
		batch, steps := <-st.empty, stepper{steps: s.steps}
		var ordinal uint64
		var now int64
		st.err = s.replay(ctx, func(packet *decode.Packet, mark analyze.Mark) {
			switch {
			case compared(packet, mark):
				ordinal++
				steady, sure := steps.steady(ordinal, packet.Time)
				now, batch = s.clock.at(steady), batch[:len(batch)+1]
				seen := &batch[len(batch)-1]
				seen.time, seen.ordinal, seen.point = now, ordinal, uint8(point)
				p.describe(seen, packet, !s.omitAETH)
				seen.traits |= when(!sure, unsure) | when(mark&analyze.MarkTrimmed != 0, trimmed) |
					when(mark&analyze.MarkCopy != 0, mirrorCopy)
			case packet.Kind == decode.Pause && ordinal > 0:
				batch = append(batch, sighting{time: now, half: pauseFrame, point: uint8(point)})
			}
			if len(batch) == cap(batch) {
				st.full <- batch
				batch = (<-st.empty)[:0]
			}
		})
		if len(batch) > 0 {
			st.full <- batch
		}
	}()
	return st
}

// describe fills in the part of s that comes from the packet's headers.
func (p *path) describe(s *sighting, packet *decode.Packet, withAETH bool) {
	id := halfID(&packet.Src, &packet.Dst, packet.DestQP)
	half := int32(untracked)
	if known := p.index.find(id); known != nil {
		half = *known
	}
	s.key, s.half, s.frame, s.class = identity(id, packet, withAETH), half, packet.Frame, classOf(packet)
	s.psn, s.size, s.port, s.syndrome = packet.PSN, packet.Size, packet.SrcPort, packet.Syndrome
	s.tos, s.outerDSCP, s.pcp = packet.TOS, packet.OuterTOS>>2, packet.PCP
	s.traits = when(packet.Has(decode.Tagged), tagged) | when(packet.Has(decode.HasAETH), hasAETH) |
		when(packet.Opcode.Operation() == bth.ReadRequest, readRequest)
	if packet.Has(decode.ICRCWrong) {
		s.traits |= icrcWrong
	} else if packet.Has(decode.ICRCChecked) {
		s.traits |= icrcRight
	}
	if !packet.Has(decode.Overlay) {
		return
	}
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

// head returns the next sighting, or nil at the end.
func (st *stream) head() *sighting {
	if st.next == len(st.batch) && !st.refill() {
		return nil
	}
	return &st.batch[st.next]
}

func (st *stream) refill() (ok bool) {
	if st.batch != nil {
		st.empty <- st.batch
	}
	st.batch, ok = <-st.full
	st.next = 0
	return ok
}
