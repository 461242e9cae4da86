//go:build linux && root

package live

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/pcapgo"

	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
	"github.com/roce-pcap/roce-pcap/internal/testkit/veth"
)

// patience bounds every wait. It is only ever used up by a failure.
const patience = 30 * time.Second

// rig is one build, a link of its own whose near end is cap0, and a folder to work in.
type rig struct {
	*testing.T
	*veth.Link
	binary, dir string
	env         []string // added for each shell line
}

func newRig(t *testing.T, build func() (string, error)) *rig {
	t.Helper()
	t.Parallel()
	binary, err := build()
	must(t, err)
	link, err := veth.New("cap0")
	must(t, err)
	t.Cleanup(func() { must(t, link.Close()) })
	return &rig{T: t, Link: link, binary: binary, dir: t.TempDir()}
}

// onBothBuilds runs a test on the static build and on the libpcap one.
func onBothBuilds(t *testing.T, test func(*rig)) {
	t.Parallel()
	t.Run("static", func(t *testing.T) { test(newRig(t, static)) })
	t.Run("libpcap", func(t *testing.T) { test(newRig(t, libpcap)) })
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) read(name string) string {
	data, err := os.ReadFile(r.path(name))
	must(r.T, err)
	return string(data)
}

// write replaces a file in one step, so that a reader never finds it empty.
func (r *rig) write(name, text string) {
	must(r.T, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r.T, os.WriteFile(r.path("new"), []byte(text), 0o644))
	must(r.T, os.Rename(r.path("new"), r.path(name)))
}

func (r *rig) sendWrites(count int) {
	r.Helper()
	must(r.T, r.Far.Send(count, func(i int) []byte { return sample.Write(uint32(i), 256) }))
}

func (r *rig) sendSamples(from veth.End) {
	r.Helper()
	frames := sample.Frames()
	must(r.T, from.Send(len(frames), func(i int) []byte { return frames[i].Data }))
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// process is a shell line that runs at the near end, with roce-pcap in its path.
type process struct {
	*rig
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

// shell starts a line, and collects both of its outputs.
func (r *rig) shell(line string) *process {
	r.Helper()
	log, err := os.CreateTemp(r.TempDir(), "log")
	must(r.T, err)
	defer log.Close()
	p := &process{rig: r, cmd: r.Near.Command("bash", "-o", "pipefail", "-c", line), log: log.Name(), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.dir, log, log
	p.cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(r.binary)+":"+os.Getenv("PATH"))
	p.cmd.Env = append(p.cmd.Env, r.env...)
	must(r.T, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	r.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.ended
		if r.Failed() {
			r.Logf("$ %s\n%.3000s", line, p.output())
		}
	})
	return p
}

// capture starts roce-pcap capture, and returns once it takes frames.
func (r *rig) capture(args string) *process {
	r.Helper()
	return r.shell("exec roce-pcap capture -B 8MiB " + args).await("capturing on")
}

// output is what has been written so far, with wrapped lines joined up.
func (p *process) output() string {
	data, _ := os.ReadFile(p.log)
	return regexp.MustCompile(`\n {5,}`).ReplaceAllString(string(data), " ")
}

func (p *process) await(text string) *process {
	p.Helper()
	p.eventually(text, func() bool { return strings.Contains(p.output(), text) })
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.Helper()
	must(p.T, p.cmd.Process.Signal(s))
	return p
}

// ends waits for the exit status, and for output that matches each pattern.
func (p *process) ends(status int, patterns ...string) *process {
	p.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.Fatal("it did not end")
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.Errorf("exit status %d, want %d", got, status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(p.output()) {
			p.Errorf("the output does not match %q", pattern)
		}
	}
	return p
}

func (p *process) interrupt(patterns ...string) {
	p.Helper()
	p.signal(os.Interrupt).ends(0, patterns...)
}

type frame struct {
	data   string
	length int
	time   time.Time
}

func (f frame) String() string { return fmt.Sprintf("%x (%d on the wire)", f.data, f.length) }

// frames reads a file with gopacket's reader, and has libpcap's vouch that it ends on a whole block.
func (r *rig) frames(name string) []frame {
	r.Helper()
	if output, err := exec.Command("tcpdump", "--count", "-r", r.path(name)).CombinedOutput(); err != nil {
		r.Fatalf("tcpdump on %s: %v\n%s", name, err, output)
	}
	reader, err := pcapgo.NewNgReader(strings.NewReader(r.read(name)), pcapgo.DefaultNgReaderOptions)
	must(r.T, err)
	var frames []frame
	for {
		data, info, err := reader.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return frames
		}
		must(r.T, err)
		frames = append(frames, frame{string(data), info.Length, info.Timestamp})
	}
}

// wantWrites checks that frames are the headers of those from sendWrites, in order from first.
func (r *rig) wantWrites(frames []frame, first, count int) {
	r.Helper()
	if len(frames) != count {
		r.Fatalf("got %d frames, want %d", len(frames), count)
	}
	for i, f := range frames {
		if want := sample.Write(uint32(first+i), 256); f.data != string(want[:70]) || f.length != len(want) {
			r.Fatalf("frame %d is %x, of %d bytes on the wire", i, f.data, f.length)
		}
	}
}

// wantSamples checks that a file holds the wanted samples, each cut to keep bytes.
func (r *rig) wantSamples(name string, keep func(sample.Frame) int) {
	r.Helper()
	got := r.frames(name)
	for _, want := range sample.Frames() {
		if keep(want) == 0 {
			continue
		}
		if len(got) == 0 || got[0].data != string(want.Data[:keep(want)]) || got[0].length != len(want.Data) {
			r.Fatalf("%s: got %v, want the first %d bytes of %x", want.Name, got[:min(len(got), 1)], keep(want), want.Data)
		}
		got = got[1:]
	}
	if len(got) > 0 {
		r.Errorf("%d frames too many, first %x", len(got), got[0].data)
	}
}

func headers(f sample.Frame) int { return f.Keep }

// fakeRDMA makes an RDMA device on cap0 in the sysfs at ./sys. Only Soft-RoCE has a parent.
func (r *rig) fakeRDMA(name string, soft bool) {
	dir := "sys/class/infiniband/" + name
	for file, text := range map[string]string{
		"link_layer": "Ethernet", "state": "4: ACTIVE", "rate": "100 Gb/sec (4X EDR)",
		"gids/0": "::ffff:192.0.2.2", "gid_attrs/ndevs/0": "cap0", "gid_attrs/types/0": "RoCE v2",
		"hw_counters/sent_pkts": "0", "hw_counters/rcvd_pkts": "0",
	} {
		r.write(dir+"/ports/1/"+file, text)
	}
	if soft {
		r.write(dir+"/parent", "cap0")
	}
}

func (r *rig) countPackets(device, count string) {
	r.write("sys/class/infiniband/"+device+"/ports/1/hw_counters/rcvd_pkts", count)
}
