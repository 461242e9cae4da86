package rules_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/runs"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

const microsecond, millisecond = time.Microsecond, time.Millisecond

func viewOf(t *testing.T, traffic *workload.Traffic, view workload.View) *analyze.Result {
	t.Helper()
	r, err := analyze.Run(context.Background(), traffic.Source(view), analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func judged(r *analyze.Result) []finding.Finding {
	return rules.Judge(rules.OfCapture(r, rules.Expect{}))
}

// blamed lists the alarms, each with its culprit.
func blamed(findings []finding.Finding) string {
	var alarms []string
	for _, f := range findings {
		if f.Severity != finding.Info {
			alarms = append(alarms, strings.TrimSpace(f.ID+" "+f.Culprit))
		}
	}
	slices.Sort(alarms)
	return strings.Join(alarms, "; ")
}

func summaryOf(findings []finding.Finding, id string) string {
	if i := slices.IndexFunc(findings, func(f finding.Finding) bool { return f.ID == id }); i >= 0 {
		return findings[i].Summary
	}
	return ""
}

// randomJob returns a ring or tree, and the alarm that it must raise.
func randomJob(seed uint64) (j workload.Job, want string) {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high time.Duration) time.Duration {
		return low + time.Duration(random.Int64N(int64(high-low)))
	}
	j = workload.Job{Seed: seed, Steps: 6, Size: 4096 << random.IntN(3), Compute: between(500*microsecond, 5*millisecond), Jitter: between(microsecond, 200*microsecond)}
	for _, host := range random.Perm(3 + random.IntN(7)) {
		j.Hosts = append(j.Hosts, host+1)
	}
	j.Tree = random.IntN(4) == 0
	j.GrantsAhead = !j.Tree && random.IntN(3) == 0
	switch host := j.Hosts[random.IntN(len(j.Hosts))]; random.IntN(5) {
	case 0, 1:
		j.Straggler, j.Delay = host, between(700*microsecond, 5*millisecond)
	case 2:
		if !j.Tree {
			j.Straggler, j.Delay, j.EveryMessage = host, between(400*microsecond, millisecond), true
		}
	case 3:
		if !j.Tree {
			j.SlowSender, j.Slowdown, j.Size = host, 10+random.IntN(200), 32<<10
			next := j.Hosts[(slices.Index(j.Hosts, host)+1)%len(j.Hosts)]
			want = fmt.Sprintf("slow-path %s -> %s", workload.Address(host), workload.Address(next))
		}
	}
	if j.Straggler != 0 {
		want = "straggler " + workload.Address(j.Straggler).String()
	}
	return j, want
}

func TestRandomJobsNameTheRightStragglerOrNone(t *testing.T) {
	for seed := range uint64(80) {
		j, want := randomJob(seed)
		traffic := j.Play()
		whole := viewOf(t, traffic, workload.View{})
		if got := blamed(judged(whole)); got != want {
			t.Errorf("one mirror: got %q, want %q: %+v", got, want, j)
		}
		if shape := whole.Collective.Shape; (shape == "tree") != j.Tree || !j.Tree && len(whole.Collective.Order) != len(j.Hosts) {
			t.Errorf("got a %s of %v: %+v", shape, whole.Collective.Order, j)
		}
		from := time.Duration(whole.Capture.Duration / int64(4+seed%5))
		if got := blamed(judged(viewOf(t, traffic, workload.View{From: from}))); got != want {
			t.Errorf("from %v: got %q, want %q: %+v", from, got, want, j)
		}
		own := &rules.Facts{}
		for _, host := range j.Hosts {
			r := viewOf(t, traffic, workload.View{Host: host, Offset: time.Duration(host*host) * 977 * millisecond})
			if got := blamed(judged(r)); got != want && got != "" {
				t.Errorf("host %d alone: got %q, want %q or nothing: %+v", host, got, want, j)
			}
			own.Captures = append(own.Captures, rules.Point{Name: fmt.Sprint("gpu", host), Result: r})
		}
		if got := blamed(rules.Judge(own)); got != want {
			t.Errorf("each host's own: got %q, want %q: %+v", got, want, j)
		}
	}
}

func TestStragglerNearMisses(t *testing.T) {
	for name, change := range map[string]func(*workload.Job){
		"late by too little":      func(j *workload.Job) { j.Delay = 200 * microsecond },
		"a trifle of a long step": func(j *workload.Job) { j.Compute = time.Second },
		"late once":               func(j *workload.Job) { j.Steps = 1 },
		"all late by turns":       func(j *workload.Job) { j.Delay, j.Jitter, j.Steps = 0, 3*millisecond, 40 },
	} {
		j := workload.Job{Hosts: []int{1, 2, 3, 4, 5}, Steps: 5, Size: 4096, Compute: millisecond, Straggler: 2, Delay: millisecond}
		change(&j)
		if got := blamed(judged(viewOf(t, j.Play(), workload.View{}))); got != "" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestSlowServer(t *testing.T) {
	const usual = 100 * microsecond
	for _, c := range []struct {
		servers []time.Duration
		want    string
	}{
		{[]time.Duration{usual, usual, 8 * usual}, "slow-server 10.1.0.13"},
		{[]time.Duration{usual, usual, 4 * usual}, ""},
		{[]time.Duration{usual / 10, usual / 10, 2 * usual}, ""},
		{[]time.Duration{usual, 8 * usual}, ""},
		{[]time.Duration{usual, 20 * usual}, "slow-server 10.1.0.12"},
		{[]time.Duration{80 * usual}, ""},
	} {
		for _, rpc := range []bool{false, true} {
			r := viewOf(t, workload.Storage{Servers: c.servers, RPC: rpc, Batches: 8, Depth: 4, Size: 4096}.Play(), workload.View{})
			if got := blamed(judged(r)); got != c.want {
				t.Errorf("%v, RPC %v: got %q, want %q", c.servers, rpc, got, c.want)
			}
			if worst := r.Connections[0]; c.want != "" && !strings.HasSuffix(c.want, worst.Src.String()) {
				t.Errorf("%v: the worst connection is %s", c.servers, worst.Name())
			}
		}
	}
}

func atSpeed(speed uint64, words string) *analyze.Result {
	return scripted(words, analyze.Options{LinkSpeed: speed})
}

// answeredAfter has each of some hosts send ten messages to one, whose ACKs come after the given times.
func answeredAfter(waits ...string) string {
	var words strings.Builder
	for psn := range 10 {
		for host, wait := range waits {
			fmt.Fprintf(&words, ":host=%d:conn=%[1]d w%d +%s a%[2]d +1ms ", host, psn, wait)
		}
	}
	return words.String()
}

func TestSlowACKs(t *testing.T) {
	for _, c := range []struct {
		waits []string
		want  string
	}{
		{[]string{"4us", "9us", "90us"}, "slow-path 10.0.0.5 -> 10.0.0.2"},
		{[]string{"4us", "9us", "35us"}, ""},
		{[]string{"1us", "1us", "15us"}, ""},
		{[]string{"4us", "900us"}, ""},
		{[]string{"900us", "900us", "900us"}, ""},
	} {
		r := atSpeed(0, answeredAfter(c.waits...))
		if got := blamed(judged(r)); got != c.want || c.want != "" && !strings.HasSuffix(c.want, r.Connections[0].Name()) {
			t.Errorf("%v: got %q with %s first, want %q", c.waits, got, r.Connections[0].Name(), c.want)
		}
	}
}

func TestSlowACKsInASmallRing(t *testing.T) {
	for _, c := range []struct {
		hosts, seen int
		want        string
	}{{4, 4, "slow-path 10.0.0.1 -> 10.0.0.3"}, {3, 3, "slow-path 10.0.0.1 -> 10.0.0.3"}, {4, 3, ""}, {2, 2, ""}} {
		var words strings.Builder
		for psn := range 10 {
			for host, wait := range []string{"900us", "4us", "4us", "4us"}[:c.seen] {
				fmt.Fprintf(&words, ":host=%d:conn=%[1]d:peer=%d w%d +%s a%[3]d +1ms ", host, 1+2*((host+1)%c.hosts), psn, wait)
			}
		}
		if got := blamed(judged(atSpeed(0, words.String()))); got != c.want {
			t.Errorf("%d edges of %d: got %q, want %q", c.seen, c.hosts, got, c.want)
		}
	}
}

func TestPFCExcess(t *testing.T) {
	for _, c := range []struct {
		speed uint64
		cycle string
		want  bool
	}{
		{100e9, "p65535 +100us p0 +100us", true},
		{100e9, "p65535 +100us p0 +900us", false},
		{100e9, "p20000 +200us", true},
		{0, "p65535 +100us p0 +100us", true},
		{0, "p20000 +200us", false},
		{0, "p10 +100us p0 +100us", false},
	} {
		findings := judged(atSpeed(c.speed, "w0 a0 "+strings.Repeat(c.cycle+" ", 10)+"w1 a1"))
		if got := summaryOf(findings, rules.PFCExcess); (got != "") != c.want {
			t.Errorf("%q at %d b/s: got %q", c.cycle, c.speed, got)
		}
	}
}

func TestIncastInOneCapture(t *testing.T) {
	burst := func(senders int) string {
		var words strings.Builder
		for psn := range 150 {
			for host := range senders {
				fmt.Fprintf(&words, ":host=%d:conn=%[1]d m%d ", host, psn)
			}
		}
		return words.String()
	}
	// A script's packet of 1,106 bytes on the wire takes a microsecond: 8.8 Gb/s.
	for _, c := range []struct {
		senders int
		speed   uint64
		want    bool
	}{{4, 10e9, true}, {4, 25e9, false}, {2, 10e9, false}, {4, 0, false}} {
		if got := summaryOf(judged(atSpeed(c.speed, burst(c.senders))), rules.Incast); strings.HasPrefix(got, "4 hosts send to 10.0.0.2") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestBottleneckNamesTheSetting(t *testing.T) {
	for want, change := range map[string]func(*workload.Transfer){
		"100 Gb/s is the limit": func(*workload.Transfer) {},
		"2 messages in flight":  func(w *workload.Transfer) { w.Depth, w.RoundTrip = 2, 100*microsecond },
		"max_rd_atomic":         func(w *workload.Transfer) { w.Read, w.RoundTrip = true, 40*microsecond },
		"a rate limit":          func(w *workload.Transfer) { w.Gap = 2 * microsecond },
		"the application":       func(w *workload.Transfer) { w.Think = millisecond },
		"min_rnr_timer":         func(w *workload.Transfer) { w.RefuseOneIn = 2 },
	} {
		w := workload.Transfer{Messages: 30, Size: 64 << 10, Depth: 16, Batch: 1, RoundTrip: 4 * microsecond, Reaction: microsecond}
		change(&w)
		traffic, _ := w.Play()
		if got := summaryOf(judged(viewOf(t, traffic, workload.View{})), rules.Bottleneck); !strings.Contains(got, want) {
			t.Errorf("got %q, want it to name %q", got, want)
		}
	}
}

func TestRegression(t *testing.T) {
	run := func(change func(*workload.Transfer)) runs.Run {
		w := workload.Transfer{Messages: 200, Size: 32 << 10, Depth: 32, RoundTrip: 10 * microsecond, Reaction: microsecond}
		change(&w)
		traffic, _ := w.Play()
		r := viewOf(t, traffic, workload.View{})
		return runs.Run{Result: r, Findings: judged(r), Complete: true}
	}
	good := run(func(*workload.Transfer) {})
	for want, change := range map[string]func(*workload.Transfer){
		"":               func(w *workload.Transfer) { w.Gap, w.RoundTrip = 40, 25*microsecond },
		"goodput":        func(w *workload.Transfer) { w.Gap = 400 },
		"ACK time":       func(w *workload.Transfer) { w.RoundTrip = 50 * microsecond },
		"goodput, loss":  func(w *workload.Transfer) { w.LoseOneIn = 50 },
		"goodput, pause": func(w *workload.Transfer) { w.PauseFor, w.PauseEvery = 50*microsecond, 100*microsecond },
	} {
		bad := run(change)
		d := runs.Compare(good, bad)
		var worse []string
		for _, m := range d.Measures {
			if m.Worse > 0 {
				worse = append(worse, m.Name)
			}
		}
		alarm := blamed(rules.Judge(&rules.Facts{RunFacts: rules.RunFacts{Diff: d}}))
		if got := strings.Join(worse, ", "); got != want || (alarm != "") != (want != "") {
			t.Errorf("got %q and the alarm %q, want %q", got, alarm, want)
		}
		for _, d := range []*runs.Diff{runs.Compare(bad, good), runs.Compare(bad, bad)} {
			if alarm := blamed(rules.Judge(&rules.Facts{RunFacts: rules.RunFacts{Diff: d}})); alarm != "" {
				t.Errorf("%s: a run that is no worse got %q", want, alarm)
			}
		}
	}
}

func TestRegressionOfStorageAtTheSameRate(t *testing.T) {
	run := func(takes, think time.Duration) runs.Run {
		s := workload.Storage{Servers: []time.Duration{takes, takes}, Batches: 20, Depth: 2, Size: 4096, Think: think}
		return runs.Run{Result: viewOf(t, s.Play(), workload.View{}), Complete: true}
	}
	good := run(100*microsecond, 2*millisecond)
	for takes, want := range map[time.Duration]bool{150 * microsecond: false, millisecond: true} {
		d := runs.Compare(good, run(takes, 2100*microsecond-takes))
		if got := summaryOf(rules.Judge(&rules.Facts{RunFacts: rules.RunFacts{Diff: d}}), rules.Regression); strings.Contains(got, "worse: command latency") != want {
			t.Errorf("%v: got %q", takes, got)
		}
	}
}

func TestBottleneckDoubtsALinkSpeedThatIsPassed(t *testing.T) {
	traffic, _ := workload.Transfer{Messages: 50, Size: 64 << 10, Depth: 16, RoundTrip: 4 * microsecond}.Play()
	r, err := analyze.Run(t.Context(), traffic.Source(workload.View{}), analyze.Options{LinkSpeed: 25e9})
	if err != nil {
		t.Fatal(err)
	}
	if got := summaryOf(judged(r), rules.Bottleneck); !strings.Contains(got, "25 Gb/s is wrong") {
		t.Errorf("got %q", got)
	}
}

func TestBottleneckLeavesAStalledConnectionOut(t *testing.T) {
	var words strings.Builder
	for psn := range 40 {
		fmt.Fprintf(&words, "w%d a%[1]d ", psn)
	}
	for wait, want := range map[string]bool{"1ms": true, "2s": false} {
		if got := summaryOf(judged(atSpeed(0, words.String()+"w40 +"+wait+" a40")), rules.Bottleneck); (got != "") != want {
			t.Errorf("after %s: got %q", wait, got)
		}
	}
}

func TestInputOnItsWayMakesNoStraggler(t *testing.T) {
	for hosts := 3; hosts <= 8; hosts++ {
		for _, ahead := range []bool{false, true} {
			j := workload.Job{Steps: 10, Size: 4096, Compute: 2 * millisecond, Jitter: 50 * microsecond, GrantsAhead: ahead, FarSender: 2, Distance: 450 * microsecond}
			for host := range hosts {
				j.Hosts = append(j.Hosts, host+1)
			}
			if got := blamed(judged(viewOf(t, j.Play(), workload.View{}))); got != "slow-path 10.1.0.2 -> 10.1.0.3" && (got != "" || hosts > 4) {
				t.Errorf("got %q: %+v", got, j)
			}
		}
	}
}

func TestAJobThatHangsIsNotClean(t *testing.T) {
	ring := workload.Job{Hosts: []int{1, 2, 3, 4}, Steps: 1, Size: 4096, Compute: millisecond, Straggler: 3, Delay: 5 * time.Second}
	if got := blamed(judged(viewOf(t, ring.Play(), workload.View{}))); got != "straggler 10.1.0.3" {
		t.Errorf("one long wait: got %q", got)
	}
	ring.Steps, ring.Delay = 2, 90*millisecond
	ahead := workload.Job{Hosts: []int{1, 2, 3, 4}, Steps: 4, Size: 4096, Compute: millisecond, GrantsAhead: true}
	disk := workload.Storage{Servers: []time.Duration{100 * microsecond}, Batches: 8, Depth: 4, Size: 4096}
	for name, c := range map[string]struct {
		traffic     *workload.Traffic
		until, idle time.Duration
		want        string
	}{
		"a host never joins":      {ring.Play(), 100 * millisecond, 2 * time.Second, "straggler 10.1.0.3"},
		"the capture ends first":  {ring.Play(), 100 * millisecond, 50 * millisecond, ""},
		"the job ends":            {ahead.Play(), time.Second, 2 * time.Second, ""},
		"commands never complete": {disk.Play(), 200 * microsecond, 2 * time.Second, "slow-server 10.1.0.11"},
		"commands are in flight":  {disk.Play(), 200 * microsecond, 50 * millisecond, ""},
		"the disk goes idle":      {disk.Play(), time.Second, 2 * time.Second, ""},
	} {
		if got := blamed(judged(viewOf(t, c.traffic.Stop(c.until, c.idle), workload.View{}))); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAServerThatFailsCommands(t *testing.T) {
	for failing, want := range map[int]string{1: "", 10: "host-error 10.1.0.11"} {
		disk := workload.Storage{Servers: []time.Duration{100 * microsecond}, Batches: 8, Depth: 4, Size: 4096, Failing: failing}
		if got := blamed(judged(viewOf(t, disk.Play(), workload.View{}))); got != want {
			t.Errorf("%d failures: got %q", failing, got)
		}
	}
}
