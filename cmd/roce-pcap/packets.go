package main

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/packets"
	"github.com/roce-pcap/roce-pcap/internal/render"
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

A mark rests on the frames before it. Only the next packet settles whether one that fills a gap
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
			flags.BoolVar(&p.Notable, "notable", false, "print only the frames that can bear on a finding")
			flags.BoolVar(&p.Ladder, "ladder", false, "fold the frames into messages, resend runs, answers and waits")
			flags.Uint64Var(&p.Frame, "frame", 0, "print only frame `N` and the frames around it")
			flags.UintVar(&p.Context, "context", 10, "with --frame, print `N` frames before it and N after")
			p.flags, p.input = flags, addInputFlags(flags)
			return p.run
		},
	}
}

type packetsFlags struct {
	packets.Options
	flags  *pflag.FlagSet
	format string
	input  *analyzeFlags
}

// maxContext bounds the frames that --frame holds back.
const maxContext = 10_000

func (f *packetsFlags) check() error {
	switch {
	case f.format != "text" && f.format != "json":
		return usagef("--format %q: want text or json", f.format)
	case f.Ladder && f.format != "text":
		return usagef("--ladder is drawn as text; for messages and waits as data, use analyze --trace")
	case f.Ladder && f.Notable:
		return usagef("--ladder needs every frame of a message, so it cannot go with --notable")
	case f.flags.Changed("frame") && f.Frame == 0:
		return usagef("--frame: frames are numbered from 1")
	case f.flags.Changed("context") && f.Frame == 0:
		return usagef("--context needs --frame")
	case f.Context > maxContext:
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
	f.Analysis, f.JSON = f.input.options, f.format == "json"
	f.Style, f.Warn = render.Style{Colour: styleOf(os.Stdout).Colour}, warn
	catchBrokenPipe()
	// No progress bar: it would share the screen with the lines, or with their pager.
	return packets.List(ctx, os.Stdout, names, f.Options)
}
