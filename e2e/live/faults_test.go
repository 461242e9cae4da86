//go:build linux && root

package live

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// number returns what a pattern's group matched.
func (p *process) number(pattern string) int {
	p.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.output())
	if match == nil {
		p.Fatalf("the output does not match %q", pattern)
	}
	n, err := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
	must(p.T, err)
	return n
}

// stopped waits until SIGSTOP has reached every thread.
func (p *process) stopped() *process {
	p.eventually("the process to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.cmd.Process.Pid))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			status, _ := os.ReadFile(thread)
			return !strings.Contains(string(status), "(stopped)")
		})
	})
	return p
}

func TestSignalsKeepTheLastFrame(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		for name, signal := range map[string]syscall.Signal{"SIGINT": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "SIGHUP": syscall.SIGHUP} {
			p := r.shell("exec env --default-signal=HUP roce-pcap capture -i cap0 -w " + name).await("capturing on")
			r.sendWrites(3000)
			p.signal(signal).ends(0, "got "+name, "100% of the 3,000 packets", "stored from before and after")
			r.wantWrites(r.frames(name), 0, 3000)
		}
	})
}

func TestKilledCaptureIsReadable(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.capture("-i cap0 -w out")
		size := len(r.read("out"))
		r.sendWrites(5)
		r.eventually("the frames to reach the file", func() bool { return len(r.read("out")) >= size+5*104 })
		p.signal(os.Kill).ends(-1)
		r.wantWrites(r.frames("out"), 0, 5)

		p = r.capture("-i cap0 -w busy")
		r.sendWrites(30_000)
		r.eventually("a few writes", func() bool { return len(r.read("busy")) > 1_000_000 })
		// Stopping first lets a write that is under way complete, which SIGKILL alone need not.
		p.signal(syscall.SIGSTOP).stopped().signal(os.Kill).ends(-1)
		frames := r.frames("busy")
		r.wantWrites(frames, 0, len(frames))
	})
}

func TestKernelDropsAreCountedExactly(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.capture("-i cap0 -w out -B 1024").signal(syscall.SIGSTOP).stopped()
		r.sendWrites(50_000)
		p.signal(syscall.SIGCONT).interrupt("raise -B")
		dropped := p.number(`kernel ([\d,]+)`)
		if kept := len(r.frames("out")); dropped == 0 || kept+dropped != 50_000 {
			r.Errorf("%d kept and %d dropped, of 50,000", kept, dropped)
		}
		r.shell("roce-pcap analyze --format json out").ends(0, fmt.Sprintf(`"capture_dropped": %d,`, dropped), "capture-loss")
	})
}

func TestFullDisk(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		for _, flags := range []string{"-w disk/out", "-w - >disk/out", "-w disk/out -C 30kB"} {
			p := r.shell("rm -f out*; mkdir -p disk && mount -t tmpfs -o size=128k none disk && roce-pcap capture -i cap0 " + flags +
				"; status=$?; cp disk/* .; exit $status").await("capturing on")
			r.sendWrites(3000)
			p.ends(2, "cannot write .*: no space left on device")
			var frames []frame
			entries, _ := os.ReadDir(r.dir)
			for _, entry := range entries {
				if !entry.IsDir() {
					frames = append(frames, r.frames(entry.Name())...)
				}
			}
			r.wantWrites(frames, 0, p.number(`: ([\d,]+) frames captured`))
			if len(frames) < 500 {
				r.Errorf("only %d frames were kept", len(frames))
			}
			if !strings.Contains(flags, "-C") {
				lost := p.ends(2, "stored from before and after").number(`roce-pcap ([\d,]+)`)
				r.shell("roce-pcap analyze --format json out").ends(0, fmt.Sprintf(`"capture_dropped": %d,`, lost))
			}
		}
	})
}

func TestVanishedLink(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.capture("-i cap0 -w out")
		r.sendWrites(40)
		must(r.T, r.Near.IP("link", "delete", "cap0"))
		p.ends(2, "the link cap0 has vanished", "40 frames captured")
		r.wantWrites(r.frames("out"), 0, 40)
	})
}

func TestCaptureRidesOutALinkFlap(t *testing.T) {
	r := newRig(t, static)
	p := r.capture("-i cap0 -w out")
	must(t, r.Near.IP("link", "set", "cap0", "down"))
	p.await("cap0 went down")
	r.shell("roce-pcap capture -i cap0 -w other").ends(2, "cap0 is down; run: sudo ip link set cap0 up")
	must(t, r.Near.IP("link", "set", "cap0", "up"))
	p.await("is up again")
	r.eventually("the far end's carrier", func() bool {
		state, _ := r.Far.Command("cat", "/sys/class/net/far0/operstate").Output()
		return string(state) == "up\n"
	})
	r.sendWrites(4)
	p.interrupt()
	r.wantWrites(r.frames("out"), 0, 4)
}

