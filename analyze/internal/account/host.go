package account

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// Full is the share of a link's time from which it counts as full.
	Full = 0.85
	// leastSpeed, in bits per second, is the slowest that a link of unknown speed is taken to be.
	leastSpeed = 25e9
	// fewestSamples is how many windows of a flow must be among those that all the host's flows kept.
	fewestSamples = 8
)

// Host joins the records of the flows that leave one host, or of those that reach it.
// Up to 12.8 ms of traffic a flow it is exact, and beyond that it rests on the sampled windows.
type Host struct {
	records   []*Record
	windows   map[int64]hostWindow // by start
	level     int                  // at which every flow has sampled
	nsPerByte float64
	longest   int64
	filled    []int64 // the starts of the windows of that level that were full throughout, in order
}

type hostWindow struct {
	bytes, flows int64
	first, last  uint16
}

// Join makes h the host of some records, and uses its space again. speed is in
// bits per second, or 0 if unknown: the highest rate seen then stands in.
func (h *Host) Join(records []*Record, speed uint64) {
	const worthKeeping = 1 << 14 // a larger map would take longer to clear and walk than a small host takes to join
	if *h = (Host{records: records, windows: h.windows, filled: h.filled[:0]}); h.windows == nil || len(h.windows) > worthKeeping {
		h.windows = map[int64]hostWindow{}
	}
	clear(h.windows)
	fastest := leastSpeed
	for _, r := range records {
		h.level, h.longest = max(h.level, r.level), max(h.longest, r.longest)
		if r.Pace.Count > 0 {
			fastest = max(fastest, 8e9/r.Pace.Value())
		}
		r.each(func(start int64, w window) {
			sum, seen := h.windows[start]
			if !seen {
				sum.first = w.first
			}
			sum = hostWindow{sum.bytes + int64(w.bytes), sum.flows + 1, min(sum.first, w.first), max(sum.last, w.last)}
			h.windows[start], fastest = sum, max(fastest, Rate(sum.bytes))
		})
	}
	h.nsPerByte = 8e9 / cmp.Or(float64(speed), fastest)
	for start, w := range h.windows {
		if h.isFilled(w) && isSampled(uint32(start/WindowWidth), h.level) {
			h.filled = append(h.filled, start)
		}
	}
	slices.Sort(h.filled)
}

// each visits every window that the record holds, once.
func (r *Record) each(visit func(start int64, w window)) {
	for _, w := range r.sample {
		visit(r.start(w), w)
	}
	for _, w := range r.heaviest {
		if !isSampled(w.index, r.level) {
			visit(r.start(w), w)
		}
	}
}

func (h *Host) wire(bytes int64) float64 { return float64(bytes) * h.nsPerByte }

// span is the time from a window's first frame to the end of its last.
func (h *Host) span(w hostWindow) float64 {
	return min(float64(w.last-w.first)*tick+h.wire(h.longest), float64(WindowWidth))
}

func (h *Host) isFilled(w hostWindow) bool { return h.wire(w.bytes) >= Full*float64(WindowWidth) }

// Filled estimates for how long the host's link was full.
func (h *Host) Filled() int64 { return int64(len(h.filled)) << h.level * WindowWidth }

// Crowding says how a host's other flows bore on one of them.
type Crowding struct {
	// Life runs from the flow's first frame to its last.
	Life int64
	// Full is the share of that in which they filled the link, with it or without.
	Full float64
	// SentWhileFull is the share of the flow's bytes that went in that time.
	SentWhileFull float64
	// Interleaved is how much of its time inside messages their frames could fill at other times, in nanoseconds.
	Interleaved float64
	// Explained is the share of the flow's time inside messages that their frames could account for.
	Explained float64
}

// Crowding returns that of one of the host's records.
func (h *Host) Crowding(r *Record) Crowding {
	if len(h.records) < 2 || len(r.sample) == 0 {
		return Crowding{}
	}
	common := slices.DeleteFunc(append(make([]window, 0, sampledWindows), r.sample...), func(w window) bool { return !isSampled(w.index, h.level) })
	from, _ := slices.BinarySearch(h.filled, r.First)
	to, _ := slices.BinarySearch(h.filled, r.Last-WindowWidth+1)
	absent := max(to-from, 0) // filled windows within its life, in which it sent nothing
	for _, w := range common {
		if start := r.start(w); start >= r.First && start <= r.Last-WindowWidth && h.isFilled(h.windows[start]) {
			absent--
		}
	}
	if len(common) < fewestSamples {
		common = r.sample
	}
	var full, bytes, bytesWhileFull, inside, explained, interleaved float64
	for _, w := range common {
		sum := h.windows[r.start(w)]
		// A gap longer than the window began before it, where the others are taken to have sent as much.
		others := h.wire(sum.bytes-int64(w.bytes)) * max(float64(w.inside)/float64(WindowWidth), 1)
		gap := max(float64(w.inside)-h.wire(int64(w.bytes)), 0)
		if span := h.span(sum); sum.flows > 1 && h.wire(sum.bytes) >= Full*span {
			full, bytesWhileFull = full+min(span, h.wire(sum.bytes)), bytesWhileFull+float64(w.bytes)
		} else {
			interleaved += min(others, float64(w.inside))
		}
		bytes, inside, explained = bytes+float64(w.bytes), inside+float64(w.inside), explained+min(others, gap)
	}
	scale := float64(r.Active) / float64(len(common))
	full = full*scale + float64(int64(max(absent, 0))<<h.level*WindowWidth)
	life := max(r.Last-r.First, 1)
	return Crowding{life, min(full/float64(life), 1), bytesWhileFull / bytes, interleaved * scale, explained / max(inside, 1)}
}

// Burst is one window of a host.
type Burst struct {
	Start, Bytes int64
	// Records indexes those that had a real part in it, the largest part first.
	Records []int
}

// Peaks returns the host's heaviest window, and of those nearly as heavy the one with most flows.
func (h *Host) Peaks() (heaviest, widest Burst) {
	starts := slices.AppendSeq(make([]int64, 0, len(h.windows)), maps.Keys(h.windows))
	slices.Sort(starts)
	if len(starts) == 0 {
		return Burst{}, Burst{}
	}
	top := slices.MaxFunc(starts, func(x, y int64) int { return cmp.Compare(h.windows[x].bytes, h.windows[y].bytes) })
	wide := top
	for _, start := range starts {
		w := h.windows[start]
		if (h.isFilled(w) || float64(w.bytes) >= Full*float64(h.windows[top].bytes)) && w.flows > h.windows[wide].flows {
			wide = start
		}
	}
	return h.burst(top), h.burst(wide)
}

func (h *Host) burst(at int64) Burst {
	sum := h.windows[at]
	b, parts := Burst{Start: at, Bytes: sum.bytes}, map[int]int64{}
	for i, r := range h.records {
		r.each(func(start int64, w window) {
			if start == at && int64(w.bytes)*sum.flows*8 >= sum.bytes { // an eighth of an even share
				parts[i] += int64(w.bytes)
			}
		})
	}
	b.Records = slices.SortedFunc(maps.Keys(parts), func(x, y int) int { return cmp.Or(cmp.Compare(parts[y], parts[x]), x-y) })
	return b
}
