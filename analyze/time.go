package analyze

import (
	"github.com/roce-pcap/roce-pcap/decode"
)

// This file is where packets enter the trackers of time.

// timeState is an analyzer's share of the account of time.
type timeState struct{}

// halfTime is a half's share of it.
type halfTime struct{}

// flowTime is a flow's share of it.
type flowTime struct{}

// passMiddle takes an in-order MIDDLE packet, unless it has more to tell and must go to timePacket. It is inlined.
func (h *half) passMiddle(at int64, size uint16) bool { return true }

// timePacket takes any RoCE packet but a mirror copy, once its sequence has been followed.
func (a *Analyzer) timePacket(h *half, p *decode.Packet, mark Mark) {}

// timePause takes a pause frame that is no mirror copy.
func (a *Analyzer) timePause(p *decode.Packet) {}
