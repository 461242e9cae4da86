package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// SlowServer is the ID of this finding.
const SlowServer = "slow-server"

const (
	// fewestCommands of one kind make a median.
	fewestCommands = 10
	// fewestFailures rule out a probe, or a path that was just switched.
	fewestFailures = 3
	// A command hangs from hungTimes the 99th percentile on, and hungFloor.
	hungTimes, hungFloor = 100, int64(100 * time.Millisecond)
	// slowServerFloor is the least excess that counts: a cache hit and a read from flash differ by about half as much.
	slowServerFloor = int64(200 * time.Microsecond)
)

func slowServerRule() Rule {
	return Rule{
		ID:    SlowServer,
		Title: "One storage server is many times slower than its like",
		Meaning: `It completes NVMe-oF commands or RPCs far later than other servers complete the same kind. The time is split into the transfer of the data,
			and the rest, which is the server's own: its queue and its media.`,
		Test: `Of ten or more commands of one kind, the median takes five times that of the other servers, and 200 us more; ten times, if there is only one other.
			It is only a note where the transfer takes most of the difference. A command that is still open after 100 ms, and 100 times
			the 99th percentile, is a warning too. The capture must hold the command headers: see capture --storage-headers.`,
		Next:   `Look at that server's drives, its queue depth and its CPU, and at whether it gets more or larger commands than the others.`,
		Live:   true,
		Checks: []Check{perPoint((*judge).slowServers)},
	}
}

func (j *judge) slowServers() []finding.Finding {
	return checkEach(j.Services, func(s *analyze.Service) *finding.Finding {
		slow := checkEach(s.Kinds, func(kind *analyze.CommandKind) *finding.Finding { return j.slowKind(s, *kind) })
		if hung := j.hungServer(s); hung != nil || len(slow) == 0 {
			return hung
		}
		return new(slices.MaxFunc(slow, func(a, b finding.Finding) int {
			return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), cmp.Compare(a.Count, b.Count))
		}))
	})
}

func (j *judge) hungServer(s *analyze.Service) *finding.Finding {
	if s.OpenFor < max(hungTimes*s.Latency.P99, hungFloor) || j.Capture.Excerpt {
		return nil
	}
	return &finding.Finding{
		ID: SlowServer, Severity: finding.Warning, Hosts: []string{s.Server.String()}, Culprit: s.Server.String(), Count: uint64(s.Open),
		Headline: "A storage server has stopped completing commands",
		Summary: fmt.Sprintf("%s has left %s uncompleted when the capture ends, the oldest for %s; it usually takes %s.",
			s.Server, human.Count(s.Open, s.Protocol+" command"), human.Duration(s.OpenFor), human.Duration(s.Latency.P50)),
		Evidence: j.evidence(nil, hostFilter(s), noted{s.OldestOpen, "never completes"}),
	}
}

// failingServers is a check of host-error: a server that fails reads and writes.
func (j *judge) failingServers() (found []finding.Finding) {
	for i := range j.Services {
		var failed, all uint64
		s := &j.Services[i]
		for _, k := range s.Kinds {
			if k.Kind == "read" || k.Kind == "write" {
				failed, all = failed+k.Failed, all+k.Latency.Count
			}
		}
		if failed > 0 {
			found = append(found, finding.Finding{
				ID: HostError, Severity: severityIf(failed >= fewestFailures, finding.Warning, finding.Info), Hosts: []string{s.Server.String()},
				Culprit: s.Server.String(), Count: failed, Evidence: finding.Evidence{Filter: hostFilter(s)},
				Summary: fmt.Sprintf("%s completes %s of %s %s reads and writes with an error.", s.Server, human.Number(failed), human.Number(all), s.Protocol),
				Next:    "Read that server's log and its drives' error counters; the network delivered these commands.",
			})
		}
	}
	return found
}

func hostFilter(s *analyze.Service) string {
	return fmt.Sprintf("%s.addr==%s", ipField(s.Server), s.Server)
}

func (j *judge) slowKind(s *analyze.Service, kind analyze.CommandKind) *finding.Finding {
	var others []analyze.CommandKind
	for _, other := range j.Services {
		for _, k := range other.Kinds {
			if other.Server != s.Server && other.Protocol == s.Protocol && k.Kind == kind.Kind && k.Latency.Count >= fewestCommands {
				others = append(others, k)
			}
		}
	}
	if len(others) == 0 || kind.Latency.Count < fewestCommands || kind.Kind == "admin" || j.Capture.Excerpt {
		return nil
	}
	slices.SortStableFunc(others, func(x, y analyze.CommandKind) int { return cmp.Compare(x.Latency.P50, y.Latency.P50) })
	usual, own, times := others[len(others)/2], kind.Latency.P50, int64(manyTimes)
	if len(others) == 1 {
		times *= 2
	}
	if own < times*usual.Latency.P50 || own-usual.Latency.P50 < slowServerFloor {
		return nil
	}
	f := &finding.Finding{
		ID: SlowServer, Severity: finding.Info, Hosts: []string{s.Server.String()}, Count: kind.Latency.Count,
		Summary: fmt.Sprintf("%s takes %s over %s %s commands, %d times the %s of %s.", s.Server, human.Duration(own), s.Protocol, kind.Kind,
			own/max(usual.Latency.P50, 1), human.Duration(usual.Latency.P50), human.Count(len(others), "other server")),
		Details: []string{fmt.Sprintf("Over %s, on average %s is the server's own time and %s the transfer; on the median other server, %s and %s.",
			human.Count(kind.Latency.Count, "command"), human.Duration(kind.ServerTime), human.Duration(kind.Transfer),
			human.Duration(usual.ServerTime), human.Duration(usual.Transfer))},
		Evidence: j.evidence(nil, hostFilter(s),
			noted{kind.SlowestCommand, "the slowest command"}, noted{kind.SlowestCompletion, "its completion"}),
	}
	switch {
	case kind.Transfer-usual.Transfer > kind.ServerTime-usual.ServerTime:
		f.Details = append(f.Details, "Most of the difference is in the transfer, so larger commands or the network are to blame, not the server.")
	case 2*j.slowestACK(s) > kind.ServerTime-usual.ServerTime:
		f.Details = append(f.Details, "Its ACKs take about as long, so the time goes on the way to it and back, not in the server.")
	default:
		f.Severity, f.Culprit = finding.Warning, s.Server.String()
	}
	return f
}

// slowestACK is the longest typical time in which the server's card acknowledged a client.
func (j *judge) slowestACK(s *analyze.Service) (ns int64) {
	for i := range j.Flows {
		if f := &j.Flows[i]; f.Dst == s.Server && f.Pace != nil {
			ns = max(ns, f.Pace.ACK.Value)
		}
	}
	return ns
}
