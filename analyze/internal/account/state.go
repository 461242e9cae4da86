// Package account divides the life of a connection among the reasons why its sender did or did not send.
//
// An [Account] does its work once or twice a message. Between those moments only two running totals move:
// the bytes of its [Sender], and those of the [Link] that all connections between two hosts share.
// What spans host pairs is estimated afterwards, by [Host], from the windows that each Link kept.
package account

// State is what a sender is doing, or waiting for.
type State uint8

// The states.
const (
	Sending  State = iota // its own frames, or others that fill its link
	Recovery              // repairing a loss, or waiting out a timeout
	RNR                   // waiting out an RNR NAK
	Paused                // held by PFC or 802.3x
	Window                // waiting for an answer, with its most in flight
	Peer                  // waiting for READ data, credits or a grant
	Paced                 // leaving gaps inside a message
	Idle                  // nothing to send
	Unknown               // not to be seen from this capture
	States                // how many there are
)

// String returns the state's name in reports.
func (s State) String() string {
	return [States]string{"link", "recovery", "rnr", "pause", "window", "peer", "paced", "idle", "unknown"}[s]
}

// Spent holds the nanoseconds spent in each state.
type Spent [States]int64

// Total is the time in all states.
func (s *Spent) Total() (total int64) {
	for _, ns := range s {
		total += ns
	}
	return total
}

// Largest returns the state that took longest, and the first of several.
func (s *Spent) Largest() (largest State) {
	for state, ns := range s {
		if ns > s[largest] {
			largest = State(state)
		}
	}
	return largest
}

// move moves up to ns from one state to another, and returns how much that was.
func (s *Spent) move(from, to State, ns int64) int64 {
	ns = max(min(ns, s[from]), 0)
	s[from] -= ns
	s[to] += ns
	return ns
}

// Share counts as sending the time in which frames for other hosts filled the sender's link.
// resent is the share of its data that was sent before, whose time has gone to recovery already.
func (s *Spent) Share(c Crowding, resent float64) {
	gain := int64(c.Full*float64(min(s.Total(), c.Life))*(1-resent) - c.SentWhileFull*float64(s[Sending]))
	for _, state := range [...]State{Paced, Window, Peer, Idle} {
		gain -= s.move(state, Sending, gain)
	}
	if c.Interleaved >= Full*float64(s[Paced]) { // bursts too short to fill a window
		s.move(Paced, Sending, s[Paced])
	}
}
