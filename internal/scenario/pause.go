package scenario

import (
	"cmp"
	"math"

	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const losslessPriority = 3

// start sets off what a lane sends of its own accord.
func (l *lane) start() {
	if l.Pause.For > 0 {
		l.at(int64(l.Pause.From), l.timetable)
	}
	if l.DCBX != 0 && l.step > 0 {
		l.at(0, func() { l.pointAt(l.side, l.step-1).observeControl(l.lldpFrame(), nil) })
	}
}

func (l *lane) timetable() {
	l.pauseUntil(l.now + int64(l.Pause.For))
	if l.Pause.Repeats > 0 {
		l.Pause.Repeats--
		l.at(l.now+int64(l.Pause.Every), l.timetable)
	}
}

// pauseUntil begins a pause, or makes the running one longer.
func (l *lane) pauseUntil(end int64) {
	l.pauseEnd = max(l.pauseEnd, end)
	if !l.pausing {
		l.pausing = true
		l.refresh()
	}
}

// refresh does as switches do: it asks for the longest pause, asks again when
// half of that has gone, and ends with an XON.
func (l *lane) refresh() {
	if l.now >= l.pauseEnd {
		l.pausing = false
		l.sendPause(0)
		return
	}
	l.sendPause(math.MaxUint16)
	l.at(min(l.pauseEnd, l.now+int64(pfc.Duration(math.MaxUint16/2, l.Speed))), l.refresh)
}

func (l *lane) sendPause(quanta uint16) {
	priority := cmp.Or(l.Pause.Priority, losslessPriority)
	frame := pfc.Frame{Opcode: pfc.PriorityPause, Enabled: 1 << priority}
	if l.Pause.Global {
		frame = pfc.Frame{Opcode: pfc.GlobalPause, Enabled: math.MaxUint8}
	}
	for p := range frame.Quanta {
		frame.Quanta[p] = quanta * uint16(frame.Enabled>>p&1)
	}
	if l.step > 0 {
		point := l.pointAt(l.side, l.step-1)
		count := &point.truth.PFCFrames
		if l.Pause.Global {
			count = &point.truth.PauseFrames
		}
		point.observeControl(l.pauseFrame(frame), count)
	}
	// The hosts' link has one queue, and it is the lossless priority's.
	if !l.Pause.Ignored && frame.Enabled>>losslessPriority&1 != 0 {
		duration := int64(pfc.Duration(uint64(quanta), l.Speed))
		l.at(l.now+int64(l.lanes[l.side][0].hop.Delay), func() { l.links[l.side].pause(duration) })
	}
}
