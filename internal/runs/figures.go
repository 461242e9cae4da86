package runs

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// A flow is busy if it carries a hundredth of what the busiest does. The rest are grants, commands and keep-alives.
const busyShare = 0.01

// fewestCommands make a median.
const fewestCommands = 10

// Figures describe one direction between two hosts, in one run.
type Figures struct {
	// Goodput is the payload less resends, from its first data packet to its last, in bits per second.
	Goodput stats.Maybe[float64] `json:"goodput_bps"`
	// ACK is the typical time to an answer.
	ACK stats.Maybe[int64] `json:"ack_ns"`
	// Command is the median latency of the storage server at either end, over all its clients.
	Command stats.Maybe[int64] `json:"command_ns"`
	// Time is the share of its connections' time in each state, weighted by their data. It is null if unknown.
	Time map[analyze.State]float64 `json:"time_share"`
	// Markings are the DSCP, priority and ECN capability of most of its data.
	Markings string `json:"markings"`
	// MTU is the largest path MTU of its connections.
	MTU stats.Maybe[int] `json:"path_mtu"`
	// Frames counts its data frames.
	Frames uint64 `json:"data_frames"`
	// Losses counts the losses and timeouts that befell them.
	Losses uint64 `json:"losses"`
	// CE counts those that were marked.
	CE uint64 `json:"ce"`
	// CNPs counts the CNPs that came back.
	CNPs uint64 `json:"cnps"`
	// Paused is the share of the time for which it was paused.
	Paused stats.Maybe[float64] `json:"paused_share"`

	busy bool
}

func figuresOf(r *analyze.Result, paced bool) map[analyze.Route]*Figures {
	var most uint64
	for i := range r.Flows {
		most = max(most, r.Flows[i].Payload)
	}
	commands := map[netip.Addr]stats.Maybe[int64]{}
	for _, s := range r.Services {
		if s.Latency != nil && s.Latency.Count >= fewestCommands && !commands[s.Server].Known {
			commands[s.Server] = stats.Some(s.Latency.P50)
		}
	}
	all, connections := map[analyze.Route]*Figures{}, map[analyze.Route][]*analyze.Connection{}
	for i := range r.Connections {
		c := &r.Connections[i]
		if connections[c.Route] = append(connections[c.Route], c); !paced { // its row may point either way
			connections[c.Reverse()] = append(connections[c.Reverse()], c)
		}
	}
	for i := range r.Flows {
		flow := &r.Flows[i]
		if flow.Payload == 0 {
			continue
		}
		f, active := &Figures{CE: flow.CE, busy: float64(flow.Payload) >= busyShare*float64(most)}, r.Capture.Duration
		f.addFlow(flow)
		f.Command = cmp.Or(commands[flow.Src], commands[flow.Dst])
		f.addConnections(connections[flow.Route])
		if paced && flow.Pace != nil {
			active, f.ACK = flow.Pace.Active, flow.Pace.ACK
		}
		f.Goodput = stats.BitRate(flow.Payload-min(flow.ResentBytes, flow.Payload), active)
		all[flow.Route] = f
	}
	return all
}

func (f *Figures) addFlow(flow *analyze.Flow) {
	frames := map[string]uint64{}
	for _, c := range flow.Classes {
		if c.Role != analyze.RoleData {
			continue
		}
		name := fmt.Sprint("DSCP ", c.DSCP)
		if c.PCP.Known {
			name += fmt.Sprint(" PCP ", c.PCP.Value)
		}
		if c.ECN == decode.NotECT {
			name += " Not-ECT"
		} else {
			name += " ECT"
		}
		if f.Frames, frames[name] = f.Frames+c.Frames, frames[name]+c.Frames; frames[name] > frames[f.Markings] {
			f.Markings = name
		}
	}
	for _, kind := range []analyze.EventKind{analyze.Loss, analyze.Timeout} {
		if tally := flow.Incidents[kind]; tally != nil {
			f.Losses += tally.Count
		}
	}
	if flow.Loop != nil {
		f.CNPs = flow.Loop.CNPs
	}
}

func (f *Figures) addConnections(connections []*analyze.Connection) {
	var answers stats.Spread
	var weight float64
	shares := map[analyze.State]float64{}
	for _, c := range connections {
		if answers.Merge(c.ACKLatency); c.PathMTU.Value > f.MTU.Value {
			f.MTU = c.PathMTU
		}
		if c.Time == nil || c.Time.Duration <= 0 {
			continue
		}
		weight += float64(c.Payload)
		for _, state := range analyze.States() {
			shares[state] += float64(c.Payload) * float64(c.Time.Of(state)) / float64(c.Time.Duration)
		}
	}
	if f.ACK = (stats.Maybe[int64]{Value: answers.Mean(), Known: answers.Count > 0}); weight == 0 {
		return
	}
	for state := range shares {
		shares[state] /= weight
	}
	f.Time, f.Paused = shares, stats.Some(shares[analyze.StatePause])
}
