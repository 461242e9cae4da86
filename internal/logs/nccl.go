package logs

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// nccl is the log of NCCL from 2.3 on, of its network plugins, and of RCCL.
var nccl = format{
	name: "nccl",
	marks: []string{
		"NCCL WARN", "Got completion", "Got CQE with", "ibv_modify_qp fail",
		"NCCL_IB_TC set", "NCCL_IB_GID_INDEX set", "INFO Bootstrap", "Using network Socket",
	},
	sign: "NCCL INFO",
	open: func(f *file) parser {
		return &ncclParser{file: f, failedQP: map[string]stats.Maybe[uint32]{}, flushes: map[string]*Event{}}
	},
}

type ncclParser struct {
	*file
	// failedQP holds, by thread, the QP of the completion that the thread's next line describes.
	failedQP map[string]stats.Maybe[uint32]
	flushes  map[string]*Event // by host
}

// ncclWarnings gives the other warnings a meaning. The first row that fits holds.
var ncclWarnings = []struct {
	phrase string
	kind   Kind
}{
	{"port error", LinkDown},
	{"local catastrophic error", Health},
	{"Call to ibv_reg_", Verbs},
	{"Call to ibv_create_", Verbs},
	{"closed by remote peer", Consequence},
	{"reset by peer", Consequence},
	{"communicator encountered a fatal error", Consequence},
	{"Connect to ", Socket},
	{"connect to ", Socket},
	{"connect returned", Socket},
}

func (p *ncclParser) parse(l *line) bool {
	thread, host := ncclThread(l.text)
	text := l.joined()
	if completion := after(text, "Got completion"); completion != "" {
		return p.completion(l, thread, host, completion)
	}
	e := Event{Format: "nccl", Kind: Unknown, Host: host}
	switch {
	case strings.Contains(l.text, "Got CQE with"):
		if len(p.failedQP) < maxHosts {
			p.failedQP[strings.Clone(thread)] = decimal(after(text, "qp_num="))
		}
		return true
	case strings.Contains(l.text, "ibv_modify_qp fail"):
		e.Kind, e.Host = Connect, cmp.Or(host, p.host(l))
		if strings.Contains(text, "retrying") {
			e.Kind = Retrying
		}
		e.Reason = "ibv_modify_qp: " + strings.TrimPrefix(until(after(text, "failed with"), ","), "error ")
		e.Device = leading(after(text, "on dev "), isName)
		e.Local = address(after(after(text, "local GID index"), "local GID"))
		e.Peer = address(after(text, "remote GID"))
	case strings.Contains(l.text, "NCCL_IB_TC set"):
		p.setting(l, host, settings.ProgramToS, "NCCL_IB_TC")
		return true
	case strings.Contains(l.text, "NCCL_IB_GID_INDEX set"):
		p.setting(l, host, settings.GIDIndex, "NCCL_IB_GID_INDEX")
		return true
	case strings.Contains(l.text, "INFO Bootstrap"):
		if a := address(after(after(l.text, "Using"), ":")); a.IsValid() && host != "" && len(p.Sockets) < maxHosts {
			p.Sockets[a] = clip(host, maxName)
		}
		return true
	case strings.Contains(l.text, "INFO Using network Socket"):
		e.Kind, e.Reason = Fallback, "Using network Socket"
	case !strings.Contains(l.text, "NCCL WARN"):
		return false
	case containsAny(l.text, "HINT", " -> "):
		return true // stock advice and call traces
	case len(after(l.text, "NCCL WARN")) <= len("NET/IB : Got"):
		return true // wrapped: the next line has the mark that counts
	default:
		for _, w := range ncclWarnings {
			if strings.Contains(l.text, w.phrase) {
				e.Kind = w.kind
				break
			}
		}
		if e.Kind == LinkDown || e.Kind == Health {
			e.Device = leading(after(after(l.text, "NET/IB"), ":"), isName)
			e.Device = strings.TrimPrefix(e.Device, "Got")
		}
		if e.Kind == LinkDown || e.Kind == Health || e.Kind == Verbs {
			e.Reason = strings.TrimLeft(strings.TrimPrefix(after(l.text, "NCCL WARN"), "NET/IB"), " :")
		}
	}
	p.add(l, &e)
	return true
}

