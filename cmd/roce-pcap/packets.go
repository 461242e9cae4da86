package main

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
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

Several files are merged by time, and each line then names its file. A file named - is standard input.`,
		examples: []example{
			{"page through a capture", "roce-pcap packets capture.pcap | less"},
			{"only gaps, resends, NAKs, congestion, pauses and connects", "roce-pcap packets --notable capture.pcap"},
			{"one connection, around a finding", "roce-pcap packets --qp 0x11 --from 1.2s --to 1.3s capture.pcap"},
			{"every field, for a script", "roce-pcap packets --format json capture.pcap | jq 'select(.ecn == \"CE\")'"},
		},
		setup: func(flags *pflag.FlagSet) action {
			p := &packetsFlags{}
			flags.StringVar(&p.format, "format", "text", "write the lines as `FORMAT`: text, or json for JSON Lines")
			flags.BoolVar(&p.notable, "notable", false, "print only the frames that can bear on a finding")
			p.input = addInputFlags(flags)
			return p.run
		},
	}
}

type packetsFlags struct {
	format  string
	notable bool
	input   *inputFlags
}

func (f *packetsFlags) run(ctx context.Context, names []string) error {
	if f.format != "text" && f.format != "json" {
		return usagef("--format %q: want text or json", f.format)
	}
	if len(names) == 0 || slices.Contains(names, "-") && isTerminal(os.Stdin) {
		return usagef("no capture given; name a file, or pipe one in and name -")
	}
	if err := f.input.check(); err != nil {
		return err
	}
	// No progress bar: it would share the screen with the lines, or with their pager.
	source, err := capture.Open(ctx, names, capture.Options{})
	if err != nil {
		return err
	}
	defer source.Close()

	signal.Ignore(syscall.SIGPIPE)
	list := report.NewPacketList(os.Stdout, source.Inputs(), f.format == "json", styleOf(os.Stdout))
	err = f.list(source, list)
	if flushed := list.Flush(); err == nil {
		err = flushed
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, context.Canceled) {
		return nil // the reader, or the user, has seen enough
	}
	return err
}

func (f *packetsFlags) list(source capture.Source, list *report.PacketList) error {
	decoder, analyzer := decode.NewDecoder(decode.Options{Port: f.input.options.Port}), analyze.New(f.input.options)
	var p decode.Packet
	for first := true; ; {
		r, err := source.Next()
		switch {
		case errors.Is(err, capture.ErrIdle):
			if err := list.Flush(); err != nil {
				return err
			}
			continue
		case errors.Is(err, io.EOF):
			return finishPackets(list, source.Inputs(), decoder.Hints())
		case err != nil:
			return err
		}
		decoder.Decode(r, &p)
		if first {
			first = false
			list.Begin(p.Time)
			// A pcap file has one link type, so there is no need to read on.
			input := source.Inputs()[r.ID.Input()]
			if err := decode.CheckLinks([]capture.Input{input}); err != nil && input.Format == "pcap" {
				return err
			}
			analyzer.Prepare(source.Inputs())
		}
		if mark := analyzer.Add(&p); f.shows(&p, mark) {
			if err := list.Add(r, &p, decoder.Layout(r), mark); err != nil {
				return err
			}
		}
	}
}

// shows narrows the analysis's selection, which keeps every frame that is not RoCE.
func (f *packetsFlags) shows(p *decode.Packet, mark analyze.Mark) bool {
	options := &f.input.options
	switch {
	case mark&analyze.MarkUnselected != 0, f.notable && mark&analyze.MarkNotable == 0:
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
func finishPackets(list *report.PacketList, inputs []capture.Input, hints decode.Hints) error {
	if err := list.Flush(); err != nil {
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
