package analyze

import (
	"net/netip"

	"github.com/roce-pcap/roce-pcap/analyze/internal/account"
	"github.com/roce-pcap/roce-pcap/analyze/internal/collective"
	"github.com/roce-pcap/roce-pcap/analyze/internal/storage"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// Timing holds what the account of time finds across host pairs.
type Timing struct {
	// Receivers has a row for each of up to 64 hosts that data was sent to, the highest peak first.
	Receivers []Receiver `json:"receivers"`
	// Services has a row for each of up to 256 storage servers and protocols, the slowest first.
	Services []Service `json:"services"`
	// Collective is null unless NCCL's grants were seen.
	Collective *Collective `json:"collective,omitempty"`
}

// State names what a sender is doing, or waiting for.
type State string

// The states.
const (
	StateLink     State = "link"     // sending, or its host's other frames fill its link
	StateRecovery State = "recovery" // repairing a loss, or waiting out a timeout
	StateRNR      State = "rnr"      // waiting out an RNR NAK
	StatePause    State = "pause"    // held by PFC or 802.3x
	StateWindow   State = "window"   // has its most in flight, and goes on as soon as an answer comes
	StatePeer     State = "peer"     // waiting for READ data, credits or a grant
	StatePaced    State = "paced"    // leaving gaps inside a message
	StateIdle     State = "idle"     // nothing to send
	StateUnknown  State = "unknown"  // the capture missed frames, or lacks the answers
)

// States lists the states in the order in which reports show them.
func States() []State {
	return []State{StateLink, StateRecovery, StateRNR, StatePause, StateWindow, StatePeer, StatePaced, StateIdle, StateUnknown}
}

// Span is a stretch of one requester's time. For READs its Route runs against the data.
type Span struct {
	Route
	DestQP   uint32
	State    State
	From, To int64
}

// Caveat names something that limits the trust in an [Account].
type Caveat string

// The caveats.
const (
	// NoLinkSpeed says that link means frames that follow at once, at 8 Gb/s or more.
	NoLinkSpeed Caveat = "no-link-speed"
	// CoarseClock says that the timestamps are too coarse or too bunched for the gaps between frames.
	CoarseClock Caveat = "coarse-timestamps"
	// FarFromSender says that the data was routed or marked before this point, or was answered
	// from close by. A wait for an ACK may then look idle, and a bottleneck on the way paced.
	FarFromSender Caveat = "far-from-sender"
	// NoAnswers says that the capture lacks the connection's ACKs.
	NoAnswers Caveat = "no-answers"
)

// Account divides a connection's life among the states of the side that moves most data. For READs they are the requester's.
type Account struct {
	// Duration is the connection's, and the sum of the states.
	Duration int64 `json:"duration_ns"`
	// Link is the time spent sending, or in which the host's other frames filled its link.
	Link int64 `json:"link_ns"`
	// Recovery is the time spent repairing losses and waiting out timeouts.
	Recovery int64 `json:"recovery_ns"`
	// RNR is the time spent waiting out RNR NAKs.
	RNR int64 `json:"rnr_ns"`
	// Pause is the time held by PFC or 802.3x.
	Pause int64 `json:"pause_ns"`
	// Window is the time spent waiting for an answer with the most in flight.
	Window int64 `json:"window_ns"`
	// Peer is the time spent waiting for READ data, credits or a grant.
	Peer int64 `json:"peer_ns"`
	// Paced is the time in gaps inside messages.
	Paced int64 `json:"paced_ns"`
	// Idle is the time with nothing to send.
	Idle int64 `json:"idle_ns"`
	// Unknown is the time that the capture cannot show.
	Unknown int64 `json:"unknown_ns"`
	// Limit names the largest state.
	Limit State `json:"limit"`
	// Caveats lists what limits the trust in it: no-link-speed, coarse-timestamps, far-from-sender or no-answers.
	Caveats []Caveat `json:"caveats,omitempty"`
}

// Of returns the time in one state. a may be nil.
func (a *Account) Of(state State) int64 {
	if a != nil {
		for i, ns := range a.spent() {
			if account.State(i).String() == string(state) {
				return ns
			}
		}
	}
	return 0
}

func (a *Account) spent() account.Spent {
	return account.Spent{a.Link, a.Recovery, a.RNR, a.Pause, a.Window, a.Peer, a.Paced, a.Idle, a.Unknown}
}

func (a *Account) set(s account.Spent) {
	a.Link, a.Recovery, a.RNR, a.Pause = s[account.Sending], s[account.Recovery], s[account.RNR], s[account.Paused]
	a.Window, a.Peer, a.Paced, a.Idle, a.Unknown = s[account.Window], s[account.Peer], s[account.Paced], s[account.Idle], s[account.Unknown]
	if a.Duration, a.Limit = s.Total(), State(s.Largest().String()); a.Duration == 0 {
		a.Limit = StateUnknown
	}
}

// ConnectionTime says where a connection's time went.
type ConnectionTime struct {
	// Time is null if the connection carried no data.
	Time *Account `json:"time"`
	// MessageTime runs from a message's first packet to its answer, or to the end of a READ's data.
	// One message is timed at a time.
	MessageTime stats.Spread `json:"message_ns"`
	// InFlight is the most messages that were seen to be unanswered at once.
	InFlight stats.Maybe[uint32] `json:"messages_in_flight"`
	// Fetched says that the data moved by READs, so that the requester is Dst.
	Fetched bool `json:"fetched,omitempty"`
	// Granted says that the data moved on NCCL's grants.
	Granted bool `json:"granted,omitempty"`
	// TimesSlower is how many times slower than its like it is acknowledged, moves its messages or has its
	// commands completed. It is left out below 2.
	TimesSlower float64 `json:"times_slower,omitempty"`

	ack account.Typical
}

// Owns reports whether a span is part of the connection's account.
func (c *Connection) Owns(s Span) bool {
	if c.Fetched && c.SrcQP.Known {
		return s.Route == c.Reverse() && s.DestQP == c.SrcQP.Value
	}
	return s.Route == c.Route && s.DestQP == c.DstQP
}

// FlowTime says how fast a flow went.
type FlowTime struct {
	// Peak is its highest rate on the wire in any 100 us, in bits per second. It is null if the timestamps are coarser.
	Peak stats.Maybe[float64] `json:"peak_bps"`
	// PeakAt is when those 100 us began.
	PeakAt stats.Maybe[int64] `json:"peak_at_ns"`
	// Pace is left out if the flow carried no data.
	Pace *Pace `json:"pace,omitempty"`

	record   *account.Record
	edge     *collective.Edge
	commands *storage.Sums
	open     [capsule.Protocols]storage.Open
	granted  bool // its grants are known to have arrived
}

// Pace pools a flow's connections, to set it beside others. Typical means the geometric mean.
type Pace struct {
	// Active runs from its first data packet to its last.
	Active int64 `json:"active_ns"`
	// ACK is the typical time from a message's last packet to its answer, where nothing lost or paused lay between.
	ACK stats.Maybe[int64] `json:"ack_ns"`
	// ACKs counts the answers that were timed.
	ACKs uint64 `json:"acks"`
	// SlowestRequest is the frame that waited longest for its answer. It is given only with SlowACK.
	SlowestRequest FrameRef `json:"slowest_request,omitzero"`
	// SlowestAnswer is that answer.
	SlowestAnswer FrameRef `json:"slowest_answer,omitzero"`
	// Transfer is the typical rate inside messages, in bits per second. It is null without long enough messages.
	Transfer stats.Maybe[float64] `json:"transfer_bps"`
	// TransferAlone is that rate less the time that other flows of either host could have taken from it.
	TransferAlone stats.Maybe[float64] `json:"transfer_alone_bps"`
	// Held is the share of its connections' busy time that went on pause, repairs, RNR or the window.
	Held float64 `json:"held_share"`
	// Routers counts those that the data and the answers had passed, from their TTLs.
	Routers [2]int `json:"routers"`
	// SlowACK is set if ACK is at least twice that of its like.
	SlowACK *Standing `json:"slow_ack,omitempty"`
	// SlowTransfer is set if TransferAlone is at most half the rate of the other flows.
	SlowTransfer *Standing `json:"slow_transfer,omitempty"`
}

// Standing compares a flow with others like it.
type Standing struct {
	// Times is how many times slower it is than their median.
	Times float64 `json:"times"`
	// Median is theirs, in the unit of what is compared.
	Median float64 `json:"median"`
	// Others counts them.
	Others int `json:"others"`
	// Farthest says that its packets pass more routers than those of any that is faster.
	Farthest bool `json:"farthest,omitempty"`
}

// PauseTime says how long pauses held, without need of the link's speed.
type PauseTime struct {
	// Pairs counts the pauses that an XON ended.
	Pairs uint64 `json:"xoff_xon_pairs"`
	// Paired is their total length.
	Paired int64 `json:"paired_ns"`
	// LongestPair is the length of the longest.
	LongestPair int64 `json:"longest_pair_ns"`
}

// Receiver is what all senders together sent to one host.
type Receiver struct {
	// Host is the receiver.
	Host netip.Addr `json:"host"`
	// Peak is the heaviest 100 us that was kept. Of a long capture not all are, so there may have been a heavier.
	Peak Burst `json:"peak"`
	// Widest is, of the 100 us that filled the link or came near Peak, the one with most senders.
	Widest Burst `json:"widest"`
	// Full estimates for how long the host's link was full. It is null without the link's speed.
	Full stats.Maybe[int64] `json:"full_ns"`
}

// Burst is 100 us of the data for one host.
type Burst struct {
	// Start is when it began.
	Start int64 `json:"start_ns"`
	// Rate is on the wire, in bits per second.
	Rate float64 `json:"bps"`
	// SenderCount counts the hosts that had a real part in it.
	SenderCount int `json:"sender_count"`
	// Senders lists up to 32 of them, the heaviest first.
	Senders []netip.Addr `json:"senders"`
}

// Service is one storage server, as all its clients together saw it.
type Service struct {
	// Server is the host that completes the commands.
	Server netip.Addr `json:"server"`
	// Protocol is nvme-of or rpc.
	Protocol string `json:"protocol"`
	// Clients counts the hosts that sent it commands.
	Clients int `json:"clients"`
	Commands
	// Open counts the commands that it had not completed when the capture ended.
	Open int `json:"open"`
	// OpenFor is how long the oldest of them had waited.
	OpenFor int64 `json:"oldest_open_ns"`
	// OldestOpen is its frame.
	OldestOpen FrameRef `json:"oldest_open,omitzero"`
	// Kinds has a row for each kind of command.
	Kinds []CommandKind `json:"kinds"`
}

// CommandKind is a server's commands of one kind.
type CommandKind struct {
	// Kind is read, write, flush, admin or other.
	Kind string `json:"kind"`
	Commands
}

// Commands sums up completed commands.
type Commands struct {
	// Latency runs from a command passing this point to its completion passing it.
	Latency *stats.Distribution `json:"latency_ns"`
	// Transfer is the mean part of it in which the command's data moved.
	Transfer int64 `json:"mean_transfer_ns"`
	// ServerTime is the mean of the rest: the server's queue and media, and one round trip.
	ServerTime int64 `json:"mean_server_ns"`
	// Failed counts the completions that report an error.
	Failed uint64 `json:"failed"`
	// SlowestCommand is the frame of the command that took longest.
	SlowestCommand FrameRef `json:"slowest_command,omitzero"`
	// SlowestCompletion is that of its completion.
	SlowestCompletion FrameRef `json:"slowest_completion,omitzero"`
}
