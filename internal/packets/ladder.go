package packets

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/ladder"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	ladderWidth = 64 // between the two rails
	ladderLine  = "%s%15s %12s  %s\n"
)

// diagram draws rungs as a ladder, with a rail for each of two hosts.
type diagram struct {
	*listing
	left, right netip.Addr
}

func (l *diagram) draw(r *ladder.Rung) error {
	indent := strings.Repeat(" ", len([]rune(l.labels[0])))
	if r.Kind == ladder.Wait {
		_, err := fmt.Fprintf(l.out, ladderLine, indent, "", "", ":"+centred(human.Duration(r.To-r.From)+" "+r.Name, ' ', ladderWidth)+":")
		return err
	}
	if r.Src.IsValid() && (r.Src != l.left || r.Dst != l.right) && (r.Src != l.right || r.Dst != l.left) {
		l.left, l.right = r.Src, r.Dst
		left := l.left.String()
		fmt.Fprintf(l.out, ladderLine, indent, "frames", "seconds", l.Style.Paint(render.Bold, fmt.Sprintf("%s %*s", left, ladderWidth+1-len(left), l.right)))
	}
	text, ink := l.describe(r)
	switch {
	case !r.Src.IsValid():
		text = centred(text, '=', ladderWidth)
	case r.Src == l.left:
		text = centred(text, '-', ladderWidth-1) + ">"
	default:
		text = "<" + centred(text, '-', ladderWidth-1)
	}
	frames := fmt.Sprint(r.First.Number())
	if r.Last != r.First {
		frames += fmt.Sprint("-", r.Last.Number())
	}
	_, err := fmt.Fprintf(l.out, ladderLine, l.labels[r.First.Input()], frames, report.ExactSeconds(r.From-l.start), "|"+l.Style.Paint(ink, text)+"|")
	return err
}

func centred(text string, fill rune, width int) string {
	room := max(width-len(text)-2, 0)
	return strings.Repeat(string(fill), room/2) + " " + text + " " + strings.Repeat(string(fill), room-room/2)
}

func (l *diagram) describe(r *ladder.Rung) (text string, ink render.Ink) {
	psns := fmt.Sprint("psn ", r.FirstPSN)
	if r.LastPSN != r.FirstPSN {
		psns += fmt.Sprint("+", r.LastPSN.Sub(r.FirstPSN))
	}
	parts := []string{r.Name, psns}
	switch r.Kind {
	case ladder.Pause:
		return "pause: " + r.Name, render.Cyan
	case ladder.Signal:
		parts, ink = parts[:1], render.Cyan
	case ladder.NAK:
		ink = render.Red
	case ladder.ACK:
		if parts[1] = fmt.Sprint("psn ", r.LastPSN); r.Packets > 1 {
			parts[0] = human.Count(r.Packets, "ACK")
		}
	case ladder.Resend:
		parts[0], ink = human.Count(r.Packets, "packet")+" resent", render.Yellow
	case ladder.Late:
		parts[0], ink = human.Count(r.Packets, "packet")+" late", render.Yellow
	default:
		parts[0] += " " + human.Bytes(r.Bytes)
	}
	if r.To > r.From && r.Kind != ladder.ACK {
		parts[0] += " in " + human.Duration(r.To-r.From)
	}
	if r.AfterGap {
		parts[0], ink = "gap, then "+parts[0], render.Yellow
	} else if r.Continued && r.Kind == ladder.Message {
		parts[0] = "more " + parts[0]
	}
	if r.Marked > 0 {
		parts = append(parts, fmt.Sprint(r.Marked, " CE"))
	}
	if len(l.Analysis.QPs) == 0 {
		parts = append(parts, fmt.Sprintf("qp %#x", r.DestQP))
	}
	return strings.Join(parts, ", "), ink
}
