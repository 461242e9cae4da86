package watch

import (
	"iter"
	"slices"
	"time"
	"unsafe"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

const (
	// chunks is how many parts the ring has. The oldest is given up whole.
	chunks = 8
	// chunksAfter is how many may be begun after the event is noticed. Noticing
	// takes up to two more, which leaves half the ring for the time before.
	chunksAfter = 2
)

// Trigger keeps the latest frames in memory, until one of some findings appears.
type Trigger struct {
	ids       []string
	chunkSize int
	after     time.Duration

	ring []chunk // oldest first
	// looks counts the times to come that are worth judging: a notable frame
	// calls for two, since what it means may be settled by plain ones after it.
	looks int

	fired    *finding.Finding
	until    time.Time // when the frames after the event are enough
	begun    int       // chunks since it was noticed
	complete bool
}

// chunk holds frames back to back.
type chunk struct {
	frames  []storedFrame
	data    []byte
	dropped *uint64 // by the source, before the first of them
}

type storedFrame struct {
	time           int64
	id             capture.FrameID
	stored, length uint32
	iface          uint16
}

// NewTrigger returns a trigger on those finding IDs that holds about size bytes,
// and goes on for after once it has fired, if there is room.
func NewTrigger(ids []string, size int, after time.Duration) *Trigger {
	return &Trigger{ids: ids, chunkSize: size / chunks, after: after}
}

func (c *chunk) size() int { return len(c.data) + len(c.frames)*int(unsafe.Sizeof(storedFrame{})) }

// add keeps a frame, and reports whether to judge now, before the ring moves on.
func (t *Trigger) add(r *capture.Record, mark analyze.Mark, source capture.Source) (look bool) {
	if mark&analyze.MarkNotable != 0 {
		t.looks = 2
	}
	if len(t.ring) == 0 || t.ring[len(t.ring)-1].size() >= t.chunkSize {
		look = len(t.ring) > 0 && t.beginsChunk()
		t.grow(source.Inputs()[0].Dropped)
	}
	c := &t.ring[len(t.ring)-1]
	c.frames = append(c.frames, storedFrame{r.Time, r.ID, uint32(len(r.Data)), r.Length, r.Interface})
	c.data = append(c.data, r.Data...)
	return look
}

func (t *Trigger) beginsChunk() (look bool) {
	if t.fired != nil {
		t.begun++
	}
	return t.idle()
}

// grow begins a chunk, in the memory of the oldest if the ring is full.
func (t *Trigger) grow(dropped *uint64) {
	var next chunk
	if len(t.ring) == chunks {
		next = t.ring[0]
		t.ring = slices.Delete(t.ring, 0, 1)
	}
	t.ring = append(t.ring, chunk{next.frames[:0], next.data[:0], dropped})
}

// idle reports whether a pause in the frames is a moment to judge.
func (t *Trigger) idle() (look bool) {
	if t.fired != nil {
		return t.hasEnough()
	}
	look = t.looks > 0
	t.looks = max(t.looks-1, 0)
	return look
}

func (t *Trigger) hasEnough() bool { return t.begun > chunksAfter || !time.Now().Before(t.until) }

// consider fires on a finding, and arms again if later frames have explained it away.
func (t *Trigger) consider(findings []finding.Finding, final bool) {
	i := slices.IndexFunc(findings, func(f finding.Finding) bool { return slices.Contains(t.ids, f.ID) })
	if i < 0 {
		t.fired, t.complete = nil, false
		return
	}
	if t.fired == nil {
		t.until, t.begun = time.Now().Add(t.after), 0
	}
	t.fired, t.complete = new(findings[i]), final || t.hasEnough()
}

// Frames yields what the ring holds, oldest first. Those that prove the finding come with a comment.
func (t *Trigger) Frames() iter.Seq2[*capture.Record, string] {
	comments := map[uint64]string{}
	if t.fired != nil {
		for _, proof := range t.fired.Evidence.Frames {
			comments[proof.Number] = t.fired.ID + ": " + proof.Note
		}
	}
	return func(yield func(*capture.Record, string) bool) {
		var record capture.Record
		for _, c := range t.ring {
			data := c.data
			for _, f := range c.frames {
				record.Data, data = data[:f.stored], data[f.stored:]
				record.Time, record.ID, record.Length, record.Interface = f.time, f.id, f.length, f.iface
				if !yield(&record, comments[f.id.Number()]) {
					return
				}
			}
		}
	}
}

// DroppedBefore returns how many frames the source had lost before the oldest in the ring.
func (t *Trigger) DroppedBefore() uint64 {
	if len(t.ring) == 0 || t.ring[0].dropped == nil || t.ring[0].frames[0].id.Number() == 1 {
		return 0
	}
	return *t.ring[0].dropped
}
