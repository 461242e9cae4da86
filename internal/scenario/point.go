package scenario

import (
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Epoch is the true time at which every run begins, in nanoseconds since 1970: 14 January 2025, 02:00 UTC.
const Epoch int64 = 1_736_820_000e9

// point is a capture in progress.
type point struct {
	*world
	Point
	index  int
	branch int // the switch, in a fabric, that is recording
	faults []fault
	truth  *PointTruth
	emit   func(*capture.Record) // nil if nobody reads this point
	record capture.Record
}

// pointAt returns the step'th point that packets from a side pass.
func (w *world) pointAt(from side, step int) *point {
	if from == far {
		step = len(w.points) - 1 - step
	}
	return &w.points[step]
}

func (c *point) open() bool {
	return c.now >= int64(c.From) && (c.Until == 0 || c.now < int64(c.Until))
}

func (c *point) kept(length int) int {
	if c.Snap > 0 {
		return min(length, c.Snap)
	}
	return length
}

// observe records a passing packet, unless the capture misses it.
func (c *point) observe(p *packet) {
	if !c.open() {
		return
	}
	copies, faults := 1, c.faults
	if c.branch = c.branchOf(p, c.index); c.switches != nil {
		faults = c.switches[c.index][c.branch].misses
	}
	for i := range faults {
		switch f := &faults[i]; {
		case !c.strikes(f, p):
		case f.Do == Duplicate:
			copies++
		default:
			if p.space != nil {
				p.space.witnesses[c.index].missed(p, c.truth)
			}
			return
		}
	}
	length := p.length()
	c.enter(p, c.kept(length) == length && !p.trimmed)
	c.truth.MirrorDuplicates += uint64(copies - 1)
	var data []byte
	if c.emit != nil {
		data = c.encode(p, c.kept(length))
	}
	for range copies {
		c.write(data, length)
	}
}

// enter puts a recorded packet in the ledger.
func (c *point) enter(p *packet, whole bool) {
	t, seen := c.truth, &p.seen[p.step-1]
	*seen = sighting{frame: t.Frames + 1, at: c.now, tos: p.tos}
	if whole {
		seen.icrc = icrcRight + icrcState(one(p.corrupt))
	}
	t.RoCEFrames++
	t.ICRCErrors += one(seen.icrc == icrcWrong)
	t.CE += one(p.tos&ecnMask == ce)
	t.CNP += one(p.kind == CNPs)
	if p.isNAK() {
		t.NAKSequence += one(p.syndrome == bth.NAKSequence)
		t.NAKRNR += one(p.syndrome.IsRNR())
		t.NAKFatal += one(p.syndrome.IsFatal())
	}
	if p.space != nil {
		p.space.witnesses[c.index].recorded(p, c)
	}
}

// observeControl records a frame that is not RoCE, and adds it to count if there is one.
func (c *point) observeControl(frame []byte, count *uint64) {
	if !c.open() {
		return
	}
	if count != nil {
		*count++
	}
	c.branch = 0
	c.write(frame[:c.kept(len(frame))], len(frame))
}

func (c *point) write(data []byte, length int) {
	c.truth.Frames++
	if c.emit == nil {
		return
	}
	c.record = capture.Record{
		Data:      data,
		Time:      Epoch + c.now + int64(c.Offset) + int64(float64(c.now)*c.Drift/1e6),
		ID:        capture.NewFrameID(0, c.truth.Frames),
		Length:    uint32(length),
		Interface: uint16(c.branch),
		LinkType:  capture.LinkEthernet,
	}
	c.emit(&c.record)
}
