package logs

import "strings"

// spdk is the log of an SPDK NVMe-oF target or initiator. Its lines name no peer.
var spdk = format{
	name:  "spdk",
	marks: []string{"Error on CQ", "WC error", "CQ error on", "CQ transport error", "Expected RDMA_CM_EVENT_"},
	sign:  "Starting SPDK",
	open:  func(f *file) parser { return spdkParser{f} },
}

type spdkParser struct{ *file }

func (p spdkParser) parse(l *line) bool {
	text := l.joined()
	e := Event{Format: "spdk", Host: p.host(l)}
	switch {
	case strings.Contains(l.text, "CQ transport error"), strings.Contains(l.text, "Expected RDMA_CM_EVENT_DISCONNECTED"):
		e.Kind = Consequence
	case strings.Contains(l.text, "Expected RDMA_CM_EVENT_"):
		e.Kind, e.Reason = Connect, "the RDMA CM gave "+until(after(text, "received"), " ")
	default:
		head, _, ok := strings.Cut(text, "): ")
		for ok && !strings.HasSuffix(strings.TrimRight(head, "0123456789"), "(") {
			text = text[len(head)+len("): "):]
			head, _, ok = strings.Cut(text, "): ")
		}
		if !ok || strings.Contains(l.text, "Message:") { // that is the kernel's
			return false
		}
		e.Kind, e.Status = Completion, statusOfNumber(trailing(head, isDigit))
	}
	p.add(l, &e)
	return true
}
