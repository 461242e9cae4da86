package logs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

// samples gives each sample's events as kind, status, host, device, GIDs, socket, QPs and count.
var samples = map[string][]string{
	"nccl": {
		"completion 12 gpu1",
		"completion 13 gpu2 socket=198.51.100.9",
		"completion 4 gpu3 from=192.0.2.3 to=192.0.2.9 socket=198.51.100.9",
		"completion 10 gpu4 from=2001:db8::4 to=2001:db8::9 socket=198.51.100.9",
		"completion 12 gpu5 mlx5_10 from=192.0.2.5 to=192.0.2.9 socket=198.51.100.9",
		"consequence 5 gpu5 mlx5_10 from=192.0.2.5 to=192.0.2.9 socket=198.51.100.9 x2",
		"completion 9 gpu6 mlx5_0 from=192.0.2.6 to=192.0.2.9 socket=198.51.100.9",
		"completion 12 gpu7 mlx5_0 from=192.0.2.7 to=192.0.2.9 socket=198.51.100.9 qp=0x13a",
		"retrying 0 gpu8 mlx5_1 from=192.0.2.8 to=203.0.113.2",
		"connect 0 gpu8 mlx5_1 from=192.0.2.8 to=203.0.113.2",
		"connect 0 gpu9",
		"link-down 0 gpu9 mlx5_3",
		"consequence 0 gpu9",
		"unknown 0 gpu9",
	},
	"ucx": {
		"completion 12 gpu1 mlx5_0 to=fe80::ff:fe00:2 qp=0x2a7 peer-qp=0x31c8",
		"completion 10 gpu2 mlx5_1 to=192.0.2.9 qp=0x1b2 peer-qp=0x77",
		"completion 13 gpu4 qp=0x4d",
		"connect 0 gpu5 mlx5_2 to=203.0.113.2",
		"completion 12 gpu3 mlx5_0 InfiniBand",
	},
	"perftest": {
		"completion 12 gpu1 from=192.0.2.1 to=192.0.2.2 qp=0x48 peer-qp=0x183 never-worked",
		"completion 10 gpu2",
		"connect 0 gpu3 qp=0x12d",
		"consequence 0 gpu3",
		"socket 0 gpu3",
	},
	"spdk": {"completion 12", "completion 13", "completion 9", "consequence 0", "connect 0"},
	"kernel": {
		"slot 0 gpu1 0000:1a:00.0", "slot 0 gpu1 0000:1a:00.1", "module 0 gpu1 0000:1a:00.0", "link-down 0 gpu1 eth2",
		"completion 12 gpu1 nvme0", "completion 4 gpu1 mlx5_0", "completion 10 gpu1 mlx5_1 qp=0x13a", "health 0 gpu1 0000:1a:00.0",
	},
}

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "testdata", "logs", name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t testing.TB, text string) (*Reader, []string) {
	t.Helper()
	r := NewReader()
	names, err := r.Read("log", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return r, names
}

func describe(events []*Event) (all []string) {
	for _, e := range events {
		words := strings.Fields(fmt.Sprintf("%s %d %s %s", e.Kind, uint8(e.Status), e.Host, e.Device))
		add := func(present bool, format string, args ...any) {
			if present {
				words = append(words, fmt.Sprintf(format, args...))
			}
		}
		add(e.Local.IsValid(), "from=%v", e.Local)
		add(e.Peer.IsValid(), "to=%v", e.Peer)
		add(e.Socket.IsValid(), "socket=%v", e.Socket)
		add(e.QP.Known, "qp=%#x", e.QP.Value)
		add(e.PeerQP.Known, "peer-qp=%#x", e.PeerQP.Value)
		add(e.InfiniBand, "InfiniBand")
		add(e.NeverWorked, "never-worked")
		add(e.Count > 1, "x%d", e.Count)
		all = append(all, strings.Join(words, " "))
	}
	return all
}

func eachLine(change func(string) string) func(string) string {
	return func(text string) string {
		var b strings.Builder
		for l := range strings.Lines(text) {
			b.WriteString(change(strings.TrimSuffix(l, "\n")) + "\n")
		}
		return b.String()
	}
}

func TestSamplesHoweverSaved(t *testing.T) {
	prefix := func(p string) func(string) string {
		return eachLine(func(l string) string {
			if strings.HasPrefix(l, "root@") {
				return l
			}
			return p + l
		})
	}
	ways := map[string]func(string) string{
		"as printed":      func(text string) string { return text },
		"CRLF":            eachLine(func(l string) string { return l + "\r" }),
		"CR":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"no last newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"coloured words":  eachLine(func(l string) string { return strings.ReplaceAll(l, " ", "\x1b[0m \x1b[1;31m") }),
		"no-break spaces": func(text string) string { return strings.ReplaceAll(text, " ", "\u00a0") },
		"torchrun":        prefix("[rank12]:"),
		"srun":            prefix(" 7: "),
		"mpirun":          prefix("[1,3]<stderr>:"),
		"mail":            eachLine(func(l string) string { return "> " + l }),
		"progress bar":    prefix("epoch 3:  41%|####   | 410/1000\r"),
	}
	for name, want := range samples {
		for way, change := range ways {
			r, names := read(t, change(sample(t, name)))
			if diff := cmp.Diff(want, describe(r.Events)); diff != "" || !slices.Equal(names, []string{name}) {
				t.Errorf("%s, %s: read as %v (-want +got):\n%s", name, way, names, diff)
			}
		}
	}
}

func TestWrappedLines(t *testing.T) {
	whole := strings.Split(sample(t, "nccl"), "\n")[6]
	want := samples["nccl"][4:5]
	wrapped := []string{whole[:120] + "\n" + whole[120:], whole[:100] + "\n" + whole[100:200] + "\n" + whole[200:]}
	for i := range whole {
		// The host is known only if the first line reaches into the completion.
		if whole[i] == ' ' && i > strings.Index(whole, " from") && !slices.Contains(terminalWidths, i) {
			wrapped = append(wrapped, whole[:i]+"\n"+whole[i+1:])
		}
	}
	for _, text := range wrapped {
		if r, _ := read(t, text); !slices.Equal(describe(r.Events), want) {
			t.Errorf("%q gave %q", text, describe(r.Events))
		}
	}
}

func TestTheNextLineAddsNothingToAWholeOne(t *testing.T) {
	whole := "h:1:2 [0] NCCL WARN NET/IB : Got completion with error 12, opcode 0, len 0, vendor err 129 localGid ::ffff:192.0.2.1 remoteGid ::ffff:192.0.2.2"
	r, _ := read(t, strings.Repeat(" ", 200-len(whole))+whole+"\n7: step 9\n")
	if got := r.Events[0].Peer.String(); got != "192.0.2.2" {
		t.Errorf("the peer is %s", got)
	}
}

// A block may end anywhere: between a line and the next that completes it, too.
func TestBlockEnds(t *testing.T) {
	text := sample(t, "kernel")
	for cut := 0; cut < len(text); cut += 37 {
		r, _ := read(t, strings.Repeat("\n", blockSize-cut)+text)
		if got := describe(r.Events); !slices.Equal(got, samples["kernel"]) || r.Events[0].Line != blockSize-cut+2 {
			t.Fatalf("cut at %d: %q, the first at line %d", cut, got, r.Events[0].Line)
		}
	}
}

func TestWhatIsKeptBesideEvents(t *testing.T) {
	r, _ := read(t, sample(t, "nccl"))
	if len(r.Settings) != 1 || r.Settings[0].Value() != 106 || r.Settings[0].Line != 2 || fmt.Sprint(r.Sockets) != "map[198.51.100.1:gpu1]" {
		t.Errorf("settings %+v, sockets %v", r.Settings, r.Sockets)
	}
	if e := r.Events[7]; e.Line != 13 || e.Time.Format("15:04:05") != "10:00:01" || r.Lines != 19 {
		t.Errorf("line %d at %v, of %d", e.Line, e.Time, r.Lines)
	}
}

func TestOtherTextIsNoLog(t *testing.T) {
	text := "step 5: loss 0.3\nFailed status check\nwrite to the local address book\nnvme0: request failed with status 7\nusb0: Link down\n"
	if r, names := read(t, text); len(names)+len(r.Events) > 0 {
		t.Errorf("read as %v: %q", names, describe(r.Events))
	}
}

func TestFullDigestKeepsANewStatus(t *testing.T) {
	var b strings.Builder
	for i := range maxEvents + 10 {
		fmt.Fprintf(&b, "h%d:1:2 [0] NCCL WARN NET/IB : Got completion with error 12, opcode 0\n", i)
	}
	r, _ := read(t, b.String()+"last:1:2 [0] NCCL WARN NET/IB : Got completion with error 4, opcode 0\n")
	if last := r.Events[len(r.Events)-1]; r.Omitted != 10 || last.Status != LocalProtection {
		t.Errorf("%d omitted, and the last event is %+v", r.Omitted, last)
	}
}

func TestReadErrorKeepsWhatCameBefore(t *testing.T) {
	r := NewReader()
	_, err := r.Read("log", iotest.TimeoutReader(strings.NewReader(sample(t, "spdk"))))
	if err == nil || len(r.Events) != len(samples["spdk"]) {
		t.Errorf("error %v, with %d events", err, len(r.Events))
	}
}

func FuzzRead(f *testing.F) {
	for name := range samples {
		f.Add([]byte(sample(f, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, names := read(t, string(data))
		lines := bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte("\r")) + 1
		for _, e := range r.Events {
			if e.Line < 1 || e.Line > lines || e.Count == 0 || len(e.Quote) > maxQuote+3 || len(names) == 0 {
				t.Errorf("%+v, in %d lines read as %v", e, lines, names)
			}
		}
	})
}

func TestAWordAfterQPIsNoNumber(t *testing.T) {
	r, _ := read(t, "[1.5] [n1:44 :0] ib_device.c:1286 UCX  ERROR ibv_create_ah(dgid=::ffff:192.0.2.9) for RC DEVX QP connect on mlx5_0 failed: Connection timed out\n")
	if len(r.Events) != 1 || r.Events[0].QP.Known {
		t.Errorf("got %+v", r.Events)
	}
}
