package triage

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// files maps a ticket's names to their content.
type files map[string]string

func triageOf(t *testing.T, in Inputs, expect rules.Expect) *report.Report {
	t.Helper()
	sorted, err := Sort(context.Background(), in)
	if err != nil {
		t.Fatal(err)
	}
	defer sorted.Close()
	r, err := Run(context.Background(), Job{Command: "triage", Expect: expect, Warn: t.Errorf, Sorted: sorted})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func triageFiles(t *testing.T, ticket files, expect rules.Expect) *report.Report {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range ticket {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return triageOf(t, Inputs{Names: []string{"."}}, expect)
}

// outline gives the findings in order: a note in brackets, and a culprit after an equals sign.
func outline(r *report.Report) string {
	var all []string
	for _, f := range r.Findings {
		word := strings.TrimSuffix(f.ID+"="+f.Culprit, "=")
		if f.Severity == finding.Info {
			word = "(" + word + ")"
		}
		all = append(all, word)
	}
	return strings.Join(all, " ")
}

// failure is the line that host number from logs of its peer, at some second.
func failure(second, from, to, status int) string {
	return fmt.Sprintf("[2026-06-11 10:00:%02d] gpu%d:1:2 [0] net_ib.cc:9 NCCL WARN NET/IB: Got completion from peer 198.51.100.%d<4000> "+
		"with status=%d opcode=0 len=0 vendor err 1 (Send) localGid ::ffff:192.0.2.%[2]d remoteGids::ffff:192.0.2.%[3]d hca mlx5_0\n", second, from, to, status)
}

func TestLogs(t *testing.T) {
	const flap = "mlx5_core 0000:1a:00.1 eth3: Link up\nmlx5_core 0000:1a:00.1 eth3: Link down\n"
	otherRail := func(line string) string { return strings.ReplaceAll(line, "192.0.2.", "192.0.3.") }
	for name, test := range map[string]struct{ log, want string }{
		"a timeout blames nobody":       {failure(0, 1, 2, 12) + failure(0, 1, 2, 5), "no-response"},
		"both ends of one pair":         {failure(0, 1, 2, 12) + failure(0, 2, 1, 12), "no-response"},
		"flushes alone":                 {failure(0, 1, 2, 5), ""},
		"two hosts time out on a third": {failure(0, 1, 3, 12) + failure(0, 2, 3, 12) + failure(0, 3, 1, 12), "no-response=192.0.2.3"},
		"on two of its cards":           {failure(0, 1, 3, 12) + otherRail(failure(0, 2, 3, 12)+failure(0, 3, 2, 5)), "no-response=gpu3"},
		"one host's log proves nothing": {failure(0, 1, 2, 12) + failure(0, 1, 3, 12), "no-response no-response"},
		"but beside the others' logs":   {failure(0, 1, 2, 12) + failure(0, 1, 3, 12) + failure(9, 2, 3, 5) + failure(9, 3, 2, 5), "no-response=192.0.2.1"},
		"two cards of one peer":         {failure(0, 1, 2, 12) + otherRail(failure(0, 1, 2, 12)) + failure(9, 4, 5, 5) + failure(9, 5, 4, 5), "no-response"},
		"an unrelated pair":             {failure(0, 1, 3, 12) + failure(0, 2, 3, 12) + failure(1, 4, 5, 12), "no-response no-response no-response"},
		"a later wave":                  {failure(30, 4, 1, 12) + failure(0, 1, 3, 12) + failure(1, 2, 3, 12), "no-response=192.0.2.3"},
		"many pairs":                    {failure(0, 1, 2, 12) + failure(0, 3, 4, 12) + failure(0, 5, 6, 12) + failure(0, 7, 8, 12), "no-response"},
		"a local error comes first":     {failure(5, 1, 2, 12) + failure(0, 2, 1, 4), "host-error=192.0.2.2 no-response"},
		"no receive posted":             {failure(0, 1, 2, 13), "receiver-not-ready=192.0.2.2"},
		"refused":                       {failure(0, 1, 2, 10), "fatal-nak"},
		"bad response":                  {failure(0, 1, 2, 7), "host-error=192.0.2.2"},
		"general error":                 {failure(0, 1, 2, 21), "host-error"},
		"no error":                      {"gpu1:1:2 [0] NCCL INFO Using network IB\n", ""},
		"sockets":                       {"gpu1:1:2 [0] NCCL INFO Using network Socket\n", "no-roce"},
		"a link set up":                 {flap + flap, "(link-fault)"},
		"a link that flaps":             {strings.Repeat(flap, 4), "link-fault=eth3"},
		"a bus error":                   {"mlx5_core 0000:3b:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer\n", "pcie-fault=0000:3b:00.0"},
		"a corrected one":               {"mlx5_core 0000:3b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer\n", ""},
		"an unused port":                {"mlx5_core 0000:1a:00.1 eth3: Link down\n", ""},
		"a module":                      {"mlx5_core 0000:1a:00.0: Port module event[error]: module 0, Cable error\n", "link-fault=0000:1a:00.0"},
	} {
		t.Run(name, func(t *testing.T) {
			r := triageFiles(t, files{"job.log": test.log}, rules.Expect{})
			if got := outline(r); got != test.want || r.Verdict.Coverage.Complete {
				t.Errorf("got %q, want %q; complete: %v", got, test.want, r.Verdict.Coverage.Complete)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	dscp26, none, lossy := rules.Expect{DSCP: []int{26}, PCP: []int{3}, CNPDSCP: []int{48}, ECT: true}, rules.Expect{}, rules.Expect{ECT: true}
	on := func(host, command string) string { return "root@" + host + ":~# " + command + "\n" }
	qos := func(host, trust string, pfc int) string {
		bits := []string{"0", "0", "0", "0", "0", "0", "0", "0", "0"}
		bits[pfc] = "1"
		return on(host, "mlnx_qos -i eth2") + "Priority trust state: " + trust + "\nPFC configuration:\n enabled " + strings.Join(bits[:8], " ") + "\n"
	}
	const off = 8
	class := func(host string, tos int) string {
		return on(host, "cat /sys/class/infiniband/mlx5_0/tc/1/traffic_class") + fmt.Sprintf("Global tclass=%d\n", tos)
	}
	nvue := func(pfc, marked string, priority int) string {
		return on("leaf1", "nv show qos roce") + fmt.Sprintf("mode lossless lossless\ncongestion-mode ECN\nenabled-tc %s\npfc-priority %s\n"+
			"RoCE PCP/DSCP->SP mapping configurations\n3 3 24,25,26 %d\nRoCE SP->TC mapping and ETS configurations\n3 3 3 DWRR-50%%\n", marked, pfc, priority)
	}
	eos := func(second string) string {
		return "leaf1#show priority-flow-control\nGlobal PFC : Enabled\nEt1 D - -\nEt2 " + second + "\n"
	}
	ecn := func(priority int) string {
		return fmt.Sprintf("/sys/class/net/eth2/ecn/roce_np/enable/%d:0\n", priority)
	}
	mtu := func(bytes int, state string) string {
		return fmt.Sprintf("hca_id: mlx5_0\n port: 1\n state: PORT_%s (4)\n active_mtu: %d (5)\n", state, bytes)
	}
	bus := func(class string, width int) string {
		return fmt.Sprintf("1a:00.0 %s: Example\n LnkCap: Port #0, Speed 32GT/s, Width x16\n LnkSta: Speed 32GT/s, Width x%d\n", class, width)
	}
	gids := func(index int) string {
		return on("gpu1", "show_gids; env") + fmt.Sprintf("mlx5_0 1 1 fe80::1 v2 eth2\nmlx5_0 1 3 ::ffff:c000:201 192.0.2.1 v2 eth2\nNCCL_IB_GID_INDEX=%d\n", index)
	}
	for name, test := range map[string]struct {
		ticket files
		expect rules.Expect
		want   string
	}{
		"right throughout":           {files{"a": class("gpu1", 106) + qos("gpu1", "dscp", 3), "b": nvue("3", "0,3", 3)}, dscp26, ""},
		"PFC on another priority":    {files{"a": class("gpu1", 106) + qos("gpu1", "dscp", 4)}, none, "lossy-priority=gpu1"},
		"in two nameless files":      {files{"a": "Global tclass=106\n", "b": "prio-pfc 0:off 1:off 2:off 3:off 4:on 5:off 6:off 7:off\ndscp-prio 26:3\n"}, none, "lossy-priority"},
		"no DSCP is known":           {files{"a": qos("gpu1", "dscp", 4)}, none, ""},
		"the DSCP given as the ToS":  {files{"a": class("gpu1", 26)}, dscp26, "qos-mismatch=gpu1"},
		"the forced class wins":      {files{"a": class("gpu1", 106) + "NCCL_IB_TC=0\n" + qos("gpu1", "dscp", 3)}, dscp26, ""},
		"a log's class":              {files{"a": qos("gpu1", "dscp", 3), "b": "gpu1:1:2 [0] NCCL INFO NCCL_IB_TC set by environment to 160.\n"}, none, "lossy-priority=gpu1"},
		"the CM's default":           {files{"a": on("gpu1", "cma_roce_tos -d mlx5_0") + "0\n" + qos("gpu1", "dscp", 3)}, none, "(qos-mismatch)"},
		"PCP is trusted":             {files{"a": qos("gpu1", "pcp", 3)}, dscp26, "lossy-priority=gpu1"},
		"as a tagged design wants":   {files{"a": qos("gpu1", "pcp", 3)}, rules.Expect{PCP: []int{3}}, ""},
		"no PFC, and no design":      {files{"a": qos("gpu1", "dscp", off)}, none, "(lossy-priority)"},
		"no PFC, by design":          {files{"a": qos("gpu1", "dscp", off)}, lossy, ""},
		"no PFC, unlike the switch":  {files{"a": qos("gpu1", "dscp", off), "b": nvue("3", "3", 3)}, none, "lossy-priority=gpu1"},
		"the switch maps otherwise":  {files{"a": class("gpu1", 106) + qos("gpu1", "dscp", 3), "b": nvue("4", "3,4", 4)}, none, "lossy-priority=gpu1"},
		"no priority in common":      {files{"a": qos("gpu1", "dscp", 3), "b": eos("E A W 4")}, none, "lossy-priority=gpu1 (lossy-priority)"},
		"a port that may be unused":  {files{"a": eos("E A W 3")}, dscp26, "(lossy-priority)"},
		"every port off":             {files{"a": eos("D - -")}, dscp26, "lossy-priority=leaf1"},
		"hosts mark differently":     {files{"a": class("gpu1", 106) + class("gpu2", 2)}, none, "qos-inconsistent"},
		"but share a queue":          {files{"a": class("gpu1", 106) + class("gpu2", 98)}, none, "(qos-inconsistent)"},
		"no CNPs":                    {files{"a": ecn(3)}, dscp26, "ecn-disabled=eth2"},
		"on another priority":        {files{"a": ecn(5)}, dscp26, ""},
		"on some priority":           {files{"a": ecn(3)}, none, "(ecn-disabled)"},
		"the switch does not mark":   {files{"a": nvue("3", "0", 3)}, dscp26, "ecn-disabled=leaf1"},
		"off in firmware":            {files{"a": "ROCE_CC_PRIO_MASK_P1 0\n"}, none, "ecn-disabled"},
		"on in firmware":             {files{"a": "ROCE_CC_PRIO_MASK_P1 8\n"}, dscp26, ""},
		"802.3x":                     {files{"a": "Pause parameters for eth2:\nRX: on\nTX: off\n"}, dscp26, "global-pause=eth2"},
		"MTUs differ":                {files{"a": mtu(4096, "ACTIVE"), "b": mtu(1024, "ACTIVE")}, none, "(mtu-mismatch)"},
		"on a port that is down":     {files{"a": mtu(4096, "ACTIVE"), "b": mtu(1024, "DOWN")}, none, "(link-fault)"},
		"a spare port is down":       {files{"a": mtu(4096, "ACTIVE") + strings.Replace(mtu(1024, "DOWN"), "_0", "_1", 1)}, none, ""},
		"a narrow bus":               {files{"a": bus("Ethernet controller", 8)}, none, "pcie-fault=1a:00.0"},
		"its state alone":            {files{"a": "LnkSta: Speed 8GT/s (downgraded), Width x16 (ok)\n"}, none, "pcie-fault"},
		"of a mainboard's port":      {files{"a": bus("Ethernet controller: BCM5720 Gigabit", 8) + bus("Ethernet controller", 16)}, none, ""},
		"of a bridge":                {files{"a": bus("PCI bridge", 8) + bus("Ethernet controller", 16)}, none, ""},
		"a link-local GID":           {files{"a": gids(1)}, none, "(unroutable-gid)"},
		"that a timeout came from":   {files{"a": gids(1), "b": failure(0, 1, 2, 12)}, none, "unroutable-gid=gpu1 no-response"},
		"a routable GID":             {files{"a": gids(3), "b": failure(0, 1, 2, 12)}, none, "no-response"},
		"a log and settings, pasted": {files{"a": failure(0, 1, 2, 13) + qos("gpu1", "pcp", 3)}, dscp26, "receiver-not-ready=192.0.2.2 lossy-priority=gpu1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := triageFiles(t, test.ticket, test.expect)
			if got := outline(r); got != test.want || r.Verdict.Coverage.Complete {
				t.Errorf("got %q, want %q; complete: %v", got, test.want, r.Verdict.Coverage.Complete)
			}
			for _, in := range r.Inputs {
				if in.Problem != "" {
					t.Errorf("%s: %s", in.Name, in.Problem)
				}
			}
		})
	}
}

func demoFiles(t *testing.T) (*demo.Ticket, files) {
	t.Helper()
	truth, all := demo.NewTicket(), files{}
	for _, file := range truth.Files(capture.Section{}) {
		var b strings.Builder
		if err := file.Write(&b); err != nil {
			t.Fatal(err)
		}
		all[file.Name] = b.String()
	}
	return truth, all
}

func TestOneStory(t *testing.T) {
	_, ticket := demoFiles(t)
	r := triageFiles(t, ticket, rules.Expect{})
	alarms := slices.DeleteFunc(r.Findings, func(f finding.Finding) bool { return f.Severity == finding.Info })
	if len(alarms) != 3 || alarms[0].ID != rules.LossyPriority || alarms[0].Culprit != "gpu1" ||
		alarms[1].ExplainedBy != alarms[0].ID || alarms[2].ID != rules.NoResponse || alarms[2].ExplainedBy != rules.PacketLoss {
		t.Fatalf("got %s", outline(r))
	}
	loss := alarms[1].Evidence
	for _, file := range []string{"gpu2-after.txt", "leaf1.txt", "job.log"} {
		if !slices.ContainsFunc(loss.Lines, func(l finding.Line) bool { return l.File == file && l.Number > 0 }) || len(loss.Frames) == 0 {
			t.Errorf("the loss does not cite both frames and %s: %+v", file, loss)
		}
	}
}

func TestOneStoryWithoutTheCapture(t *testing.T) {
	_, ticket := demoFiles(t)
	delete(ticket, "gpu1.pcapng")
	if got := outline(triageFiles(t, ticket, rules.Expect{})); !strings.HasPrefix(got, "lossy-priority=gpu1 packet-loss=leaf1 no-response") || strings.Count(got, rules.PacketLoss) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestALogsQPLeadsToItsFrames(t *testing.T) {
	truth, all := demoFiles(t)
	// As a local error, it joins no finding of the capture, and so must find the frames itself.
	log := strings.Replace(all["job.log"], "RETRY_EXC_ERR(12)", "LOC_PROT_ERR(4)", 1)
	otherQP := strings.Replace(log, fmt.Sprint("qp_num=", truth.QP), "qp_num=9999", 1)
	for text, want := range map[string]bool{log: true, otherQP: false} {
		r := triageFiles(t, files{"a.pcapng": all["gpu1.pcapng"], "job.log": text}, rules.Expect{})
		f := r.Findings[slices.IndexFunc(r.Findings, func(f finding.Finding) bool { return f.ID == rules.HostError })]
		if got := len(f.Evidence.Frames) > 0 && strings.Contains(f.Evidence.Filter, fmt.Sprintf("%#x", truth.QP)); got != want {
			t.Errorf("frames %v and filter %q; want some: %v", f.Evidence.Frames, f.Evidence.Filter, want)
		}
	}
}

func TestSettingsAreHeldAgainstTheCapturesDSCP(t *testing.T) {
	_, all := demoFiles(t)
	for priority, want := range map[string]bool{"3": false, "5": true} {
		qos := "PFC enabled: " + priority + "\nIEEE 8021QAZ APP TLV:\nAPP#0:\nPriority: 3\nSel: 5\nDSCP: 26\n"
		r := triageFiles(t, files{"a.pcapng": all["gpu1.pcapng"], "qos": "IEEE 8021QAZ PFC TLV:\n" + qos}, rules.Expect{})
		if got := strings.Contains(outline(r), rules.LossyPriority); got != want {
			t.Errorf("PFC on %s: %s", priority, outline(r))
		}
	}
}

func TestNamesStayTextInCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "-x; $(rm) 'y'"
	if err := os.WriteFile(name, []byte(failure(0, 1, 2, 12)), 0o666); err != nil {
		t.Skip(err)
	}
	steps := triageOf(t, Inputs{Names: []string{name}}, rules.Expect{}).NextSteps
	if got, want := steps[len(steps)-1].Commands[0], `roce-pcap triage './-x; $(rm) '\''y'\''' new/`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACopyOfSysfsIsOneInput(t *testing.T) {
	const port = "gpu1/sys/class/infiniband/mlx5_0/ports/1/hw_counters/"
	r := triageFiles(t, files{port + "out_of_sequence": "7\n", port + "packet_seq_err": "0\n"}, rules.Expect{})
	if len(r.Inputs) != 1 || r.Inputs[0].Kind != rules.CountersInput || len(r.Counters) != 2 {
		t.Errorf("inputs %+v, counters %+v", r.Inputs, r.Counters)
	}
}

func TestCountersAreFoundDeepInOutputThatHeldNoneBefore(t *testing.T) {
	var output strings.Builder
	for step := 0; output.Len() < 2*maxSample; step++ {
		fmt.Fprintf(&output, "step %d | loss 2.%d\n", step, step)
	}
	r := triageFiles(t, files{
		"1": output.String(), "2": output.String(), "3": output.String() + "link mlx5_0/1 out_of_sequence 2 packet_seq_err 0\n",
	}, rules.Expect{})
	if kinds := fmt.Sprint(r.Inputs[0].Kind, " ", r.Inputs[1].Kind, " ", r.Inputs[2].Kind); kinds != "unread unread counters" {
		t.Errorf("taken for %s", kinds)
	}
}

func TestSettingsInASnapshotAreJudged(t *testing.T) {
	snapshot := func(pfc int) files {
		return files{"gpu1.json": fmt.Sprintf(`{"format": "roce-pcap-counters", "version": 1, "host": "gpu1",
			"sets": [{"source": "hw_counters", "device": "mlx5_0", "port": 1, "values": {"out_of_sequence": 0}}],
			"settings": [{"device": "mlx5_0", "name": "netdev", "text": "eth2"}, {"device": "mlx5_0", "name": "traffic-class", "values": [106]},
			{"device": "eth2", "name": "trust", "text": "dscp"}, {"device": "eth2", "name": "pfc", "values": [%d]}]}`, pfc)}
	}
	for pfc, want := range map[int]string{3: "", 4: "lossy-priority=gpu1"} {
		if got := outline(triageFiles(t, snapshot(pfc), rules.Expect{})); got != want {
			t.Errorf("PFC on %d: got %q, want %q", pfc, got, want)
		}
	}
}

func FuzzTriage(f *testing.F) {
	for _, pattern := range []string{"logs/*", "settings/*"} {
		paths, _ := filepath.Glob(filepath.Join("..", "..", "testdata", pattern))
		for _, path := range paths {
			data, _ := os.ReadFile(path)
			f.Add(string(data))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		sorted, err := Sort(context.Background(), Inputs{Names: []string{"-"}, Stdin: strings.NewReader(text), StdinName: "in"})
		if err != nil {
			return
		}
		defer sorted.Close()
		r, err := Run(context.Background(), Job{Expect: rules.Expect{DSCP: []int{26}, PCP: []int{3}}, Warn: t.Logf, Sorted: sorted})
		if err == nil && r.Verdict.Level == "clean" && r.Result == nil {
			t.Error("one text earned an all-clear")
		}
	})
}
