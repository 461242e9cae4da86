package scenario

// event is something to do at a time. Events at one time run in the order they were set.
type event struct {
	at    int64
	order uint64
	do    func()
}

func (e event) before(other event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// clock runs events in time order. Its heap is written out because
// container/heap would allocate for every event.
type clock struct {
	now     int64 // nanoseconds since the run began
	set     uint64
	events  []event
	stopped bool
}

func (c *clock) at(when int64, do func()) {
	c.set++
	e := event{max(when, c.now), c.set, do}
	c.events = append(c.events, e)
	i := len(c.events) - 1
	for ; i > 0 && e.before(c.events[(i-1)/2]); i = (i - 1) / 2 {
		c.events[i] = c.events[(i-1)/2]
	}
	c.events[i] = e
}

// run does the events until none is left, or one stops the clock.
func (c *clock) run() {
	for len(c.events) > 0 && !c.stopped {
		e := c.pop()
		c.now = e.at
		e.do()
	}
}

func (c *clock) pop() event {
	next, n := c.events[0], len(c.events)-1
	last, i := c.events[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && c.events[child+1].before(c.events[child]) {
			child++
		}
		if !c.events[child].before(last) {
			break
		}
		c.events[i] = c.events[child]
	}
	c.events[i] = last
	c.events = c.events[:n]
	return next
}

// fifo is a queue that reuses its memory.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int    { return len(q.items) - q.head }
func (q *fifo[T]) at(i int) *T { return &q.items[q.head+i] }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		q.items, q.head = q.items[:copy(q.items, q.items[q.head:])], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	q.head++
	return q.items[q.head-1]
}

// wireTime returns the nanoseconds that bytes take at a rate.
func wireTime(bytes int, rate float64) int64 { return int64(float64(bytes)*8e9/rate + 0.5) }
