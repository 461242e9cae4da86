package recorder

import (
	"fmt"
	"io"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// writeAccount writes the account of a capture on each device. cause is what stopped
// those that met neither a fault nor their count.
func writeAccount(w io.Writer, summaries []Summary, cause string, style render.Style) error {
	page := render.NewPage(style)
	for _, s := range summaries {
		if s.Path == "" { // it never opened
			continue
		}
		page.Heading(fmt.Sprintf("%s: %s captured in %s", s.Device.Name, human.Count(s.Frames, "frame"), human.Duration(int64(s.Duration))))
		page.Line(render.Plain, "  File      %s", filesOf(s))
		switch {
		case s.Fault != nil:
			page.Paragraph(render.Red, "  Stopped   ", s.Fault.Error()+"; what was written is valid")
		case s.ReachedCount:
			page.Paragraph(render.Plain, "  Stopped   ", "-c "+human.Number(s.Frames)+" was reached")
		default:
			page.Paragraph(render.Plain, "  Stopped   ", cause)
		}
		if s.Setup != nil {
			page.Paragraph(render.Plain, "  Sniffer   ", stepsOf(s.Setup))
		}
		if s.Unselected > 0 {
			page.Paragraph(render.Plain, "  Left out  ", human.Count(s.Unselected, "frame")+" of other hosts or connections")
		}
		writeDrops(page, s)
		if s.ReachedCount {
			page.Paragraph(render.Plain, "  Coverage  ", coverageOf(s)+"; counting ran on for a moment past the last frame")
		} else {
			page.Paragraph(render.Plain, "  Coverage  ", coverageOf(s))
		}
		page.Paragraph(render.Plain, "  Counters  ", storedCountersOf(s))
		if s.Frames > 0 && len(s.Files) > 0 {
			page.Line(render.Plain, "  Next      roce-pcap analyze %s", shellPattern(s.Path))
		}
	}
	_, err := w.Write(page.Bytes())
	return err
}

// shellPattern quotes a path, but for the star that stands for its parts.
func shellPattern(path string) string {
	before, after, rotated := strings.Cut(path, "*")
	if !rotated {
		return human.ShellWord(path)
	}
	return human.ShellWord(before) + "*" + strings.TrimPrefix(human.ShellWord(after), "''")
}

func filesOf(s Summary) string {
	if len(s.Files)+s.Removed <= 1 {
		return s.Path + ", " + human.Bytes(s.Bytes)
	}
	text := fmt.Sprintf("%s, %s in %s", s.Path, human.Bytes(s.Bytes), human.Count(len(s.Files)+s.Removed, "file"))
	if s.Removed > 0 {
		text += ", of which -W kept the last " + human.Number(len(s.Files))
	}
	return text
}

func stepsOf(setup *sniffer.Setup) string {
	var took []string
	for _, step := range setup.Steps {
		took = append(took, step.Took)
	}
	return strings.Join(took, "; ")
}

func writeDrops(page *render.Page, s Summary) {
	count := func(n *uint64) string {
		if n == nil {
			return "unknown"
		}
		return human.Number(*n)
	}
	ink := render.Plain
	text := fmt.Sprintf("kernel %s, interface %s, roce-pcap %s", count(s.KernelDropped), count(s.InterfaceDropped), human.Number(s.QueueDropped))
	if s.Setup != nil {
		overruns := count(s.InterfaceDropped)
		if s.Setup.Drops == provenance.Estimated {
			overruns += " (estimated)"
		} else if s.Setup.Drops == provenance.Unknown && s.InterfaceDropped != nil {
			overruns += " or more"
		}
		text = fmt.Sprintf("ring %s, roce-pcap %s", overruns, human.Number(s.QueueDropped))
	}
	if dropped := s.Dropped(); dropped != nil && *dropped > 0 {
		ink = render.Yellow
	}
	switch {
	case s.KernelDropped == nil && s.InterfaceDropped == nil:
		text += ": this sniffer loses frames without counting them, so go by the coverage"
	case orZero(s.KernelDropped) > 0 || s.Setup != nil && s.QueueDropped > 0 && s.Fault == nil:
		text += ": raise -B, or write to a faster disk"
	case orZero(s.InterfaceDropped) > 0 && s.Setup != nil:
		text += ": the sniffer fell behind the port; give it an idle core on the card's NUMA node"
	case orZero(s.InterfaceDropped) > 0:
		text += ": the NIC ran out of buffers; see ethtool -g " + s.Device.Netdev
	}
	page.Paragraph(ink, "  Dropped   ", text)
}

// coverageOf holds the frames against the nearest count that the port keeps itself.
func coverageOf(s Summary) string {
	share := func(frames, counted uint64, what, by string) string {
		switch {
		case counted == 0 && frames == 0:
			return fmt.Sprintf("%s counted no %ss either", by, what)
		case frames > counted:
			return fmt.Sprintf("%s captured, more than the %s that %s counted", human.Number(frames), human.Count(counted, what), by)
		}
		return fmt.Sprintf("%s of the %s that %s counted", human.Percent(frames, counted), human.Count(counted, what), by)
	}
	switch {
	// A mirror port may belong to an RDMA device, which counts none of the copies.
	case s.PortPackets.Known && (s.PortPackets.Value > 0 || s.Device.Kind == "rdma"):
		return share(s.RoCEFrames, s.PortPackets.Value, "RDMA packet", s.Device.RDMA)
	case s.NetdevPackets == nil:
		return "unknown: the port's packet counters could not be read"
	case s.Frames+s.Unselected < *s.NetdevPackets:
		return share(s.Frames+s.Unselected, *s.NetdevPackets, "packet", s.Device.Netdev) + ", which include those that the filter left out"
	}
	return share(s.Frames+s.Unselected, *s.NetdevPackets, "packet", s.Device.Netdev)
}

func storedCountersOf(s Summary) string {
	switch {
	case s.Counters:
		return "stored from before and after"
	case s.Removed > 0:
		return "not stored: the first file, which -W removed, held those from before"
	}
	return "not stored"
}
