package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

const (
	// rollCallWait is twice Slurm's default MessageTimeout, after which it gives up on a node itself.
	rollCallWait = 20 * time.Second
	// maxProbes bounds the srun processes that run at once.
	maxProbes = 32
	// maxSkew is how far a node's clock may seem off before the captures risk not overlapping.
	maxSkew = time.Second
	// maxWarnings keeps a warning that every node gives from filling the screen.
	maxWarnings = 20
)

// Job is a Slurm job whose nodes are to report.
type Job struct {
	ID    string
	Nodes []string
	// Program is roce-pcap's path on the nodes.
	Program     string
	SrunOptions []string
	// Timeout is how long a node may take to answer, and again to report once its capture has ended.
	Timeout time.Duration
	// Tell gets what the user should hear at once.
	Tell func(format string, args ...any)

	// sniffer is the program to carry to the nodes, once one has answered that it has none.
	sniffer []byte
}

// Nodes lists the nodes in a Slurm host list such as "gpu[01-64]" or, if that is empty, those of the job.
func Nodes(ctx context.Context, jobID, hostList string) ([]string, error) {
	if hostList == "" {
		words, err := askSlurm(ctx, "squeue", "--noheader", "--jobs="+jobID, "--states=RUNNING", "--format=%N")
		if err != nil {
			return nil, err
		}
		if hostList = strings.Join(words, ","); hostList == "" {
			return nil, fmt.Errorf("job %s is not running", jobID)
		}
	}
	nodes, err := askSlurm(ctx, "scontrol", "show", "hostnames", hostList)
	if err == nil && len(nodes) == 0 {
		err = fmt.Errorf("%q names no node", hostList)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(nodes, func(node string) bool {
		repeat := seen[node]
		seen[node] = true
		return repeat
	}), err
}

func askSlurm(ctx context.Context, name string, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*rollCallWait)
	defer cancel()
	out, err := exec.CommandContext(ctx, name, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s: %s", name, cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()))
	} else if err != nil {
		return nil, fmt.Errorf("running Slurm's %s: %w", name, err)
	}
	return strings.Fields(string(out)), nil
}

// RollCall runs the program with args on every node, returns the nodes that
// answer and how long the slowest took, and records the others as failed. It comes
// first because srun gives up a whole step when it cannot start on one node.
func (j *Job) RollCall(ctx context.Context, folder *Folder, args []string) (up []string, slowest time.Duration, err error) {
	for _, host := range j.Nodes {
		if err := folder.expect(host); err != nil {
			return nil, 0, err
		}
	}
	var (
		mu       sync.Mutex
		answered = map[string]bool{}
	)
	call := func(nodes ...string) *step {
		wait := min(j.Timeout, rollCallWait)
		ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("it did not answer within %v", wait))
		defer cancel()
		s := &step{onMessage: folder.learn}
		s.run(ctx, j, nodes, args)
		mu.Lock()
		defer mu.Unlock()
		for _, host := range nodes {
			p := s.nodes[host]
			answered[host], slowest = p.answered, max(slowest, p.took)
			if p.lacksSniffer && j.sniffer == nil {
				j.sniffer = ownSniffer()
			}
			if p.skew.Abs() > maxSkew {
				j.Tell("%s: its clock seems %v off, so its capture may not overlap the others", host, p.skew.Round(100*time.Millisecond))
			}
		}
		return s
	}
	call(j.Nodes...)
	silent := slices.DeleteFunc(slices.Clone(j.Nodes), func(host string) bool { return answered[host] })
	var probes errgroup.Group
	probes.SetLimit(maxProbes)
	for _, host := range silent {
		probes.Go(func() error {
			if s := call(host); !s.nodes[host].answered && ctx.Err() == nil {
				return errors.Join(folder.settle(host), folder.Fail(fleet.Origin{Host: host, Failure: s.failure(host)}))
			}
			return nil
		})
	}
	if err := probes.Wait(); err != nil || ctx.Err() != nil {
		return nil, 0, cmp.Or(err, errInterrupted)
	}
	return slices.DeleteFunc(slices.Clone(j.Nodes), func(host string) bool { return !answered[host] }), slowest, nil
}

var errInterrupted = errors.New("collect was interrupted")

// Gather runs the program with args on the nodes, and stores each report as it
// arrives. The nodes have until Timeout after busyUntil. Whatever has not
// reported by then is recorded as failed. The error is that of writing the folder.
func (j *Job) Gather(ctx context.Context, folder *Folder, nodes, args []string, busyUntil time.Time) error {
	running, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(errInterrupted) })()
	hung := fmt.Errorf("it hung, or needs longer than --timeout %v", j.Timeout)
	defer time.AfterFunc(time.Until(busyUntil)+j.Timeout, func() { cancel(hung) }).Stop()

	in := inbox{folder: folder, owed: map[string][]string{}, heard: map[string]bool{}}
	warnings := 0
	s := &step{input: j.sniffer, onMessage: in.take, onWarning: func(host, line string) {
		if warnings++; warnings <= maxWarnings {
			j.Tell("%s: %s", host, line)
		}
	}}
	s.run(running, j, nodes, args)
	if warnings > maxWarnings {
		j.Tell("the nodes gave %d more warnings", warnings-maxWarnings)
	}
	for _, host := range nodes {
		owed := in.owed[host]
		if len(owed) == 0 && !in.heard[host] {
			owed = []string{""}
		}
		in.note(folder.settle(host))
		for _, device := range owed {
			in.note(folder.Fail(fleet.Origin{Host: host, Device: device, Failure: s.failure(host)}))
		}
	}
	return in.err
}

// inbox stores what the nodes send, and keeps track of what they still owe.
type inbox struct {
	folder *Folder
	owed   map[string][]string // devices, by host
	heard  map[string]bool
	err    error
}

func (in *inbox) note(err error) { in.err = cmp.Or(in.err, err) }

func (in *inbox) take(host string, m message) {
	in.owed[host] = append(in.owed[host], m.Devices...)
	if m.Origin == nil {
		return
	}
	origin := *m.Origin
	origin.Host, in.heard[host] = host, true
	in.owed[host] = slices.DeleteFunc(in.owed[host], func(device string) bool { return device == origin.Device })
	if len(m.Report) > 0 {
		in.note(in.folder.Add(origin, append(m.Report, '\n')))
	} else {
		origin.Failure = cmp.Or(origin.Failure, "it sent an empty report")
		in.note(in.folder.Fail(origin))
	}
	if len(in.owed[host]) == 0 {
		in.note(in.folder.settle(host))
	}
}
