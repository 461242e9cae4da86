package report

import (
	"bufio"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/ladder"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

const (
	ladderWidth = 64 // between the two rails
	ladderLine  = "%s%15s %12s  %s\n"
)

// Ladder draws frames as a ladder diagram, with a rail for each of two hosts.
type Ladder struct {
	out         *bufio.Writer
	style       render.Style
	folder      *ladder.Folder
	labels      []string // the files' names as a column
	namesQPs    bool
	start       int64
	left, right netip.Addr
}

// NewLadder returns a ladder of the frames of inputs. If namesQPs is set, each rung names its queue pair. Close it when done.
func NewLadder(w io.Writer, inputs []capture.Input, namesQPs bool, style render.Style) *Ladder {
	l := &Ladder{out: bufio.NewWriter(w), style: style, labels: []string{""}, namesQPs: namesQPs}
	l.folder = ladder.NewFolder(true, l.draw)
	if len(inputs) > 1 {
		var names []string
		for _, input := range inputs {
			names = append(names, input.Name+" ")
		}
		l.labels = fileColumn(names)
	}
	return l
}

// Begin sets the time from which lines count.
func (l *Ladder) Begin(time int64) { l.start = time }

// Add takes the next frame.
func (l *Ladder) Add(_ *capture.Record, p *decode.Packet, _ decode.Layout, mark analyze.Mark) error {
	return l.folder.Add(p, mark)
}

// Flush writes the rungs that have ended.
func (l *Ladder) Flush() error { return l.out.Flush() }

// Close writes the rest.
func (l *Ladder) Close() error {
	if err := l.folder.Flush(); err != nil {
		return err
	}
	return l.Flush()
}

func (l *Ladder) draw(r *ladder.Rung) error {
	indent := strings.Repeat(" ", len([]rune(l.labels[0])))
	if r.Kind == ladder.Wait {
		_, err := fmt.Fprintf(l.out, ladderLine, indent, "", "", ":"+centred(human.Duration(r.To-r.From)+" "+r.Name, ' ', ladderWidth)+":")
		return err
	}
	if r.Src.IsValid() && (r.Src != l.left || r.Dst != l.right) && (r.Src != l.right || r.Dst != l.left) {
		l.left, l.right = r.Src, r.Dst
		left := l.left.String()
		fmt.Fprintf(l.out, ladderLine, indent, "frames", "seconds", l.style.Paint(render.Bold, fmt.Sprintf("%s %*s", left, ladderWidth+1-len(left), l.right)))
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
	_, err := fmt.Fprintf(l.out, ladderLine, l.labels[r.First.Input()], frames, secondsText(r.From-l.start), "|"+l.style.Paint(ink, text)+"|")
	return err
}

func centred(text string, fill rune, width int) string {
	room := max(width-len(text)-2, 0)
	return strings.Repeat(string(fill), room/2) + " " + text + " " + strings.Repeat(string(fill), room-room/2)
}

func (l *Ladder) describe(r *ladder.Rung) (text string, ink render.Ink) {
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
	if l.namesQPs {
		parts = append(parts, fmt.Sprintf("qp %#x", r.DestQP))
	}
	return strings.Join(parts, ", "), ink
}