func TestPipe(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		r.shell("roce-pcap capture -i cap0 -w - -- echo not pcapng | cat >none").ends(0, "not pcapng")
		r.wantWrites(r.frames("none"), 0, 0)

		p := r.shell("roce-pcap capture -i cap0 -w - -c 50 | roce-pcap analyze --format json -").await("capturing on")
		r.sendWrites(50)
		p.ends(0, `"roce_frames": 50,`)

		p = r.shell("roce-pcap capture -i cap0 -w - | head -c 5000 >/dev/null").await("capturing on")
		r.sendWrites(20_000)
		p.ends(2, "cannot write standard output: broken pipe", "frames captured")
	})
}

func TestExistingFileNeedsForce(t *testing.T) {
	r := newRig(t, static)
	r.write("out", "precious")
	r.shell("roce-pcap capture -i cap0 -w out").ends(2, "out already exists; --force overwrites it")
	r.shell("roce-pcap capture -i cap9 -w out --force").ends(2, `"cap9"; this host has cap0`)
	r.shell("roce-pcap capture -i cap0 -w out --force -- no-such-program").ends(2, "cannot run no-such-program")
	r.shell("roce-pcap capture -i cap0 -w missing/out").ends(2, "cannot write missing/out: no such file")
	if got := r.read("out"); got != "precious" {
		t.Fatalf("the file now holds %q", got)
	}
	r.shell("roce-pcap capture -i cap0 -w out --force -d 0.1 && stat -c %a out").ends(0, "600\n$")
	r.wantWrites(r.frames("out"), 0, 0)
	r.shell("roce-pcap capture -i cap0 -w /dev/null -d 0.1").ends(0)
	r.shell("SUDO_UID=65534 SUDO_GID=65534 roce-pcap capture -i cap0 -w sudo -d 0.1 && stat -c '%u %a' sudo").ends(0, "65534 600\n$")
}

func TestForceKeepsTheOldFileUntilTheCaptureHasSucceeded(t *testing.T) {
	r := newRig(t, static)
	for _, flags := range []string{"", "-C 30kB"} {
		p := r.shell("mkdir -p disk && mount -t tmpfs -o size=128k none disk && echo precious | tee disk/out >disk/out.part00001 && " +
			"roce-pcap capture -i cap0 -w disk/out --force " + flags + "; status=$?; cat disk/out disk/out.part00001; exit $status").await("capturing on")
		r.sendWrites(3000)
		p.ends(2, "no space left on device; the earlier disk/out was not replaced", `File +disk/out-new-`, "precious\nprecious\n$")
	}

	r.write("kept/out", "precious")
	r.shell("roce-pcap watch -i cap0 --trigger packet-loss -w kept/out --force -d 0.1").ends(0, "nothing was saved")
	r.shell("exec roce-pcap capture -i cap0 -w kept/out --force --start-at $(($(date +%s) + 100))").await("waiting").signal(os.Interrupt).ends(2)
	r.shell("ls kept; cat kept/out").ends(0, "^out\nprecious$")

	r.write("parts/a.part00001", "old")
	r.write("parts/a.part00009", "old")
	p := r.capture("-i cap0 -w parts/a -C 30kB --force")
	r.sendWrites(400)
	p.interrupt(`File +parts/a\.part\*`)
	r.shell("ls parts").ends(0, "^a.part00001\na.part00002\n$")
	r.wantWrites(append(r.frames("parts/a.part00001"), r.frames("parts/a.part00002")...), 0, 400)
}

// The line that the error gives is run as it stands, on a copy of the program.
func TestMissingRightsGetALineThatWorks(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		dir, err := os.MkdirTemp(binaries, "own copy")
		must(r.T, err)
		must(r.T, os.Chmod(dir, 0o755))
		asNobody := fmt.Sprintf("cd / && setpriv --reuid 65534 --regid 65534 --clear-groups '%s/roce-pcap' ", dir)
		r.shell(fmt.Sprintf("cp %s '%s'", r.binary, dir)).ends(0)
		r.shell(asNobody+"devices").ends(0, "cap0 .* no\n", "sudo setcap")
		p := r.shell(asNobody+"capture -i cap0 -w /dev/null -d 0.1").ends(2, "lacks CAP_NET_RAW")
		_, line, _ := strings.Cut(p.output(), "run once: sudo ")
		r.shell(line).ends(0)
		r.shell(asNobody+"capture -i cap0 -w /dev/null -d 0.1").ends(0, "0 frames captured")
		r.shell(asNobody+"devices").ends(0, "cap0 .* 10 Gb/s .* yes")
	})
}
