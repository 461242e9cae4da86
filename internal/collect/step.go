package collect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// srunGrace is how long srun gets to end its step before it is killed.
	srunGrace = 3 * time.Second
	// maxLine bounds a line of output. Ours are far shorter, and others are only quoted.
	maxLine = 2000
)

// step is one run of srun, with one task on each of its nodes.
type step struct {
	// onMessage gets each whole message, and onWarning each line of a node's standard error. Both may be nil.
	onMessage func(host string, m message)
	onWarning func(host, line string)

	// input, if any, goes to every node's standard input.
	input []byte

	started time.Time
	mu      sync.Mutex
	nodes   map[string]*progress
	byTask  map[string]*progress
	// complaint is the first error that names no node.
	complaint string
	// ended says why srun was stopped, if it did not end by itself.
	ended error
}

// progress is what one node has said so far.
type progress struct {
	host           string
	partial        []byte
	answered, done bool
	lacksSniffer   bool
	// took is how long its answer took, and skew its clock minus ours when that arrived.
	took, skew time.Duration
	// complaint is the first error about it.
	complaint string
}

// run returns once srun has ended, which it is made to when ctx does.
func (s *step) run(ctx context.Context, job *Job, nodes, args []string) {
	s.nodes, s.byTask = map[string]*progress{}, map[string]*progress{}
	s.started = time.Now()
	for _, host := range nodes {
		s.nodes[host] = &progress{host: host}
	}
	n, input := strconv.Itoa(len(nodes)), "none"
	if s.input != nil {
		input = "all"
	}
	cmd := exec.CommandContext(ctx, "srun", slices.Concat([]string{
		"--jobid=" + job.ID, "--job-name=roce-pcap", "--nodelist=" + strings.Join(nodes, ","),
		"--nodes=" + n, "--ntasks=" + n, "--ntasks-per-node=1",
		// Share the job's resources, and claim none that its own steps could be waiting for.
		"--overlap", "--mem=0", "--gres=none", "--cpu-bind=none", "--mpi=none",
		// One node's failure must not end the others' work.
		"--no-kill", "--kill-on-bad-exit=0", "--wait=0",
		"--input=" + input, "--output=all", "--error=all", "--label",
	}, job.SrunOptions, []string{job.Program}, args)...)
	cmd.Stdin = bytes.NewReader(s.input)
	cmd.Stdout, cmd.Stderr = &lineWriter{take: s.takeOutput}, &lineWriter{take: s.takeError}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, srunGrace
	// What srun says of tasks that we end ourselves is not why they failed.
	defer context.AfterFunc(ctx, func() { s.stop(context.Cause(ctx)) })()
	err := cmd.Run()
	s.stop(context.Cause(ctx))
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && ctx.Err() == nil {
		s.complaint = err.Error()
	}
}

func (s *step) stop(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = cause
}

func (s *step) takeOutput(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host, data, last, ok := splitLine(line)
	p := s.nodes[host]
	if !ok || p == nil || p.done {
		return
	}
	if task, _, ok := cutLabel(line); ok {
		s.byTask[task] = p
	}
	if len(p.partial) < maxWireMessage {
		p.partial = append(p.partial, data...)
	}
	if !last {
		return
	}
	m, err := unpack(p.partial)
	p.partial = nil
	if err != nil {
		p.complaint = cmp.Or(p.complaint, "its output came back damaged")
		return
	}
	if m.Clock != 0 {
		p.lacksSniffer = m.LacksSniffer
		p.answered, p.took, p.skew = true, time.Since(s.started), time.Until(time.Unix(0, m.Clock))
	}
	p.done = m.Done
	if s.onMessage != nil {
		s.onMessage(host, m)
	}
}

func (s *step) takeError(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil || strings.TrimSpace(line) == "" {
		return
	}
	task, text, labelled := cutLabel(line)
	if p := s.byTask[task]; labelled && p != nil {
		if s.onWarning != nil {
			s.onWarning(p.host, strings.TrimPrefix(text, "roce-pcap: "))
		}
		return
	}
	if !labelled && !strings.Contains(line, "error") {
		return
	}
	text = strings.TrimPrefix(text, "srun: error: ")
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" :,()", r) }) {
		if p := s.nodes[word]; p != nil {
			p.complaint = cmp.Or(p.complaint, "srun says: "+strings.TrimPrefix(text, word+": "))
			return
		}
	}
	s.complaint = cmp.Or(s.complaint, "srun says: "+text)
}

// cutLabel splits off the task number that --label puts before a task's lines.
func cutLabel(line string) (task, text string, ok bool) {
	task, text, _ = strings.Cut(line, ": ")
	task = strings.TrimSpace(task)
	if _, err := strconv.Atoi(task); err != nil {
		return "", line, false
	}
	return task, text, true
}

// failure says why a node did not finish.
func (s *step) failure(host string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	stopped := ""
	if s.ended != nil {
		stopped = fmt.Sprint(s.ended)
	}
	if len(s.nodes) == 1 { // then every error is about this node, and the first says most
		return cmp.Or(s.complaint, s.nodes[host].complaint, stopped, "it ended without a report")
	}
	return cmp.Or(s.nodes[host].complaint, stopped, s.complaint, "it ended without a report")
}

// lineWriter hands on each whole line, cut to maxLine.
type lineWriter struct {
	take func(string)
	line []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.line = append(w.line, piece[:min(len(piece), maxLine-len(w.line))]...)
		if piece[len(piece)-1] == '\n' {
			w.take(strings.TrimRight(string(w.line), "\r\n"))
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}
