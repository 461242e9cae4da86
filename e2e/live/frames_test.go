//go:build linux && root

package live

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// The kernel lifts the outer tag off frames that arrive, and leaves it in those that are sent.
func TestEveryKindOfFrameBothWays(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		for name, send := range map[string]func(){"in": func() { r.sendSamples(r.Far) }, "out": func() { r.sendSamples(r.Near) }} {
			p := r.capture("-i cap0 -w " + name)
			send()
			p.interrupt("53 frames captured", "kernel 0, interface 0, roce-pcap 0", "of the 64 packets that cap0 counted")
			r.wantSamples(name, headers)
			if strings.Contains(r.read(name), strings.Repeat(sample.Payload, 4)) {
				r.Errorf("%s holds payload", name)
			}
		}
	})
}

// On older kernels a socket's filter has to fit in 20 KiB, together with the one that replaces it at the stop.
func TestFilterFitsInOlderKernels(t *testing.T) {
	r := newRig(t, static)
	const limit = "/proc/sys/net/core/optmem_max"
	if r.Near.Command("test", "-w", limit).Run() != nil {
		t.Skip("the limit is not the namespace's own, so every other test runs under it")
	}
	r.shell("echo 18000 >"+limit+" && roce-pcap capture -i cap0 -w out -d 0.1 --port 4792").ends(0, "0 frames captured")
}

func TestSnapLength(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		whole, cut := r.capture("-i cap0 -w whole -s 0"), r.capture("-i cap0 -w cut -s 100")
		r.sendSamples(r.Far)
		whole.interrupt("whole frames")
		cut.interrupt()
		for name, snap := range map[string]int{"whole": 9000, "cut": 100} {
			r.wantSamples(name, func(f sample.Frame) int { return min(len(f.Data), snap) * min(f.Keep, 1) })
		}
	})
}

func TestFileIsPrivateAndSelfDescribing(t *testing.T) {
	r := newRig(t, static)
	must(t, r.Near.IP("address", "add", "198.51.100.7/24", "dev", "cap0"))
	before := time.Now()
	p := r.capture("-i cap0 -w out.pcapng --hardware-time")
	r.sendWrites(20)
	p.interrupt("no hardware timestamps on cap0", "stored from before and after")
	if info, err := os.Stat(r.path("out.pcapng")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
	frames := r.frames("out.pcapng")
	if !slices.ContainsFunc(frames, func(f frame) bool { return f.time.Nanosecond()%1000 != 0 }) {
		t.Error("the timestamps are in whole microseconds")
	}
	if first := frames[0].time; first.Before(before) || first.After(time.Now()) {
		t.Errorf("the first frame is stamped %v", first)
	}
	r.shell("roce-pcap analyze --format json out.pcapng").ends(0, `"198\.51\.100\.7"`, `"link_speed_bps": 10000000000`, `"capture_dropped": 0`)
	r.shell("tshark -r out.pcapng -T fields -e infiniband.bth.psn").ends(0, `(?m)^0\n1\n(?s:.*)\n19\n$`)
}

func TestLoopbackRecordsEachFrameOnce(t *testing.T) {
	r := newRig(t, static)
	must(t, r.Near.IP("link", "set", "lo", "up"))
	p := r.capture("-i lo -w out")
	r.Near.Netdev = "lo"
	must(t, r.Near.Send(10, func(i int) []byte { return sample.Write(uint32(i), 256) }))
	p.interrupt("100% of the 10 packets")
	r.wantWrites(r.frames("out"), 0, 10)
}

func TestCountAndDuration(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.capture("-i cap0 -w counted -c 25")
		r.sendWrites(100)
		p.ends(0, "-c 25 was reached", "roce-pcap 0")
		r.wantWrites(r.frames("counted"), 0, 25)
		r.capture("-i cap0 -w timed -d 0.2").ends(0, "0 frames captured", "-d 200ms was reached")
		r.wantWrites(r.frames("timed"), 0, 0)
	})
}

func TestStartAt(t *testing.T) {
	r := newRig(t, static)
	at := time.Now().Add(3 * time.Second)
	p := r.shell("exec roce-pcap capture -i cap0 -w out --start-at " + at.Format(time.RFC3339Nano))
	r.eventually("the file", func() bool { _, err := os.Stat(r.path("out")); return err == nil })
	r.sendWrites(7)
	early := time.Now().Before(at) // false only on a machine too busy to tell
	p.await("capturing on")
	if time.Now().Before(at) {
		t.Error("it started early")
	}
	r.sendWrites(3)
	p.interrupt()
	if early {
		r.wantWrites(r.frames("out"), 0, 3)
	}

	r.shell("roce-pcap capture -i cap0 -w late -d 0.1 --start-at 1700000000").ends(0, "--start-at passed .* ago; starting now")
	p = r.shell(fmt.Sprintf("exec roce-pcap capture -i cap0 -w never --start-at %d", time.Now().Unix()+600)).await("waiting")
	p.signal(os.Interrupt).ends(2, "got SIGINT before the start")
	if _, err := os.Stat(r.path("never")); err == nil {
		t.Error("an empty file was left")
	}
}

