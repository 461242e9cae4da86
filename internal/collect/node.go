package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// The roles of the copies that srun and ssh start.
const (
	RoleAnswer = "answer"
	RoleWork   = "work"
	// RoleWorkWithSniffer gets roce-pcap-verbs on its standard input, for a node that has none.
	RoleWorkWithSniffer = "work-with-sniffer"
	RoleSSH             = "ssh"
)

// reportSink takes reports: into a folder, or back over srun.
type reportSink interface {
	Add(origin fleet.Origin, text []byte) error
	Fail(origin fleet.Origin) error
}

// Work is what is done for each host: on the host itself, or here for captures that are here.
type Work struct {
	// Plan is the capture to make. With no device, it takes every active RoCE port.
	Plan recorder.Plan
	// OnNodes, if set, is the pattern of captures to take in place of new ones.
	OnNodes string
	// Analyse reports on the parts of one capture.
	Analyse func(ctx context.Context, files []string) (*report.Report, error)
	Console recorder.Console
}

// RunOnNode does one node's part. What goes wrong is part of its answer, so it fails only if it cannot answer.
func (w Work) RunOnNode(ctx context.Context, role string, in io.Reader, out io.Writer) error {
	if role == RoleSSH {
		return w.serveSSH(ctx, in, out)
	}
	node := Node{Host: recorder.HostName(), Out: out}
	if err := node.Hello(time.Now(), hostAddresses()); err != nil || role == RoleAnswer {
		return err
	}
	if role == RoleWorkWithSniffer {
		if program, _ := io.ReadAll(in); lacksSniffer() { // a copy that is cut short does not start, which is reported
			dir, err := w.unpackSniffer(program)
			defer os.RemoveAll(dir)
			if err != nil {
				w.Console.Warn("%v", err)
			}
		}
	}
	origins, err := w.capturesOf(ctx, node)
	if err != nil {
		err = node.Fail(fleet.Origin{Host: node.Host, Failure: err.Error()})
	} else {
		err = w.analyseAll(ctx, origins, hostAddresses(), node)
	}
	err = cmp.Or(err, node.Done())
	// If any node's task was killed, srun stops reading as soon as the last one ends, and drops what is on its way.
	const outputGrace = time.Second
	time.Sleep(outputGrace)
	return err
}

// capturesOf finds or makes the node's captures. A device that failed has a Failure in their place.
func (w Work) capturesOf(ctx context.Context, node Node) (origins []fleet.Origin, err error) {
	if w.OnNodes != "" {
		origins, err = Match(w.OnNodes, node.Host)
	} else {
		origins, _, err = w.record(ctx, node.Host)
	}
	if err != nil {
		return nil, err
	}
	var devices []string
	for i, o := range origins {
		devices = append(devices, o.Device)
		for j, file := range o.Captures {
			if whole, err := filepath.Abs(file); err == nil { // it will be fetched from elsewhere
				origins[i].Captures[j] = whole
			}
		}
	}
	return origins, node.Announce(devices)
}

// record captures on this host. It returns each device's files or failure, and how many frames it took.
func (w Work) record(ctx context.Context, host string) (origins []fleet.Origin, frames []uint64, err error) {
	if w.Plan.Devices, err = w.devicesHere(); err != nil {
		return nil, nil, err
	}
	w.Plan.Quiet, w.Plan.Partial = true, true
	summaries, err := w.Plan.Record(ctx, w.Console)
	for _, s := range summaries {
		origin := fleet.Origin{Host: host, Device: s.Device.Name, Captures: s.Files}
		if s.Fault != nil {
			origin.Failure = s.Fault.Error()
		}
		origins, frames = append(origins, origin), append(frames, s.Frames)
	}
	return origins, frames, err
}

// devicesHere returns the devices asked for, or else every RoCE port that is up.
func (w Work) devicesHere() ([]string, error) {
	if len(w.Plan.Devices) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(w.Plan.Devices))), nil
	}
	all, err := live.Devices(w.Plan.Job.Live.Sysfs)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range all {
		if d.Kind == "rdma" && len(d.RoCEVersions) > 0 && d.State == "active" {
			names = append(names, d.Name)
		} else if d.Kind == "rdma" && len(d.RoCEVersions) > 0 {
			w.Console.Warn("%s is %s, and is not captured", d.Name, d.State)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("it has no active RoCE port; name a netdev with -i")
	}
	return names, nil
}

// analyseAll turns each origin into a report or a failure. A capture that a
// fault cut short gives both. own are this host's addresses, if the captures were made here.
func (w Work) analyseAll(ctx context.Context, origins []fleet.Origin, own []netip.Addr, sink reportSink) error {
	for _, origin := range origins {
		failure := origin.Failure
		if origin.Failure = ""; len(origin.Captures) > 0 {
			if text, err := w.analyse(ctx, origin, own); err != nil {
				failure = cmp.Or(failure, err.Error())
			} else if err := sink.Add(origin, text); err != nil {
				return err
			} else if failure == "" {
				continue
			} else {
				failure = "its capture ended early: " + failure
			}
		}
		origin.Failure = cmp.Or(failure, "its capture left no file")
		if err := sink.Fail(origin); err != nil {
			return err
		}
	}
	return nil
}

func (w Work) analyse(ctx context.Context, origin fleet.Origin, own []netip.Addr) ([]byte, error) {
	r, err := w.Analyse(ctx, origin.Captures)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s before its analysis was done", recorder.StopCause(ctx))
	} else if err != nil {
		return nil, err
	}
	r.Counters = slices.DeleteFunc(r.Counters, func(row counters.Row) bool { return row.Delta.Known && !row.Moved() })
	if origin.Addresses = fleet.RecordedAddresses(r.Capture); len(origin.Addresses) == 0 {
		origin.Addresses = slices.DeleteFunc(slices.Clone(own), func(a netip.Addr) bool {
			return !slices.ContainsFunc(r.Flows, func(f analyze.Flow) bool { return f.Src == a || f.Dst == a })
		})
	}
	if interfaces := r.Capture.Inputs[0].Interfaces; origin.Device == "" && len(interfaces) == 1 {
		origin.Device = interfaces[0].Name
	}
	return Encode(r, origin)
}

// hostAddresses tells whose traffic is whose in a capture that does not say, as tcpdump's do not.
func hostAddresses() []netip.Addr {
	var own []netip.Addr
	all, _ := net.InterfaceAddrs() // without them, fleet infers what it can
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && !prefix.Addr().IsLoopback() {
			own = append(own, prefix.Addr())
		}
	}
	return own
}
