package account

// drawUp brings the account up to now. It spends what frames and pauses took, and returns the time that is left.
func (a *Account) drawUp(now int64) (left int64) {
	span := now - a.at
	if span <= 0 {
		return 0
	}
	own, all, paused := a.requests.take(a.nsPerByte)
	if a.reading && a.data.link != nil {
		dataOwn, dataAll, dataPaused := a.data.take(a.nsPerByte)
		own, all, paused = max(own, dataOwn), max(all, dataAll), max(paused, dataPaused)
	} else if a.data.link != nil {
		a.data.take(0)
	}
	own, all = own+a.owedOwn, all+a.owedAll
	sending := min(own, span)
	paused = min(paused, span-sending)
	a.owedOwn, a.owedAll = min(own-sending, maxOwed), min(max(all-span+paused, 0), maxOwed)
	if float64(all) >= Full*float64(span-paused) {
		sending = span - paused
	}
	a.spend(Sending, sending)
	a.spend(Paused, paused)
	a.latestPaused, a.disturbed = paused, 2*paused > span
	return span - sending - paused
}

// take returns the wire time of the end's own frames and of all on its link, and the time paused, since it was last asked.
func (e *end) take(nsPerByte float64) (own, all, paused int64) {
	own, all, paused = e.sender.bytes-e.own, e.link.bytes-e.all, max(e.clock-e.paused, 0)
	dense := e.link.dense - e.dense
	e.own, e.all, e.dense, e.paused = e.sender.bytes, e.link.bytes, e.link.dense, e.clock
	if nsPerByte == 0 {
		return min(own, dense), dense, paused
	}
	return int64(float64(own)*nsPerByte + 0.5), int64(float64(all)*nsPerByte + 0.5), paused
}

// charge spends all the time up to now on one state.
func (a *Account) charge(now int64, state State) {
	a.requests.take(0)
	if a.data.link != nil {
		a.data.take(0)
	}
	a.owedOwn, a.owedAll, a.readWait, a.disturbed = 0, 0, 0, true
	a.spend(state, now-a.at)
}

func (a *Account) spend(state State, ns int64) {
	if ns <= 0 {
		return
	}
	a.spent[state] += ns
	a.at += ns
	if a.observer != nil {
		a.observer(state, a.at-ns, a.at)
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
	return now - a.answeredAt - max(a.requests.clock-a.answeredPaused, 0)
}

// insideMessage spends what is left before a frame that carries a message on.
// The gap before it is the window's if an answer came late in it, and ended it.
func (a *Account) insideMessage(left, silent, now int64) {
	gap, reaction := now-silent-a.latestPaused, a.reaction(now)
	if wait := min(gap-reaction, a.answeredAt-silent); wait >= 2*promptly && reaction <= max(wait/10, promptly) {
		a.stalls, a.promptStalls = a.stalls+1, a.promptStalls+1
		a.HeldInside += min(left, gap)
		a.spendGap(left, gap, Window)
		return
	}
	a.spend(a.waiting(), left)
}

// betweenMessages spends what is left before a message's first frame.
func (a *Account) betweenMessages(left, silent int64, f *Frame) {
	readWait := a.readWait
	a.readWait = 0
	if a.grantedAt > silent {
		ungranted := min(a.grantedAt-silent, left)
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
	a.stalls, a.ceiling = a.stalls+1, a.inFlight
	if !atCeiling || reaction > max(wait/10, a.roundTrip/10, promptly) {
		a.spend(a.waiting(), left)
		return
	}
	a.promptStalls++
	a.spent.move(Peer, Window, readWait)
	a.spend(Window, left)
}

// SoFar returns the time spent up to the latest entry.
func (a *Account) SoFar() Spent { return a.spent }

// Close returns the account over a life that starts no later than its first frame, and leaves it as it was.
// The states sum to the duration.
func (a *Account) Close(start, duration int64) Spent {
	s := a.spent
	if 3*a.promptStalls < a.stalls { // an application that sends at its own pace meets an answer now and then
		s.move(Window, Idle, s[Window])
	}
	s[Idle] += max(a.start-start, 0)
	rest := duration - s.Total()
	if rest < 0 { // the clock ran backwards
		return Spent{Unknown: duration}
	}
	own := a.owedOwn + int64(float64(a.requests.sender.bytes-a.requests.own)*a.nsPerByte)
	if a.nsPerByte == 0 && a.midMessage {
		own += min(a.requests.sender.bytes-a.requests.own, a.requests.link.dense-a.requests.dense)
	}
	if d := &a.data; d.link != nil {
		own += int64(float64(d.sender.bytes-d.own) * a.nsPerByte)
	}
	tail := a.waiting()
	if a.repair != Sending {
		tail = a.repair
	}
	s[tail] += rest
	rest -= s.move(tail, Sending, min(own, rest))
	if a.repair == Sending {
		s.move(tail, Paused, min(a.requests.clock-a.requests.paused, rest))
	}
	if a.reliable && !a.answered { // without the answers, a wait for one looks like any other
		s.move(Idle, Unknown, s[Idle])
		s.move(Peer, Unknown, s[Peer])
	}
	return s
}

// Answered reports whether the requester needs no answers, or some were seen.
func (a *Account) Answered() bool { return a.answered || !a.reliable }
