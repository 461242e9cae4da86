package plots

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

// maxPauseLanes bounds a point's lanes of pause. Those that asked for most get one.
const maxPauseLanes = 64

// everyPriority stands for an 802.3x pause.
const everyPriority = pfc.Priorities

// pauser is a sender of pause and a priority.
type pauser struct {
	source   string
	priority int
}

// pausePort tells apart the ports of a switch that sends all its pauses from one MAC.
type pausePort struct {
	pauser
	link   uint16
	mirror uint8
}

// pauseLane is a band, and the pause that is running.
type pauseLane struct {
	Band
	pausePort
	running     bool
	from, until int64
	frame       Frame
}

type pauseLanes struct {
	speed uint64 // 0 if unknown
	cells int    // for each lane
	rank  map[pauser]int
	lanes map[pausePort]*pauseLane
}

func newPauseLanes(r *analyze.Result, cells int) *pauseLanes {
	rows := slices.Concat(r.GlobalPause, r.PFC)
	slices.SortStableFunc(rows, func(a, b analyze.Pause) int { return cmp.Compare(b.Quanta, a.Quanta) })
	rows = head(rows, maxPauseLanes)
	l := &pauseLanes{r.Capture.LinkSpeed.Value, cells / max(len(rows), 1), map[pauser]int{}, map[pausePort]*pauseLane{}}
	for rank, row := range slices.Backward(rows) {
		who := pauser{row.Source, everyPriority}
		if row.Priority.Known {
			who.priority = int(row.Priority.Value)
		}
		l.rank[who] = rank
	}
	return l
}

func (l *pauseLanes) add(p *decode.Packet, time int64, frame Frame) {
	pause := &p.Control.Pause
	port := pausePort{pauser{source: net.HardwareAddr(p.SrcMAC[:]).String()}, p.Interface, p.Mirror}
	for priority, quanta := range pause.Quanta {
		if port.priority = priority; pause.Opcode == pfc.GlobalPause {
			port.priority = everyPriority
		}
		if _, shown := l.rank[port.pauser]; !shown || pause.Enabled&(1<<priority) == 0 {
			continue
		}
		if l.lanes[port] == nil && len(l.lanes) < maxPauseLanes {
			l.lanes[port] = &pauseLane{Band: Band{States: []string{"pause"}, most: l.cells}, pausePort: port}
		}
		if lane := l.lanes[port]; lane != nil {
			l.signal(lane, quanta, time, frame)
		}
		if port.priority == everyPriority {
			return
		}
	}
}

// signal replaces the running timer. Without the link's speed, a pause has a length only if an XON ends it.
func (l *pauseLanes) signal(lane *pauseLane, quanta uint16, time int64, frame Frame) {
	if l.speed == 0 && quanta == 0 {
		lane.until = time
	}
	lane.end(min(time, lane.until))
	lane.running, lane.from, lane.until, lane.frame = quanta > 0, time, time, frame
	if l.speed > 0 {
		lane.until += int64(pfc.Duration(uint64(quanta), l.speed))
	}
}

func (lane *pauseLane) end(time int64) {
	if lane.running {
		lane.add(0, lane.from, max(time, lane.from), lane.frame)
	}
}

func (l *pauseLanes) bands() (bands []*Band) {
	var lanes []*pauseLane
	ports := map[pauser]int{}
	for _, lane := range l.lanes {
		if lane.end(lane.until); len(lane.Cells) > 0 {
			lanes = append(lanes, lane)
			ports[lane.pauser]++
		}
	}
	slices.SortFunc(lanes, func(a, b *pauseLane) int {
		return cmp.Or(l.rank[a.pauser]-l.rank[b.pauser], cmp.Compare(a.link, b.link), cmp.Compare(a.mirror, b.mirror))
	})
	for _, lane := range lanes {
		if lane.Label = fmt.Sprintf("%s, priority %d", lane.source, lane.priority); lane.priority == everyPriority {
			lane.Label = lane.source + ", all priorities"
		}
		if ports[lane.pauser] > 1 {
			lane.Label += fmt.Sprintf(" (interface %d, mirror %d)", lane.link, lane.mirror)
		}
		bands = append(bands, &lane.Band)
	}
	return bands
}
