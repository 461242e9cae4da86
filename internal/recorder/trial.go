package recorder

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// trialLength is long enough for a busy port to overrun a ring that is too slow for it.
const trialLength = time.Second

// Trial is what a short capture showed of a device. It names no address and holds no frame, so it can be sent on.
type Trial struct {
	Schema  int         `json:"schema"`
	Version string      `json:"version"`
	Kernel  string      `json:"kernel"`
	Device  live.Device `json:"device"`
	// Sniffer is what the card granted, with the verbs back end.
	Sniffer    *sniffer.Setup `json:"sniffer"`
	Duration   time.Duration  `json:"duration_ns"`
	Frames     uint64         `json:"frames"`
	RoCEFrames uint64         `json:"roce_frames"`
	// PortPackets is what the RDMA port counted meanwhile.
	PortPackets stats.Maybe[uint64] `json:"port_packets"`
	Dropped     *uint64             `json:"dropped"`
	Notices     []string            `json:"notices"`
	// Failure is why the capture did not start, or ended early.
	Failure string `json:"failure,omitempty"`

	summary Summary
}

// Try captures on a device for a second, and keeps no frame. Its error is also in the trial.
func Try(ctx context.Context, device string, options live.Options) (Trial, error) {
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	t := Trial{Kernel: strings.TrimSpace(string(kernel)), Device: live.Device{Name: device}, Notices: []string{}}
	plan := Plan{Devices: []string{device}, Job: Job{Live: options, Output: Output{Path: os.DevNull}}, Duration: trialLength, Quiet: true}
	summaries, err := plan.Record(ctx, Console{Out: io.Discard, Warn: func(format string, args ...any) {
		t.Notices = append(t.Notices, fmt.Sprintf(format, args...))
	}})
	if err == nil {
		s := summaries[0]
		t.summary, t.Device, t.Sniffer, t.Duration, err = s, s.Device, s.Setup, s.Duration, s.Fault
		t.Frames, t.RoCEFrames, t.PortPackets, t.Dropped = s.Frames, s.RoCEFrames, s.PortPackets, s.Dropped()
	} else if listed, _ := live.Devices(options.Sysfs); len(listed) > 0 {
		if i := slices.IndexFunc(listed, func(d live.Device) bool { return d.Name == device }); i >= 0 {
			t.Device = listed[i]
		}
	}
	if err != nil {
		t.Failure = err.Error()
	}
	return t, err
}

// Write writes the trial as text. Its Failure is left to the caller.
func (t Trial) Write(w io.Writer, style render.Style) error {
	page, d := render.NewPage(style), t.Device
	if d.Kind == "" {
		return nil
	}
	field := func(ink render.Ink, label, text string) { page.Paragraph(ink, fmt.Sprintf("  %-10s", label), text) }
	page.Heading(fmt.Sprintf("%s, tried with %s by roce-pcap %s on Linux %s", d.Name, d.Backend, t.Version, t.Kernel))
	rate := "rate unknown"
	if d.Speed > 0 {
		rate = human.Rate(float64(d.Speed))
	}
	field(render.Plain, "Device", fmt.Sprintf("driver %s, firmware %s, %s, %s", cmp.Or(d.Driver, "unknown"), cmp.Or(d.Firmware, "unknown"), d.State, rate))
	var steps []sniffer.Step
	if t.Sniffer != nil {
		steps = t.Sniffer.Steps
	}
	for _, step := range steps {
		ink := render.Plain
		if step.Because != "" {
			ink = render.Yellow
		}
		field(ink, strings.ToUpper(step.Name[:1])+step.Name[1:], step.String())
	}
	if t.Duration > 0 {
		field(render.Plain, "Captured", human.Count(t.Frames, "frame")+" in "+human.Duration(int64(t.Duration)))
		writeDrops(page, t.summary)
		field(render.Plain, "Coverage", coverageOf(t.summary))
	}
	for _, notice := range t.Notices {
		if !slices.ContainsFunc(steps, func(s sniffer.Step) bool { return strings.HasSuffix(notice, s.String()) }) {
			field(render.Yellow, "Note", notice)
		}
	}
	if t.Duration > 0 && t.Frames == 0 {
		field(render.Yellow, "Note", "with no frame, this proves only that the device opens; try again while a job or ib_write_bw runs")
	}
	_, err := w.Write(page.Bytes())
	return err
}
