package decode

// maxMirrors is the most sessions that are followed. Frames of further ones are
// decoded all the same, with the capture's timestamps.
const maxMirrors = 255

// Mirror describes one mirror session.
type Mirror struct {
	Kind    string `json:"kind"`    // such as "ERSPAN II"
	Source  string `json:"source"`  // the tunnel's source address; empty without a tunnel
	Session uint32 `json:"session"` // ERSPAN's session ID, or else the GRE key
	Frames  uint64 `json:"frames"`
	// Missing counts the holes in the GRE sequence numbers: copies that were lost
	// between the mirror and the file. It is nil if the session does not number them.
	Missing *uint64 `json:"missing"`
	// HardwareTime says that the mirror's timestamps replaced the capture's in [Packet.Time].
	HardwareTime bool `json:"hardware_time"`
	// Resolution is the unit of the mirror's timestamps in nanoseconds; 0 if it has none.
	Resolution int64 `json:"resolution_ns,omitempty"`
	// ClockFault says why the mirror's timestamps are not used, if it has any.
	ClockFault string `json:"clock_fault,omitempty"`
}

type mirrorKind uint8

const (
	mirrorERSPAN1 mirrorKind = iota
	mirrorERSPAN2
	mirrorERSPAN3
	mirrorGRE
	mirrorMellanox
	mirrorArista
)

func (k mirrorKind) String() string {
	return [...]string{"ERSPAN I", "ERSPAN II", "ERSPAN III", "GRE 0x6558", "GRE 0x8949", "Arista timestamp"}[k]
}

// mirrorKey tells sessions apart.
type mirrorKey struct {
	source, destination Addr
	session             uint32
	kind                mirrorKind
	engine              uint8 // ERSPAN III's hardware ID: each has its own counter and clock
}

// mirrorCopy is what a mirror's header says about one frame.
type mirrorCopy struct {
	mirrorKey
	stamp       stamp
	packet      int32 // its index in a block
	sequence    uint32
	hasSequence bool
}

type session struct {
	key      mirrorKey
	number   uint8 // as in [Packet.Mirror]
	frames   uint64
	sequence sequence
	clock    *clock // nil without timestamps; sessions of one switch share it
}

type mirrorTable struct {
	sessions []*session // in order of appearance
	byKey    map[mirrorKey]*session
	latest   *session
}

// add accounts for one copy, sets p.Mirror, and sets p.Time if its clock is usable.
func (t *mirrorTable) add(c *mirrorCopy, captured int64, p *Packet) {
	s := t.latest
	if s == nil || s.key != c.mirrorKey {
		if s = t.find(c, captured); s == nil {
			return
		}
		t.latest = s
	}
	s.frames++
	// The innermost tunnel saw the packet itself. A timestamp tag names no switch, and counts only without a tunnel.
	if p.Mirror == 0 || c.source != (Addr{}) {
		p.Mirror = s.number
	}
	if c.hasSequence {
		s.sequence.add(c.sequence)
	}
	if s.clock != nil {
		if time, ok := s.clock.read(c.stamp, captured); ok {
			p.Time = time
		}
	}
}

func (t *mirrorTable) find(c *mirrorCopy, captured int64) *session {
	if s := t.byKey[c.mirrorKey]; s != nil || len(t.sessions) == maxMirrors {
		return s
	}
	s := &session{key: c.mirrorKey, number: uint8(len(t.sessions) + 1)}
	if c.stamp.unit != unitNone {
		s.clock = t.clockFor(c, captured)
	}
	if t.byKey == nil {
		t.byKey = map[mirrorKey]*session{}
	}
	t.sessions, t.byKey[s.key] = append(t.sessions, s), s
	return s
}

// clockFor returns another session's clock if the new one's stamps come from it
// or from one synchronised with it, as their order is then exact across sessions.
func (t *mirrorTable) clockFor(c *mirrorCopy, captured int64) *clock {
	for _, other := range t.sessions {
		within := int64(sameClock)
		if other.key.source == c.source {
			within = trialTolerance
		}
		if other.clock != nil && other.clock.agrees(c.stamp, captured, within) {
			return other.clock
		}
	}
	return newClock(c.stamp, captured)
}

// Mirrors describes the mirror sessions seen so far, in order of appearance, up to 255.
func (d *Decoder) Mirrors() []Mirror {
	mirrors := make([]Mirror, 0, len(d.mirrors.sessions))
	for _, s := range d.mirrors.sessions {
		m := Mirror{Kind: s.key.kind.String(), Session: s.key.session, Frames: s.frames}
		if s.key.source != (Addr{}) {
			m.Source = s.key.source.IP().String()
		}
		if s.sequence.counts {
			m.Missing = new(s.sequence.missing)
		}
		if s.clock != nil {
			m.Resolution, m.ClockFault = s.clock.unit.resolution(), s.clock.verdict()
			m.HardwareTime = m.ClockFault == ""
		}
		mirrors = append(mirrors, m)
	}
	return mirrors
}

const (
	// lateWindow is how many places late a copy may come and still fill its hole.
	lateWindow = 1024
	// maxHole is the longest run of copies taken for lost; a greater jump is a
	// restart. It is a second of small frames at 10 Gb/s.
	maxHole = 1 << 24
)

// sequence counts the holes in a session's GRE sequence numbers.
type sequence struct {
	started, counts bool // counts is false while the number has never moved
	highest         uint32
	missing         uint64
	holes           [lateWindow / 64]uint64 // a bit for each recent number, modulo lateWindow
	stray           uint32                  // the previous number, if it fitted nowhere
	hasStray        bool
}

func (s *sequence) add(number uint32) {
	ahead := int32(number - s.highest)
	wasStray := s.hasStray
	s.hasStray = false
	switch {
	case !s.started:
		s.started, s.highest = true, number
	case ahead > 0 && ahead <= maxHole:
		for back := range uint32(min(ahead, lateWindow)) {
			s.mark(number-back, back > 0)
		}
		s.highest, s.counts = number, true
		s.missing += uint64(ahead - 1)
	case ahead <= 0 && ahead > -lateWindow:
		if s.mark(number, false) {
			s.missing--
		}
	case wasStray && number == s.stray+1: // the count has restarted
		s.highest = number
		clear(s.holes[:])
	default:
		s.stray, s.hasStray = number, true
	}
}

// mark records whether number is a hole, and reports whether it was one.
func (s *sequence) mark(number uint32, hole bool) bool {
	word, bit := &s.holes[number%lateWindow/64], uint64(1)<<(number%64)
	was := *word&bit != 0
	if *word &^= bit; hole {
		*word |= bit
	}
	return was
}
