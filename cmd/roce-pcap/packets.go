package main

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

func packetsCommand() command {
	return command{
		name:    "packets",
		args:    "FILE...",
		summary: "Print one decoded line for each frame",
		about: `Each line has the frame's number as Wireshark shows it, the seconds since the first frame, the
addresses and the transport headers. The queue pair is the destination's, the only one that a
packet names. In brackets is what the frame meant to the analysis: after a gap, resend, late,
mirror copy or trimmed.

A mark rests on the frames before it. Only the next packet settles whether one that fills a hole
was late or resent, so analyze has the last word.

--ladder folds the frames into a line for each message, run of resends, answer and wait. With --qp, that
shows at a glance what a connection waits for. --frame shows the frames around one that a finding names.

Several files are merged by time, and each line then names its file. A file named - is standard input.`,
		examples: []example{
			{"page through a capture", "roce-pcap packets capture.pcap | less"},
			{"only gaps, resends, NAKs, congestion, pauses and connects", "roce-pcap packets --notable capture.pcap"},
			{"one connection, around a finding", "roce-pcap packets --qp 0x11 --from 1.2s --to 1.3s capture.pcap"},
			{"what one connection sends and waits for", "roce-pcap packets --qp 0x11 --ladder capture.pcap"},
			{"the neighbourhood of frame 5120", "roce-pcap packets --frame 5120 capture.pcap"},
			{"every field, for a script", "roce-pcap packets --format json capture.pcap | jq 'select(.ecn == \"CE\")'"},
		},
		setup: func(flags *pflag.FlagSet) action {
			p := &packetsFlags{}
			flags.StringVar(&p.format, "format", "text", "write the lines as `FORMAT`: text, or json for JSON Lines")
			flags.BoolVar(&p.notable, "notable", false, "print only the frames that can bear on a finding")
			flags.BoolVar(&p.ladder, "ladder", false, "fold the frames into messages, resend runs, answers and waits")
			flags.Uint64Var(&p.frame, "frame", 0, "print only frame `N` and the frames around it")
			flags.UintVar(&p.context, "context", 10, "with --frame, print `N` frames before it and N after")
			p.flags, p.input = flags, addInputFlags(flags)
			return p.run
		},
	}
}

type packetsFlags struct {
	flags           *pflag.FlagSet
	format          string
	notable, ladder bool
	frame           uint64
	context         uint
	input           *analyzeFlags
}

// maxContext bounds the frames that --frame holds back.
const maxContext = 10_000

func (f *packetsFlags) check() error {
	switch {
	case f.format != "text" && f.format != "json":
		return usagef("--format %q: want text or json", f.format)
	case f.ladder && f.format != "text":
		return usagef("--ladder is drawn as text; for messages and waits as data, use analyze --trace")
	case f.ladder && f.notable:
		return usagef("--ladder needs every frame of a message, so it cannot go with --notable")
	case f.flags.Changed("frame") && f.frame == 0:
		return usagef("--frame: frames are numbered from 1")
	case f.flags.Changed("context") && f.frame == 0:
		return usagef("--context needs --frame")
	case f.context > maxContext:
		return usagef("--context: want at most %d; for more, use --from and --to", maxContext)
	}
	return f.input.check()
}

func (f *packetsFlags) run(ctx context.Context, names []string) error {
	if err := f.check(); err != nil {
		return err
	}
	if len(names) == 0 || slices.Contains(names, "-") && isTerminal(os.Stdin) {
		return usagef("no capture given; name a file, or pipe one in and name -")
	}
	// No progress bar: it would share the screen with the lines, or with their pager.
	source, err := capture.Open(ctx, names, capture.Options{})
	if err != nil {
		return err
	}
	defer source.Close()

	signal.Ignore(syscall.SIGPIPE)
	view := f.view(source.Inputs())
	err = f.list(ctx, source, view)
	if closed := view.Close(); err == nil {
		err = closed
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled) {
		return nil // the reader, or the user, has seen enough
	}
	return err
}

func (f *packetsFlags) view(inputs []capture.Input) (view report.PacketView) {
	style := render.Style{Colour: styleOf(os.Stdout).Colour}
	if f.ladder {
		view = report.NewLadder(os.Stdout, inputs, len(f.input.options.QPs) == 0, style)
	} else {
		list := report.NewPacketList(os.Stdout, inputs, f.format == "json", style)
		list.PointAt(f.frame)
		view = list
	}
	if f.frame != 0 {
		view = report.NewNeighbourhood(view, f.frame, int(f.context), len(inputs))
	}
	return view
}

func (f *packetsFlags) list(ctx context.Context, source capture.Source, view report.PacketView) error {
	decoder, analyzer := decode.NewDecoder(decode.Options{Port: f.input.options.Port}), analyze.New(f.input.options)
	var read, selected uint64
	err := pipeline.Each(ctx, source, decoder, func(r *capture.Record, p *decode.Packet) error {
		if read++; read == 1 {
			view.Begin(p.Time)
			// A pcap file has one link type, so there is no need to read on.
			input := source.Inputs()[r.ID.Input()]
			if err := decode.CheckLinks([]capture.Input{input}); err != nil && input.Format == "pcap" {
				return err
			}
			analyzer.Prepare(source.Inputs())
		}
		mark := analyzer.Add(p)
		if f.selects(p, mark) {
			selected++
			if !f.notable || mark&analyze.MarkNotable != 0 || p.Frame.Number() == f.frame {
				return view.Add(r, p, decoder.Layout(r), mark)
			}
		}
		return nil
	}, view.Flush)
	if err == nil {
		err = finishPackets(view, source.Inputs(), decoder.Hints())
	}
	if err == nil && read > 0 && selected == 0 {
		return errors.New("no frame matches the selection")
	}
	return err
}

// selects narrows the analysis's selection, which keeps every frame that is not RoCE.
func (f *packetsFlags) selects(p *decode.Packet, mark analyze.Mark) bool {
	options := &f.input.options
	switch {
	case mark&analyze.MarkUnselected != 0:
		return false
	case p.Kind == decode.RoCE, p.Kind == decode.Pause:
		return true
	case len(options.QPs) > 0:
		return false
	}
	return len(options.Hosts) == 0 || slices.ContainsFunc(options.Hosts, func(network netip.Prefix) bool {
		return network.Contains(p.Src.IP()) || network.Contains(p.Dst.IP())
	})
}

// finishPackets says, after the last line, what the lines do not show.
func finishPackets(view report.PacketView, inputs []capture.Input, hints decode.Hints) error {
	if err := view.Flush(); err != nil {
		return err
	}
	for _, input := range inputs {
		if d := input.Damage; d != nil {
			warn("%s: stopped at frame %d, byte %d: %s", input.Name, d.Frame, d.Offset, d.Cause)
		}
	}
	if hints.OtherPortFrames > 0 {
		warn("UDP to port %d looks like RoCE; to decode it, add --port %[1]d", hints.OtherPort)
	}
	return decode.CheckLinks(inputs)
}
