package account

import "math"

// drawUp brings the account up to now. It spends what frames and pauses took, and returns the time that is left.
func (a *Account) drawUp(now int64) (left int64) {
	span := now - a.at
	if span <= 0 {
		return 0
	}
	own, all, paused := a.take()
	own, all = own+int64(a.owedOwn), all+int64(a.owedAll)
	sending := min(own, span)
	paused = min(paused, span-sending)
	a.owedOwn, a.owedAll = int32(min(own-sending, maxOwed)), int32(min(max(all-span+paused, 0), maxOwed))
	if float64(all) >= Full*float64(span-paused) {
		sending = span - paused
	}
	a.spend(Sending, sending)
	a.spend(Paused, paused)
	a.disturbed = 2*paused > span
	return span - sending - paused
}

// take returns the wire time of the account's own frames and of all on its link, and the time paused, since it was last asked.
func (a *Account) take() (own, all, paused int64) {
	a.sent, a.fetched = a.Moved()
	own, all = a.requests.take(a.setting.NsPerByte)
	if a.data.link != nil {
		if dataOwn, dataAll := a.data.take(a.setting.NsPerByte); a.reading {
			own, all = max(own, dataOwn), max(all, dataAll)
		}
	}
	paused, a.held = a.held, 0
	return own, all, paused
}

func (e *end) take(nsPerByte float64) (own, all int64) {
	load := e.link.load(nsPerByte)
	own, all = int64(e.sender.fresh), load-e.all
	e.sender.fresh, e.all = 0, load
	if nsPerByte == 0 {
		return min(own, all), all
	}
	return int64(float64(own)*nsPerByte + 0.5), int64(float64(all)*nsPerByte + 0.5)
}

// charge spends all the time up to now on one state.
func (a *Account) charge(now int64, state State) {
	a.take()
	a.owedOwn, a.owedAll, a.readWait, a.disturbed = 0, 0, 0, true
	a.spend(state, now-a.at)
}

// slot returns where the time in a state is kept.
func (a *Account) slot(state State) *int64 {
	switch state {
	case Sending:
		return &a.spent[0]
	case Recovery:
		return &a.rarely().recovery
	case RNR:
		return &a.rarely().rnr
	case Unknown:
		return &a.rarely().unknown
	}
	return &a.spent[1+state-Paused]
}

func (a *Account) spend(state State, ns int64) {
	if ns <= 0 {
		return
	}
	*a.slot(state) += ns
	a.at += ns
	if a.setting.Observer != nil {
		a.setting.Observer(state, a.at-ns, a.at)
	}
}

// waiting is the state of a requester that neither sends nor is held, until more is known.
func (a *Account) waiting() State {
	switch {
	case a.reading:
		return Peer
	case a.midMessage:
		return Paced
	}
	return Idle
}

// spendGap spends what is left: as much as the latest gap on one state, and the time before it as usual.
func (a *Account) spendGap(left, gap int64, state State) {
	gap = max(min(gap, left), 0)
	a.spend(a.waiting(), left-gap)
	a.spend(state, gap)
}

// reaction is how long the requester took to go on after the latest answer, less the time for which it was paused.
func (a *Account) reaction(now int64) int64 {
	return now - a.answeredAt - int64(a.heldSinceAnswer)
}

// insideMessage spends what is left before a frame that carries a message on.
// The gap before it is the window's if an answer came late in it, and ended it.
func (a *Account) insideMessage(left, silent, paused, now int64) {
	gap, reaction := now-silent-paused, a.reaction(now)
	if wait := min(gap-reaction, a.answeredAt-silent); wait >= 2*promptly && reaction <= max(wait/10, promptly) {
		a.countStall(true)
		a.requests.link.kept.HeldInside += min(left, gap)
		a.spendGap(left, gap, Window)
		return
	}
	a.spend(a.waiting(), left)
}

// betweenMessages spends what is left before a message's first frame.
func (a *Account) betweenMessages(left, silent int64, f *Frame) {
	readWait := a.readWait
	a.readWait = 0
	if a.rare != nil && a.rare.grantedAt > silent {
		ungranted := min(a.rare.grantedAt-silent, left)
		a.spend(Peer, ungranted)
		a.spend(Idle, left-ungranted)
		return
	}
	if a.answeredAt <= silent || left+readWait == 0 {
		a.spend(a.waiting(), left)
		return
	}
	wait, reaction := a.answeredAt-silent, a.reaction(f.Time)
	// Where answers come thick and fast, any message follows one. The same amount must then be in flight each time.
	atCeiling := wait >= 4*reaction || f.Read || 8*a.inFlight >= 7*a.ceiling && 7*a.inFlight <= 8*a.ceiling
	prompt := atCeiling && reaction <= max(wait/10, int64(a.roundTrip)/10, promptly)
	a.countStall(prompt)
	if a.ceiling = a.inFlight; !prompt {
		a.spend(a.waiting(), left)
		return
	}
	*a.slot(Peer) -= readWait
	*a.slot(Window) += readWait
	a.spend(Window, left)
}

// countStall keeps the share of the stalls that ended promptly, with more weight on the latest.
func (a *Account) countStall(prompt bool) {
	if a.stalls == math.MaxUint16 {
		a.stalls, a.promptStalls = a.stalls/2, a.promptStalls/2
	}
	if a.stalls++; prompt {
		a.promptStalls++
	}
}

// SoFar returns the time spent up to the latest entry.
func (a *Account) SoFar() (s Spent) {
	s[Sending] = a.spent[0]
	copy(s[Paused:], a.spent[1:])
	if r := a.rare; r != nil {
		s[Recovery], s[RNR], s[Unknown] = r.recovery, r.rnr, r.unknown
	}
	return s
}

// Close returns the account over a life that starts no later than its first frame, and leaves it as it was.
// The states sum to the duration.
func (a *Account) Close(start, duration int64) Spent {
	s := a.SoFar()
	if 3*int(a.promptStalls) < int(a.stalls) { // an application that sends at its own pace meets an answer now and then
		s.move(Window, Idle, s[Window])
	}
	s[Idle] += max(a.at-s.Total()-start, 0)
	rest := duration - s.Total()
	if rest < 0 { // the clock ran backwards
		return Spent{Unknown: duration}
	}
	requests, data := a.requests, a.data
	own, _ := requests.take(a.setting.NsPerByte)
	if own += int64(a.owedOwn); data.link != nil {
		fetched, _ := data.take(a.setting.NsPerByte)
		own += fetched
	}
	tail := a.waiting()
	if a.repair != Sending {
		tail = a.repair
	}
	s[tail] += rest
	rest -= s.move(tail, Sending, min(own, rest))
	if a.repair == Sending {
		s.move(tail, Paused, min(a.held, rest))
	}
	if a.reliable && !a.answered { // without the answers, a wait for one looks like any other
		s.move(Idle, Unknown, s[Idle])
		s.move(Peer, Unknown, s[Peer])
	}
	return s
}

// Answered reports whether the requester needs no answers, or some were seen.
func (a *Account) Answered() bool { return a.answered || !a.reliable }

// Settled reports whether its latest request was seen to be answered.
func (a *Account) Settled() bool { return a.answered && !a.confirmed.Before(a.next) }