// completion reads what follows "Got completion". Its opcode and length are undefined in a failed completion.
func (p *ncclParser) completion(l *line, thread, host, text string) bool {
	rest := after(text, " with ")
	if strings.HasPrefix(text, "with ") {
		rest = after(text, "with ")
	}
	status, isNew := strings.CutPrefix(rest, "status=")
	if !isNew {
		status = after(rest, "error")
	}
	if host == "" {
		host = p.host(l)
		defer clear(p.repeats) // under another prompt, the same line is another host's
	}
	e := Event{Format: "nccl", Kind: Completion, Host: host, Status: statusOfNumber(status)}
	if len(p.failedQP) > 0 {
		e.QP = p.failedQP[thread]
		delete(p.failedQP, thread)
	}
	// Flushes come by the million, and all that matters of them is their number.
	if flushes := p.flushes[host]; e.Status == Flushed && flushes != nil {
		flushes.Count++
		p.expectRepeats(l, flushes)
		return true
	}
	e.Socket = address(after(text, "from peer"))
	rest = after(rest, "vendor")
	e.Local = address(after(rest, "localGid"))
	e.Peer = address(strings.TrimLeft(after(rest, "remoteGid"), "s "))
	e.Device = leading(after(rest, " hca "), isName)
	kept := p.add(l, &e)
	if p.expectRepeats(l, kept); e.Status == Flushed && kept != nil {
		p.flushes[kept.Host] = kept
	}
	return true
}

func (p *ncclParser) setting(l *line, host string, name settings.Name, variable string) {
	value := decimal(after(after(l.text, variable), " to "))
	if id := host + " " + after(l.text, "NCCL_IB_"); value.Known && value.Value < 256 && !p.told[id] && len(p.told) < maxHosts {
		p.told[clip(id, maxQuote)] = true
		p.Settings = append(p.Settings, settings.Setting{
			Host: clip(host, maxName), Name: name, Values: []int{int(value.Value)}, Text: variable,
			File: p.name, Line: l.number, Quote: clip(l.text, maxQuote),
		})
	}
}

// IsNCCL reports whether NCCL wrote a line.
func IsNCCL(line []byte) bool {
	_, rest, _ := bytes.Cut(line, []byte("NCCL "))
	return bytes.HasPrefix(rest, []byte("INFO ")) || bytes.HasPrefix(rest, []byte("WARN "))
}

// WithoutNCCL empties NCCL's own lines in a text, in place. What is left keeps its line numbers.
func WithoutNCCL(text []byte) []byte {
	rest := text[:0]
	for l := range bytes.Lines(text) {
		if IsNCCL(l) {
			l = l[len(bytes.TrimSuffix(l, []byte("\n"))):]
		}
		rest = append(rest, l...)
	}
	return rest
}

// ncclThread finds "host:pid:tid" before " [gpu]", whatever a launcher put before it.
func ncclThread(text string) (thread, host string) {
	for from := 0; ; {
		i := strings.Index(text[from:], " [")
		if i < 0 {
			return "", ""
		}
		head := text[:from+i]
		from += i + 2
		rest, ok := head, true
		for range 2 {
			id := trailing(rest, isDigit)
			if rest, ok = strings.CutSuffix(rest[:len(rest)-len(id)], ":"); !ok || id == "" {
				ok = false
				break
			}
		}
		if host = trailing(rest, isName); ok && leading(host, func(c byte) bool { return isDigit(c) || c == '-' || c == 'T' }) != host {
			return head[len(rest)-len(host):], host
		}
	}
}