func TestRotation(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		all, last := r.capture("-i cap0 -w all.pcapng -C 50kB"), r.capture("-i cap0 -w last.pcapng -C 0.05 -W 3")
		r.sendWrites(5000)
		all.interrupt("5,000 frames captured", "stored from before and after", `analyze all\.part\*\.pcapng`)
		last.interrupt("-W kept the last 3")
		parts := func(stem string) (frames []frame, files int) {
			names, _ := filepath.Glob(r.path(stem + ".part*.pcapng"))
			for _, name := range names {
				frames = append(frames, r.frames(filepath.Base(name))...)
				if size := len(r.read(filepath.Base(name))); size > 50_000 {
					r.Errorf("%s has %d bytes", name, size)
				}
			}
			return frames, len(names)
		}
		frames, _ := parts("all")
		r.wantWrites(frames, 0, 5000)
		frames, files := parts("last")
		r.wantWrites(frames, 5000-len(frames), len(frames))
		if files != 3 {
			r.Errorf("-W 3 left %d files", files)
		}
		r.shell("roce-pcap analyze --format json all.part*.pcapng").ends(0, `"roce_frames": 5000`, `"capture_dropped": 0`)

		r.shell("roce-pcap capture -i cap0 -w last.pcapng -C 1").ends(2, `last\.part\d+\.pcapng already exists`)
		r.capture("-i cap0 -w last.pcapng -C 1 --force").interrupt()
		if frames, files := parts("last"); len(frames) != 0 || files != 1 {
			r.Errorf("--force left %d old frames in %d files", len(frames), files)
		}
	})
}

func TestSeveralDevicesAndNames(t *testing.T) {
	r := newRig(t, static)
	must(t, r.Near.IP("link", "set", "lo", "up"))
	p := r.shell("SLURMD_NODENAME=node7 exec roce-pcap capture -i cap0 -i lo -w '{host}-{device}.pcapng'").await("capturing on cap0 and lo")
	r.sendWrites(5)
	p.interrupt("cap0: 5 frames", "lo: 0 frames")
	r.wantWrites(r.frames("node7-cap0.pcapng"), 0, 5)
	r.wantWrites(r.frames("node7-lo.pcapng"), 0, 0)
}

func TestFilterExpression(t *testing.T) {
	r := newRig(t, libpcap)
	p := r.capture("-i cap0 -w out 'udp port 53 or (vlan 100 and ip)'")
	r.sendSamples(r.Far)
	p.interrupt()
	// The kernel has lifted the outer tag, so the first term takes tagged frames too.
	want := map[string]int{"tagged IPv4": 74, "DNS": 42, "tagged DNS over IPv6": 66}
	r.wantSamples("out", func(f sample.Frame) int { return want[f.Name] })
	if strings.Contains(p.output(), "shifts") {
		t.Error("it warned of a sound filter")
	}
	r.capture("-i cap0 -w trap '(vlan and udp) or udp'").interrupt("'vlan' shifts every term")
	r.shell("roce-pcap capture -i cap0 -w bad udp prot 1; echo $?; ls").ends(0, `filter "udp prot 1": .*\n2\nout\ntrap\n$`)
}

func TestStaticBuildRefusesAnExpression(t *testing.T) {
	newRig(t, static).shell("roce-pcap capture -i cap0 -w out udp").ends(2, "needs the libpcap build")
}

// Hosts before Linux 6.9 give a socket's filter 20 KiB.
func TestFilterFitsAnOlderKernel(t *testing.T) {
	r := newRig(t, static)
	if r.Near.Command("sh", "-c", "echo 20480 >/proc/sys/net/core/optmem_max").Run() != nil {
		t.Skip("this kernel has one limit for all namespaces, which the other tests have met")
	}
	p := r.capture("-i cap0 -w out --storage-headers --port 4792")
	r.sendSamples(r.Far)
	p.interrupt("with those of storage commands")
	r.wantSamples("out", headers)
}

func TestSelectingHostsAndConnections(t *testing.T) {
	r := newRig(t, static)
	all, byHost := r.capture("-i cap0 -w all"), r.capture("-i cap0 -w host --host 192.0.2.0/24")
	sent := r.sendTransfer(50)
	r.sendWrites(30)
	all.interrupt()
	byHost.interrupt("Left out +"+strconv.Itoa(sent)+" frames of other hosts", "100% of the")
	r.wantWrites(r.frames("host"), 0, 30)
	if note := r.note("host"); note.Selection != "--host 192.0.2.0/24" || r.note("all").Selection != "" {
		t.Errorf("the file says %+v", note)
	}

	qp := r.shell("roce-pcap analyze --format json --host 10.1.0.1 all").ends(0).number(`"dst_qp": (\d+)`)
	p := r.capture("-i cap0 -w qp --qp " + strconv.Itoa(qp))
	r.sendWrites(30)
	r.sendTransfer(50)
	p.interrupt()
	r.shell("roce-pcap analyze --format json qp").ends(0, fmt.Sprintf(`"frames": %d,`, sent), `"paired_connections": 1,`, `"hosts": 2,`)
}
