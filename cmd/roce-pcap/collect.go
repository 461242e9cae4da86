package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/collect"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
)

// collectRows keeps a node's report small. The sums that fleet needs do not depend on it.
const collectRows = 50

func collectCommand() command {
	return command{
		name:    "collect",
		args:    "[[HOST[/DEVICE]=]FILE...] [-- SRUN_OR_SSH_OPTION...]",
		summary: "Capture on several hosts at once, through Slurm or ssh",
		about: `Inside a Slurm allocation, or beside the running job that --jobid names, it has srun start a
capture on every node at one instant, on each active RoCE port. Each node analyses its own captures,
which stay there. Only a small JSON report for each device comes back, over srun's output, so no
shared file system is needed. A node that is down, fails or hangs is named, here and by fleet, and
the others still count.

With --on-nodes it analyses captures that already lie on the nodes. With FILE arguments it makes the
same reports from captures on this machine, without Slurm. A FILE is named after its host, or given
as HOST=FILE, or is a pattern with {host} and {device}.

With --ssh it needs no Slurm. It copies itself to each HOST, which may be USER@HOST or HOST/DEVICE,
captures there at one instant, brings the captures back, and compares them. The login must need no
password, and be root's or go with --sudo. Nothing stays on the hosts.

The flags of analyze apply to every capture. Whatever follows -- is passed to srun or ssh.`,
		examples: []example{
			{"both ends of a connection, without Slurm", "roce-pcap collect --ssh gpu1,gpu2 --sudo -d 2s"},
			{"one second on every node of a running job", "roce-pcap collect --jobid 4711 -o reports"},
			{"in an allocation of its own, on two ports", "salloc -N 64 --no-kill roce-pcap collect -i mlx5_0,mlx5_1 -d 5s -o reports"},
			{"captures that the nodes already hold", "roce-pcap collect --jobid 4711 --on-nodes '/var/tmp/{host}-{device}.pcapng' -o reports"},
			{"without Slurm", "roce-pcap collect 'captures/{host}-{device}.pcapng' -o reports"},
		},
		setup: func(flags *pflag.FlagSet) action { return addCollectFlags(flags).run },
	}
}

type collectFlags struct {
	flags                  *pflag.FlagSet
	job                    collect.Job
	work                   collect.Work
	folder, nodes, startAt string
	hosts                  []string
	sudo                   bool
	output                 *outputFlags // for the comparison that ends --ssh
	// role is set on the copies that srun starts.
	role     string
	device   *deviceFlags
	analysis *analyzeFlags
}

func addCollectFlags(flags *pflag.FlagSet) *collectFlags {
	c := &collectFlags{flags: flags, job: collect.Job{Timeout: 2 * time.Minute, Tell: warn}}
	plan := &c.work.Plan
	plan.Duration = time.Second
	flags.StringVarP(&c.folder, "output", "o", "", "write the reports, or --ssh's captures, to a new `FOLDER` (default reports-DATE-TIME or captures-DATE-TIME)")
	flags.StringSliceVar(&c.hosts, "ssh", nil, "capture on the hosts in `LIST` through ssh, and compare the captures here")
	flags.BoolVar(&c.sudo, "sudo", false, "with --ssh, capture under sudo, which must ask for no password")
	flags.StringVar(&c.job.ID, "jobid", "", "run beside Slurm job `ID` (default: the allocation that this runs in)")
	flags.StringVar(&c.nodes, "nodes", "", "only the job's nodes in `LIST`, such as gpu[01-08]")
	flags.Var((*span)(&c.job.Timeout), "timeout", "give up on a node `DURATION` after its capture should have ended")
	flags.StringVar(&c.job.Program, "program", "", "run the `FILE` of that name on the nodes (default: this program's path, or with --ssh a copy of it)")
	flags.StringVar(&c.work.OnNodes, "on-nodes", "", "capture nothing, and analyse the `FILE` that each node holds; it may have {host}, {device} and *")
	flags.StringSliceVarP(&plan.Devices, "interface", "i", nil, "capture on `DEVICE`; repeat it for several (default: every active RoCE port)")
	flags.VarP((*span)(&plan.Duration), "duration", "d", "capture for `DURATION`")
	flags.Uint64VarP(&plan.Job.Count, "count", "c", 0, "stop a device after `COUNT` frames")
	flags.StringVar(&c.startAt, "start-at", "", "start at `TIME`: a time of day, RFC 3339 or Unix seconds (default: in a few seconds)")
	flags.StringVarP(&plan.Job.Path, "write", "w", "", "on each node, capture to `FILE` (default "+collect.CaptureFolder+"/roce-DATE-TIME-{host}-{device}.pcapng)")
	flags.BoolVar(&plan.Job.Force, "force", false, "overwrite existing captures")
	c.device = addDeviceFlags(flags)
	c.analysis = addAnalyzeFlags(flags)
	flags.Lookup("rows").Usage = fmt.Sprintf("keep `N` connections and events in each report, or \"all\" (default %d)", collectRows)
	c.output = addOutputFlags(pflag.NewFlagSet("report", pflag.ContinueOnError)) // apart, since its -o is not ours
	flags.StringVar(&c.output.Format, "format", "", "with --ssh, write the comparison as `FORMAT`: text, json, markdown or html")
	flags.StringVar(&c.output.failOn, "fail-on", "", "with --ssh, exit 1 if a finding reaches `SEVERITY`; else 3 if too little could be judged")
	flags.StringVar(&c.role, "node-role", "", "")
	for _, name := range []string{"node-role", "counters", "counted-host"} { // check refuses the last two
		flags.Lookup(name).Hidden = true
	}
	return c
}

