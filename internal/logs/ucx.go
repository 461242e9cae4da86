package logs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// ucx is the log of UCX, under MPI or on its own.
var ucx = format{
	name: "ucx",
	marks: []string{
		"(synd 0x", "RC QP 0x", "DCI QP 0x", "completion with error: ", "ibv_create_ah(",
		"UCX  ERROR", "UCX  WARN", "UCX ERROR", "UCX WARN",
	},
	sign: " UCX  ",
	open: func(f *file) parser { return &ucxParser{file: f, waiting: map[string]*ucxFailure{}} },
}

type ucxParser struct {
	*file
	// waiting holds, by process, a failure whose next line names the QP and the peer.
	waiting map[string]*ucxFailure
}

type ucxFailure struct {
	line
	Event
}

func (p *ucxParser) parse(l *line) bool {
	process, host := ucxProcess(l.text)
	if host == "" {
		host = p.host(l)
	}
	text := l.joined()
	e := Event{Format: "ucx", Kind: Unknown, Host: host}
	switch {
	case strings.Contains(l.text, "(synd 0x"):
		p.release(process)
		e.Kind, e.Status = Completion, statusOfSyndrome(hexadecimal(after(text, "(synd")).Value)
		port := until(after(text, " on "), " ")
		e.Device, e.InfiniBand = leading(port, isName), strings.HasSuffix(port, "/IB")
		if strings.Contains(l.text, "QP 0x") || len(p.waiting) >= maxHosts { // older releases print one line
			ucxEnds(&e, text)
			break
		}
		p.waiting[process] = &ucxFailure{line{text: l.text, number: l.number}, e}
		return true
	case containsAny(l.text, "RC QP 0x", "DCI QP 0x"):
		failure := p.waiting[process]
		if failure != nil {
			ucxEnds(&failure.Event, text)
			p.release(process)
		}
		return failure != nil
	case strings.Contains(l.text, "completion with error: "):
		e.Kind, e.Status = Completion, statusOfText(after(text, "completion with error:"))
		ucxEnds(&e, text)
	case strings.Contains(l.text, "ibv_create_ah(") && strings.Contains(text, "failed"):
		e.Kind, e.Reason = Connect, "ibv_create_ah"
		if why := after(l.text, "failed:"); why != "" {
			e.Reason += ": " + why
		}
		e.Device = leading(after(after(text, ")"), "on "), isName)
		ucxEnds(&e, text)
	case !containsAny(l.text, "UCX  ERROR", "UCX  WARN", "UCX ERROR", "UCX WARN"):
		return false
	case containsAny(l.text, "Endpoint timeout", "reset by remote peer"):
		e.Kind = Consequence
	}
	p.add(l, &e)
	return true
}

// ucxEnds reads the QPs and the peer. The rmac beside them may be a router's, and is left alone.
func ucxEnds(e *Event, text string) {
	e.QP = hexadecimal(cmp.Or(after(text, "QP 0x"), after(text, "[qpn")))
	e.PeerQP = hexadecimal(after(text, "rqpn"))
	e.Peer = address(strings.TrimPrefix(after(text, "dgid"), "="))
}

func (p *ucxParser) release(process string) {
	if failure := p.waiting[process]; failure != nil {
		p.add(&failure.line, &failure.Event)
		delete(p.waiting, process)
	}
}

func (p *ucxParser) end() {
	byLine := func(a, b string) int { return cmp.Or(p.waiting[a].number-p.waiting[b].number, cmp.Compare(a, b)) }
	for _, process := range slices.SortedFunc(maps.Keys(p.waiting), byLine) {
		p.release(process)
	}
}

// ucxProcess finds "[host:pid:thread...]", in which the pid may be padded.
func ucxProcess(text string) (process, host string) {
	for rest := after(text, "["); rest != ""; rest = after(rest, "[") {
		host = leading(rest, isName)
		tail, ok := strings.CutPrefix(rest[len(host):], ":")
		pid := leading(tail, isDigit)
		if ok && pid != "" && strings.HasPrefix(strings.TrimLeft(tail[len(pid):], " "), ":") && strings.Trim(host, "0123456789-T") != "" {
			return host + ":" + pid, host
		}
	}
	return "", ""
}
