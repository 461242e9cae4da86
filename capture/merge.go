package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxOverlap is the most files that may cover the same moment, since each then
// holds a descriptor and a buffer. It allows a file for each queue of a large card.
const maxOverlap = 256

// merge yields the frames of several files in time order, but for a rotation across which the clock was set back. A file is open only
// while the merge is between its first frame and its last.
type merge struct {
	files   []*file // as named
	waiting []part  // closed until their time comes, earliest first
	stale   []part  // open, and their record is used up
	ready   []part  // open, with a record to give: a heap, earliest first
	given   bool    // ready[0]'s record has been returned

	// predecessors has the file that each may continue, until that has been looked into.
	predecessors map[*file]*file
	successors   map[*file]part // each waits for its file to end
	unfinished   map[*file]bool
}

// part is a file with the times that place it in a merge.
type part struct {
	*file
	time  int64 // of its next frame
	first int64 // of its first frame
}

// compare breaks ties in favour of the file that began earlier, which keeps
// the order of frames where a rotation falls within one tick of the clock.
func (p part) compare(q part) int {
	switch {
	case p.time != q.time:
		return cmp.Compare(p.time, q.time)
	case p.first != q.first:
		return cmp.Compare(p.first, q.first)
	}
	return cmp.Compare(p.origin.index, q.origin.index)
}

// newMerge reads the start of every file, to refuse a wrong one early and to learn their order.
func newMerge(files []*file) (Source, error) {
	m := &merge{files: files, predecessors: findPredecessors(files), successors: map[*file]part{}, unfinished: map[*file]bool{}}
	headless := 0
	for _, f := range files {
		err := m.survey(f)
		// A capture that is stopped just after it rotates leaves such a file behind.
		if errors.Is(err, errEmpty) || errors.Is(err, errNoHeader) {
			if headless++; headless < len(files) {
				f.input.Damage, err = &Damage{Frame: 1, Cause: err.Error(), CutShort: true}, nil
			}
		}
		if err != nil {
			_ = m.Close()
			return nil, f.named(err)
		}
	}
	slices.SortFunc(m.waiting, part.compare)
	return m, nil
}

func (m *merge) survey(f *file) error {
	if !f.origin.regular {
		err := f.start()
		if err == nil {
			m.stale = append(m.stale, part{file: f})
		}
		return err
	}
	f.glance = true
	defer func() { f.glance = false }()
	if err := f.start(); err != nil {
		return err
	}
	record, err := f.Next()
	switch {
	case errors.Is(err, io.EOF):
		f.report()
		return nil
	case err != nil:
		return err
	}
	m.waiting = append(m.waiting, part{file: f, time: record.Time, first: record.Time})
	f.input.Frames, m.unfinished[f] = 0, true
	return f.Close()
}

// Next implements [Source].
func (m *merge) Next() (*Record, error) {
	if m.given {
		if err := m.advance(); err != nil {
			return nil, err
		}
	}
	for len(m.stale) > 0 || len(m.waiting) > 0 && (len(m.ready) == 0 || m.waiting[0].time <= m.ready[0].time) {
		if err := m.admit(); err != nil {
			return nil, err
		}
	}
	if len(m.ready) == 0 {
		return nil, io.EOF
	}
	m.given = true
	return &m.ready[0].record, nil
}

// advance moves the earliest file on by a frame, and restores the heap.
func (m *merge) advance() error {
	heap := m.ready
	switch record, err := heap[0].Next(); {
	case err == nil:
		heap[0].time = record.Time
	case errors.Is(err, io.EOF):
		m.finish(heap[0].file)
		heap[0] = heap[len(heap)-1]
		heap = heap[:len(heap)-1]
	default:
		return err
	}
	for at, child := 0, 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].compare(heap[child]) < 0 {
			child++
		}
		if heap[at].compare(heap[child]) < 0 {
			break
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
	m.ready, m.given = heap, false
	return nil
}

// admit reads the first frame of a stale file, or else opens the next waiting one.
func (m *merge) admit() error {
	if len(m.stale) == 0 {
		return m.reopen()
	}
	next := m.stale[0]
	record, err := next.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	m.stale = m.stale[1:]
	if record != nil {
		next.time, next.first = record.Time, record.Time
		m.ready = append(m.ready, next)
		slices.SortFunc(m.ready, part.compare) // a sorted list is a heap
	} else {
		m.finish(next.file)
	}
	return nil
}

// finish lets a file's successor begin.
func (m *merge) finish(f *file) {
	delete(m.unfinished, f)
	if next, ok := m.successors[f]; ok {
		at, _ := slices.BinarySearchFunc(m.waiting, next, part.compare)
		m.waiting = slices.Insert(m.waiting, at, next)
	}
}

// holdBack makes the next waiting file wait for its predecessor, if it continues that one.
func (m *merge) holdBack() bool {
	next := m.waiting[0]
	before := m.predecessors[next.file]
	delete(m.predecessors, next.file)
	// A tie is the usual rotation within one tick, which needs no second reading.
	if !m.unfinished[before] || len(m.ready) > 0 && m.ready[0].file == before && m.ready[0].time == next.time && m.ready[0].first < next.first ||
		!before.endsAt(next.time) {
		return false
	}
	m.successors[before], m.waiting = next, m.waiting[1:]
	return true
}

func (m *merge) reopen() error {
	if m.holdBack() {
		return nil
	}
	next := m.waiting[0]
	if len(m.ready) >= maxOverlap {
		return next.named(fmt.Errorf("more than %d files cover the same moment; join some with mergecap", maxOverlap))
	}
	switch err := next.start(); {
	case err == nil:
		m.stale = append(m.stale, next)
	case isPause(err):
		return err
	default: // a running capture may have recycled it since the survey
		next.input.Damage = &Damage{Frame: 1, Cause: err.Error()}
		defer m.finish(next.file)
	}
	m.waiting = m.waiting[1:]
	return nil
}

// Inputs implements [Source].
func (m *merge) Inputs() []Input {
	inputs := make([]Input, 0, len(m.files))
	for _, f := range m.files {
		inputs = append(inputs, f.Inputs()...)
	}
	return inputs
}

// Close implements [Source].
func (m *merge) Close() error {
	var errs []error
	for _, f := range m.files {
		errs = append(errs, f.Close())
	}
	m.waiting, m.stale, m.ready, m.given = nil, nil, nil, false
	return errors.Join(errs...)
}
