package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/recorder"
)

// minFileSize leaves a rotated file room for frames beside its own header.
const minFileSize = 10_000

func captureCommand() command {
	return command{
		name:    "capture",
		args:    "-i DEVICE -w FILE [FILTER] [-- COMMAND...]",
		summary: "Save RoCE traffic, with the counters before and after, as pcapng",
		about: `DEVICE is an RDMA device (mlx5_0, mlx5_0:2, rxe0) or a netdev; 'roce-pcap devices'
			lists them. It takes RoCE v1 and v2, pause frames, LLDP, ICMP errors and mirror tunnels, and
			keeps only their headers, since payloads are users' data. --host and --qp narrow that
			choice, and the libpcap build takes a FILTER expression in its place.

			The capture runs until Ctrl-C, -d or -c, or for as long as COMMAND runs. The file also
			holds the device's counters from before and after, the host's addresses, the link speed
			and the drop counts, so analyze and compare need no further flags.

			Capture on a hardware RDMA device goes through the program roce-pcap-verbs and the host's
			libibverbs. That path has not been run on hardware; 'roce-pcap devices --test' tries it.`,
		examples: []example{
			{"ten seconds on an RDMA device", "roce-pcap capture -i mlx5_0 -w a.pcapng -d 10s"},
			{"for the length of a test", "roce-pcap capture -i mlx5_0 -w a.pcapng -- ib_write_bw -d mlx5_0 node2"},
			{"one peer's traffic", "roce-pcap capture -i mlx5_0 -w a.pcapng --host 10.0.0.7"},
			{"the last gigabyte from a mirror port", "roce-pcap capture -i eth2 -w span.pcapng -C 100 -W 10"},
			{"two ports, at the same instant on every host", "roce-pcap capture -i mlx5_0,mlx5_1 -w '{host}-{device}.pcapng' --start-at 14:30 -d 1s"},
		},
		setup: func(flags *pflag.FlagSet) action {
			c := addCaptureFlags(flags)
			return func(ctx context.Context, args []string) error {
				plan, err := c.plan(args, flags.ArgsLenAtDash())
				if err != nil {
					return err
				}
				ctx, release := liveContext(ctx)
				defer release()
				summaries, err := plan.Record(ctx, console())
				if err != nil {
					return err
				}
				return recorder.Faults(summaries)
			}
		},
	}
}

type captureFlags struct {
	given             recorder.Plan
	fileSize, startAt string
	port              uint16
	device            *deviceFlags
}

func addCaptureFlags(flags *pflag.FlagSet) *captureFlags {
	c := &captureFlags{}
	flags.StringSliceVarP(&c.given.Devices, "interface", "i", nil, "capture on `DEVICE`; repeat it for several")
	flags.StringVarP(&c.given.Job.Path, "write", "w", "", "write to `FILE`, or - for standard output; {host} and {device} are filled in")
	flags.VarP((*span)(&c.given.Duration), "duration", "d", "stop after `DURATION`")
	flags.Uint64VarP(&c.given.Job.Count, "count", "c", 0, "stop after `COUNT` frames")
	flags.StringVar(&c.startAt, "start-at", "", "wait until `TIME`: a time of day, RFC 3339 or Unix seconds")
	flags.StringVarP(&c.fileSize, "file-size", "C", "", "start a new file at `SIZE`; a bare number is MB")
	flags.IntVarP(&c.given.Job.Files, "file-count", "W", 0, "with -C, keep only the last `COUNT` files")
	flags.BoolVar(&c.given.Job.Force, "force", false, "replace an existing file, once the capture has succeeded")
	flags.BoolVarP(&c.given.Quiet, "quiet", "q", false, "print only warnings and errors")
	addSelectionFlags(flags, &c.given.Job.Selection.Hosts, &c.given.Job.Selection.QPs)
	flags.Uint16Var(&c.port, "port", 0, "take UDP `PORT` as RoCEv2 too")
	c.device = addDeviceFlags(flags)
	return c
}

// plan checks the command line. The arguments from dash on, if it is not -1, are a command to run.
func (c *captureFlags) plan(args []string, dash int) (plan recorder.Plan, err error) {
	plan = c.given
	plan.Job.Application = application()
	if dash >= 0 {
		if args, plan.Command = args[:dash], args[dash:]; len(plan.Command) == 0 {
			return plan, usagef("no command follows --")
		}
	}
	if plan.Job.Live, err = c.device.options(args, c.port); err != nil {
		return plan, err
	}
	if plan.StartAt, err = parseStart(c.startAt); err != nil {
		return plan, err
	}
	if c.fileSize != "" {
		var ok bool
		if plan.Job.FileSize, ok = parseSize(c.fileSize, 1e6); !ok || plan.Job.FileSize < minFileSize {
			return plan, usagef("-C %q: want a size of at least 10kB, such as 100MB", c.fileSize)
		}
	}
	return plan, checkPlan(plan)
}

func checkPlan(p recorder.Plan) error {
	job := p.Job
	switch {
	case len(p.Devices) == 0:
		return usagef("-i DEVICE is needed; '%s devices' lists them", program)
	case job.Path == "":
		return usagef("-w FILE is needed; to see findings without a file, use '%s watch'", program)
	case len(slices.Compact(slices.Sorted(slices.Values(p.Devices)))) < len(p.Devices):
		return usagef("-i names a device twice")
	case len(p.Devices) > 1 && !strings.Contains(job.Path, "{device}"):
		return usagef("each device needs a file of its own: put {device} in -w")
	case job.Files < 0 || job.Files > 0 && job.FileSize == 0:
		return usagef("-W takes a positive count, and needs -C to say how large each file is")
	case job.Path == recorder.Stdout && job.FileSize > 0:
		return usagef("-C cannot rotate standard output")
	case job.Path == recorder.Stdout && isTerminal(os.Stdout):
		return usagef("-w - would write pcapng to the terminal; pipe it, as in: | %s packets -", program)
	case slices.Contains([]string{".gz", ".zst"}, filepath.Ext(job.Path)):
		return usagef("-w %s: captures are not compressed as they are written; use -w - and a pipe", job.Path)
	}
	return nil
}