func (c *collectFlags) run(ctx context.Context, args []string) (err error) {
	if c.hosts == nil {
		c.analysis.options.Rows = cmp.Or(c.analysis.options.Rows, collectRows)
	}
	work := &c.work
	work.Analyse, work.Console, work.Plan.Job.Application = c.analysis.files, console(), application()
	if work.Plan.Job.Path == recorder.Stdout {
		return usagef("-w -: each node needs a file to analyse")
	}
	if work.Plan.Job.Live, err = c.device.options(nil, c.analysis.options.Port); err != nil {
		return err
	}
	if work.Plan.StartAt, err = parseStart(c.startAt); err != nil {
		return err
	}
	ctx, release := liveContext(ctx)
	defer release()
	if c.role != "" {
		return work.RunOnNode(ctx, c.role, os.Stdin, os.Stdout)
	}
	own := os.Args[1:]
	if dash := c.flags.ArgsLenAtDash(); dash >= 0 {
		args, c.job.SrunOptions = args[:dash], args[dash:]
		own = own[:len(own)-len(c.job.SrunOptions)-1]
	}
	if err := c.check(len(args) > 0); err != nil {
		return err
	}
	stamp := time.Now().Format("20060102-150405")
	if c.hosts != nil {
		return c.overSSH(ctx, cmp.Or(c.folder, "captures-"+stamp))
	}
	c.folder = cmp.Or(c.folder, "reports-"+stamp)
	work.Plan.Job.Path = cmp.Or(work.Plan.Job.Path, collect.CaptureFolder+"/roce-"+stamp+"-{host}-{device}.pcapng")
	var outcome collect.Outcome
	if len(args) > 0 {
		outcome, err = work.FromFiles(ctx, args, c.folder, version())
	} else {
		outcome, err = c.job.Run(ctx, c.nodes, c.folder, version(), c.work, own)
	}
	if err != nil {
		return err
	}
	return outcome.Write(os.Stdout, warn)
}

// check refuses here whatever every node would refuse.
func (c *collectFlags) check(local bool) error {
	live := []string{"interface", "duration", "count", "start-at", "write", "force", "snaplen", "buffer-size", "storage-headers", "backend", "ssh"}
	if name := c.firstGiven("sudo", "format", "fail-on"); name != "" && c.hosts == nil {
		return usagef("--%s needs --ssh", name)
	}
	if name := c.firstGiven("jobid", "nodes", "write", "force"); name != "" && c.hosts != nil {
		return usagef("--%s is for Slurm; --ssh brings the captures to a new folder here", name)
	}
	if name := c.firstGiven(live...); name != "" && (local || c.work.OnNodes != "") {
		return usagef("--%s is for a new capture, and these captures already exist", name)
	}
	if name := c.firstGiven("jobid", "nodes", "on-nodes", "program", "timeout"); local && (name != "" || len(c.job.SrunOptions) > 0) {
		return usagef("--%s is for Slurm, and FILE arguments are read here, without it", name)
	}
	if name := c.firstGiven("counters", "counted-host"); name != "" {
		return usagef("--%s is for one host; collect uses the counters stored in each capture", name)
	}
	if c.job.ID = cmp.Or(c.job.ID, os.Getenv("SLURM_JOB_ID")); c.job.ID == "" && !local && c.hosts == nil {
		return usagef("this is not a Slurm allocation: give --jobid, run it under salloc or sbatch, use --ssh, or name capture files")
	}
	if path := c.work.Plan.Job.Path; path != "" && len(c.work.Plan.Devices) != 1 && !strings.Contains(path, "{device}") {
		return usagef("each device needs a file of its own: put {device} in -w")
	}
	return c.analysis.check()
}

func (c *collectFlags) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, c.flags.Changed); i >= 0 {
		return names[i]
	}
	return ""
}
