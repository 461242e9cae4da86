//go:build linux && root

package live

import (
	"strings"
	"syscall"
	"testing"
)

// untilGo is a command that runs until there is a file called go, or for patience.
const untilGo = `sh -c 'echo ready; for i in $(seq 600); do [ -e go ] && break; sleep 0.05; done; echo finished; exit $0' `

func TestCaptureLastsAsLongAsTheChild(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.capture("-i cap0 -w out -- " + untilGo + "3").await("ready")
		r.sendWrites(30)
		r.write("go", "")
		p.ends(0, "Stopped +sh ended", `sh failed \(exit status 3\); the capture was kept`)
		r.wantWrites(r.frames("out"), 0, 30)
	})
}

func TestChildOutlivesALimit(t *testing.T) {
	r := newRig(t, static)
	p := r.capture("-i cap0 -w out -c 10 -- " + untilGo + "0")
	r.sendWrites(30)
	p.await("waiting for sh to end")
	r.wantWrites(r.frames("out"), 0, 10)
	r.write("go", "")
	p.ends(0, "finished")
}

func TestSignalIsPassedOnToTheChild(t *testing.T) {
	r := newRig(t, static)
	p := r.capture(`-i cap0 -w out -- sh -c 'trap "echo child got TERM; exit" TERM; echo ready; for i in $(seq 600); do sleep 0.05; done'`).await("ready")
	r.sendWrites(30)
	p.signal(syscall.SIGTERM).ends(0, "got SIGTERM", "child got TERM")
	r.wantWrites(r.frames("out"), 0, 30)
}

// A terminal sends Ctrl-C to the whole process group.
func TestCtrlCReachesBoth(t *testing.T) {
	r := newRig(t, static)
	p := r.shell("exec setsid roce-pcap capture -i cap0 -w out -- " + untilGo + "0").await("ready")
	r.sendWrites(30)
	must(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	p.ends(0, "got SIGINT")
	r.wantWrites(r.frames("out"), 0, 30)
	if strings.Contains(p.output(), "failed") {
		t.Error("an interrupted child was called a failure")
	}
}

func TestChildThatIgnoresSignalsIsNamed(t *testing.T) {
	r := newRig(t, static)
	p := r.capture("-i cap0 -w out -- env --ignore-signal=TERM " + untilGo + "0").await("ready")
	p.signal(syscall.SIGTERM).ends(0, `env \(process \d+\) is still running`)
	r.write("go", "")
	p.await("finished")
}
