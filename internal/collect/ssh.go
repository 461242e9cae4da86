package collect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// Host is one host to reach through ssh.
type Host struct {
	// Login is what ssh is given, and Name that without its user.
	Login, Name string
	// Devices, if any, are captured in place of those for all hosts.
	Devices []string
}

// hostPattern lets through nothing that ssh could take for an option, or that a ProxyCommand's shell could act on.
var hostPattern = regexp.MustCompile(`^((?:\w[\w.-]*@)?([\w:][\w.:%-]*))(?:/(.+))?$`)

// ParseHosts reads items of the form [USER@]HOST[/DEVICE]. A host may come again with another device.
func ParseHosts(items []string) (hosts []Host, err error) {
	for _, item := range items {
		match := hostPattern.FindStringSubmatch(strings.TrimSpace(item))
		if match == nil {
			return nil, fmt.Errorf("%q is not HOST, USER@HOST or HOST/DEVICE", item)
		}
		i := slices.IndexFunc(hosts, func(h Host) bool { return h.Name == match[2] })
		if i < 0 {
			i, hosts = len(hosts), append(hosts, Host{Login: match[1], Name: match[2]})
		} else if match[3] == "" || hosts[i].Devices == nil || hosts[i].Login != match[1] {
			return nil, fmt.Errorf("%s is named twice", match[2])
		}
		if match[3] != "" {
			hosts[i].Devices = append(hosts[i].Devices, match[3])
		}
	}
	if len(hosts) == 0 || len(hosts) > compare.MaxPoints {
		return nil, fmt.Errorf("it takes 1 to %d hosts, not %d; for more, use Slurm", compare.MaxPoints, len(hosts))
	}
	return hosts, nil
}

// SSH captures on several hosts at once through the system's ssh.
type SSH struct {
	Hosts   []Host
	Options []string // for ssh
	// Program is roce-pcap's path on the hosts; "" to carry this one there.
	Program string
	Sudo    bool
	// Timeout is how long a host may be silent, but for its capture.
	Timeout time.Duration
	// Tell gets what the user should hear at once. Any goroutine may call it.
	Tell func(format string, args ...any)
}

// Haul is what came back: each host's captures, and the hosts and devices that gave none.
type Haul struct {
	captured []fleet.Origin
	absent   []fleet.Origin
}

// Capture brings the hosts' captures to a new folder. It fails only if none came, or ctx ended.
func (s SSH) Capture(ctx context.Context, plan recorder.Plan, dir string) (haul Haul, err error) {
	if old, _ := os.ReadDir(dir); len(old) > 0 {
		return haul, fmt.Errorf("%s already holds %s; name a new folder", dir, old[0].Name())
	}
	var self []byte
	if s.Program == "" && runtime.GOOS != "linux" {
		s.Program = "roce-pcap" // this build would not run there
	} else if s.Program == "" {
		if self, err = packSelf(); err != nil {
			return haul, fmt.Errorf("read this program, to copy it to the hosts: %w", err)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return haul, err
	}
	for _, c := range s.runSessions(ctx, self, plan, dir) {
		haul.add(c)
	}
	for _, origin := range haul.absent {
		s.Tell("no whole capture from %s: %s", origin.Name(), origin.Failure)
	}
	if len(haul.captured) == 0 {
		_ = os.Remove(dir) // if it is empty
		return haul, errors.New("no capture was made")
	}
	if s.Tell("the captures are in %s; to look again: %s", dir, haul.command()); ctx.Err() != nil {
		return haul, errInterrupted
	}
	return haul, nil
}

// runSessions starts no capture until every host is ready or has failed.
func (s SSH) runSessions(ctx context.Context, self []byte, plan recorder.Plan, dir string) []*session {
	sessions := make([]*session, len(s.Hosts))
	together := func(do func(i int)) {
		var all sync.WaitGroup
		for i := range sessions {
			all.Go(func() { do(i) })
		}
		all.Wait()
	}
	s.Tell("calling %s", human.Count(len(s.Hosts), "host"))
	together(func(i int) { sessions[i] = s.call(ctx, s.Hosts[i], self, plan) })
	if plan.StartAt.IsZero() {
		plan.StartAt = time.Now().Add(startDelay)
	}
	if ready := slices.DeleteFunc(slices.Clone(sessions), func(c *session) bool { return c.failure != "" }); len(ready) > 0 {
		s.Tell("capturing on %s for %v, from %s", human.Count(len(ready), "host"), plan.Duration, plan.StartAt.Format(time.TimeOnly))
	}
	together(func(i int) { sessions[i].fetch(plan, dir) })
	return sessions
}

// add takes a host's captures. Its idle ports are left out of the comparison, unless all were idle.
func (h *Haul) add(c *session) {
	h.absent = append(h.absent, c.absent...)
	files := c.busy
	if len(files) == 0 {
		files = c.idle
	}
	if len(files) > 0 {
		h.captured = append(h.captured, fleet.Origin{Host: c.host.Name, Captures: files})
	}
}

func (h *Haul) command() string {
	command, alone := "roce-pcap compare", len(h.captured) == 1
	if alone {
		command = "roce-pcap analyze"
	}
	for _, origin := range h.captured {
		for _, file := range origin.Captures {
			if !alone {
				file = origin.Host + "=" + file
			}
			command += " " + human.ShellWord(file)
		}
	}
	return command
}

// Fill gives the job a capture point for each host, and tells it who gave none.
func (h *Haul) Fill(job *triage.Job) {
	for _, origin := range h.captured {
		job.CaptureSets = append(job.CaptureSets, compare.Capture{Name: origin.Host, Files: origin.Captures})
	}
	job.Absent = h.absent
}
