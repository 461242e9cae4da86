package compare

import (
	"context"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/topology"
)

// sighting is what the join needs of one packet at one point.
type sighting struct {
	time    int64 // on the shared clock
	key     uint64
	ordinal uint64
	frame   capture.FrameID
	half    int32 // an index into fabric.halves, or one of the values below
	stop    int32 // into fabric.stops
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

	mirrored // its half's mirror copies there are left out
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

// stream reads the sightings of some of an input's points, in its own goroutine.
type stream struct {
	full, empty chan []sighting
	batch       []sighting // being joined
	at          int        // the next of batch
	err         error      // valid once full is closed
}

// maxSkew is how far the clocks of one file's points may differ for one reading to serve them all.
const maxSkew = int64(time.Millisecond)

// streamsOf returns the indexes of the points that each stream is to carry, and how far the file's order then strays from the shared clock.
func (p *fabric) streamsOf() (streams [][]int, skew int64) {
	for i, s := range p.points {
		joined := false
		for k := 0; k < len(streams) && !joined; k++ {
			other := p.points[streams[k][0]]
			apart := max(abs(s.clock.at(s.start)-other.clock.at(s.start)), abs(s.clock.at(s.end)-other.clock.at(s.end)))
			if joined = s.input == other.input && apart <= maxSkew && len(s.steps)+len(other.steps) == 0; joined {
				streams[k], skew = append(streams[k], i), max(skew, 2*apart+s.input.disorder)
			}
		}
		if !joined {
			streams = append(streams, []int{i})
		}
	}
	return streams, skew
}

func (p *fabric) startStream(ctx context.Context, points []int) *stream {
	st := &stream{full: make(chan []sighting, batches), empty: make(chan []sighting, batches)}
	in, size := p.points[points[0]].input, uint64(1)
	describers := make([]*describer, len(in.points))
	for _, i := range points {
		s := p.points[i]
		describers[slices.Index(in.points, s)] = &describer{stops: p.stops, survey: s, point: uint8(i), steps: stepper{steps: s.steps}}
		size += s.sightings
	}
	for range batches {
		st.empty <- make([]sighting, 0, min(batchSize, size))
	}
	go func() {
		defer close(st.full)
		batch, pointOf := <-st.empty, in.Layout.Sorter()
		st.err = in.replay(ctx, len(points), func(packets []decode.Packet) {
			for i := range packets {
				d := describers[pointOf(&packets[i])]
				if d == nil {
					continue
				}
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
	stops   []stop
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
	s, id := &batch[len(batch)-1], halfOf(p)
	s.describe(p, mark)
	s.key, s.ordinal, s.point, s.half = topology.Identity(id, p, !d.survey.input.omitAETH), d.ordinal, d.point, untracked
	steady, sure := d.steps.steady(d.ordinal, p.Time)
	d.now = d.survey.clock.at(steady)
	s.time, s.traits = d.now, s.traits|when(!sure, unsure)
	if at, known := d.survey.index.find(id); known {
		s.stop, s.half, s.traits = at, d.stops[at].half, s.traits|d.stops[at].traits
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
