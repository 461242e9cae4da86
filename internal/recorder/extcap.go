package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/roce-pcap/roce-pcap/capture/live"
)

// extcapPrefix keeps our interfaces apart from those of a libpcap that has an RDMA sniffer of its own.
const extcapPrefix = "roce-"

// Extcap answers Wireshark, as its manual page extcap(4) describes.
type Extcap struct {
	Interface string
	Job       Job
}

// WriteInterfaces lists the RoCE ports. One that cannot be captured on is listed too, so that trying it says why.
func (e Extcap) WriteInterfaces(w io.Writer, version string) error {
	text := "extcap {version=" + version + "}\n"
	devices, _ := live.Devices(e.Job.Live.Sysfs) // a build that cannot capture has none to offer
	for _, d := range devices {
		if d.Kind == "rdma" && len(d.RoCEVersions) > 0 && !strings.ContainsAny(d.Name, "{}\n") {
			text += fmt.Sprintf("interface {value=%s%s}{display=RoCE on %[2]s}\n", extcapPrefix, d.Name)
		}
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteLinkTypes lists the one link type.
func (Extcap) WriteLinkTypes(w io.Writer) error {
	_, err := io.WriteString(w, "dlt {number=1}{name=EN10MB}{display=Ethernet}\n")
	return err
}

// WriteOptions lists the flags that Wireshark offers in its dialog.
func (Extcap) WriteOptions(w io.Writer) error {
	_, err := io.WriteString(w, `arg {number=0}{call=--snaplen}{display=Snap length}{type=string}{default=headers}{tooltip=headers, which Wireshark calls malformed; 0 for whole frames with users' data; or a number of bytes}
arg {number=1}{call=--host}{display=Hosts}{type=string}{tooltip=Addresses or networks, apart by commas}
arg {number=2}{call=--qp}{display=Queue pairs}{type=string}{tooltip=Numbers in decimal or 0x hex, apart by commas}
arg {number=3}{call=--storage-headers}{display=Keep storage command headers}{type=boolflag}{tooltip=Those of NVMe-oF and RPC over RDMA, with no user data}
`)
	return err
}

// Capture streams to Wireshark's pipe until ctx ends or Wireshark closes it.
// Wireshark shows whatever reaches the console as an error, and only at the end; so only losses do.
func (e Extcap) Capture(ctx context.Context, console Console) error {
	plan := Plan{Devices: []string{strings.TrimPrefix(e.Interface, extcapPrefix)}, Job: e.Job, Quiet: true}
	summaries, err := plan.Record(ctx, Console{Out: io.Discard, Warn: func(string, ...any) {}})
	if err != nil || errors.Is(summaries[0].Fault, syscall.EPIPE) {
		return err
	}
	warnOfDrops(console, summaries)
	return Faults(summaries)
}
