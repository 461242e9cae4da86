package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// startDelay gives srun time to reach every node, beyond what the roll call took.
const startDelay = 2 * time.Second

// Outcome is what a run gathered.
type Outcome struct {
	folder *Folder
	kept   string // the pattern of the captures that stay on the nodes
}

// FromFiles makes the reports in a new folder from captures on this machine, which args name as [Local] reads them.
func (w Work) FromFiles(ctx context.Context, args []string, dir, version string) (Outcome, error) {
	origins, err := Local(args)
	if err != nil {
		return Outcome{}, err
	}
	folder, err := NewFolder(dir, version)
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{folder: folder}, w.analyseAll(ctx, origins, nil, folder)
}

// Run has srun run the program on the nodes: first to see who answers, then with args, which stand for the work.
// An empty nodeList means all the job's nodes. The reports go to the new folder dir.
func (j *Job) Run(ctx context.Context, nodeList, dir, version string, work Work, args []string) (outcome Outcome, err error) {
	if nodeList == "" && j.ID == os.Getenv("SLURM_JOB_ID") {
		nodeList = os.Getenv("SLURM_JOB_NODELIST") // unlike squeue, it still has the nodes that have since failed
	}
	if j.Nodes, err = Nodes(ctx, j.ID, nodeList); err != nil {
		return outcome, err
	}
	folder, err := NewFolder(dir, version)
	if err != nil {
		return outcome, err
	}
	outcome.folder = folder
	if j.Program == "" {
		if j.Program, err = os.Executable(); err != nil {
			return outcome, err
		}
	}
	j.Tell("calling %s of job %s", human.Count(len(j.Nodes), "node"), j.ID)
	nodes, launch, err := j.RollCall(ctx, folder, []string{"collect", "--node-role", RoleAnswer})
	if err != nil || len(nodes) == 0 {
		return outcome, err
	}
	args, busyUntil := slices.Concat(args, []string{"--node-role", RoleWork}), time.Now()
	if plan := work.Plan; work.OnNodes == "" {
		if plan.StartAt.IsZero() {
			plan.StartAt = time.Now().Add(startDelay + launch)
		}
		if j.sniffer != nil {
			args[len(args)-1] = RoleWorkWithSniffer
		}
		args = append(args, "--start-at", plan.StartAt.UTC().Format(time.RFC3339Nano), "--write", plan.Job.Path)
		busyUntil, outcome.kept = busyUntil.Add(max(time.Until(plan.StartAt), 0)+plan.Duration), plan.Job.Path
		j.Tell("capturing on %s for %v, from %s", human.Count(len(nodes), "node"), plan.Duration, plan.StartAt.Format(time.TimeOnly))
	} else {
		j.sniffer = nil
	}
	return outcome, j.Gather(ctx, folder, nodes, args, busyUntil)
}

// Write names who failed, and says what to run next. With no report at all, the job was not done.
func (o Outcome) Write(w io.Writer, warn func(format string, args ...any)) error {
	const named = 20
	reports, failed := o.folder.Tally()
	for _, origin := range failed[:min(len(failed), named)] {
		warn("no report from %s: %s", origin.Name(), origin.Failure)
	}
	if len(failed) > named {
		warn("nor from %s more, which fleet lists", human.Number(len(failed)-named))
	}
	if reports == 0 {
		return errors.New("no report was made")
	}
	text := human.Count(reports, "report") + " in " + o.folder.Dir
	if len(failed) > 0 {
		text += ", and " + human.Number(len(failed)) + " missing"
	}
	if o.kept != "" {
		text += ". The captures stay on the nodes as " + o.kept
	}
	_, err := fmt.Fprintf(w, "%s.\nNext: roce-pcap fleet %s\n", human.Safe(text), human.Safe(human.ShellWord(o.folder.Dir)))
	return err
}
