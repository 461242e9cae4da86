package sample

import (
	"time"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// messageGap is the time between a transfer's messages.
const messageGap = 100 * time.Microsecond

// Transfer returns one connection's WRITEs of four packets each, with their
// ACKs, as seen at one point. From each message in lose on, the network drops
// one packet before that point, and it is sent again.
func Transfer(messages int, lose ...int) scenario.Scenario {
	s := scenario.Scenario{
		Seed:   1,
		Flows:  []scenario.Flow{{Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 4096, Messages: messages, Gap: messageGap}}},
		Hops:   scenario.Path(2),
		Points: []scenario.Point{{Name: "tap"}},
	}
	for _, message := range lose {
		lane := &s.Hops[0].Forward
		lane.Faults = append(lane.Faults, scenario.Fault{
			Do: scenario.Drop, Kinds: scenario.Data, From: time.Duration(message)*messageGap - messageGap/2, Limit: 1,
		})
	}
	return s
}
