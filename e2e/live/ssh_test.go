//go:build linux && root

package live

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fakeverbs"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// withHosts starts an sshd on the near end's loopback. Through it, the hosts a and b each have a fake card, which
// replays its end of a transfer that loses three packets. Host down refuses the connection, and host hung never answers.
func withHosts(t *testing.T) *rig {
	r := newRig(t, static).withCard(nil)
	must(t, r.Near.IP("link", "set", "lo", "up"))
	transfer := sample.Transfer(500, 100, 200, 300)
	transfer.Points, transfer.Hops = []scenario.Point{{Name: "a"}, {Name: "b"}}, append(scenario.Path(1), transfer.Hops...)
	frames := make([][]capture.Record, 2)
	_, err := transfer.Run(func(point int, record *capture.Record) error {
		frames[point] = append(frames[point], capture.Record{Data: bytes.Clone(record.Data), Length: record.Length, Time: record.Time})
		return nil
	})
	must(t, err)
	must(t, os.RemoveAll(r.path("sys/class/infiniband/mlx5_0/ports/1/hw_counters/sent_pkts")))
	must(t, os.RemoveAll(r.path("sys/class/infiniband/mlx5_0/ports/1/hw_counters/rcvd_pkts")))

	library, _ := fakeLibrary()
	config := "Host down\n Port 2223\nHost hung\n ProxyCommand sleep 20\n"
	for i, host := range []string{"a", "b"} {
		must(t, fakeverbs.WriteFrames(r.path(host+".frames"), frames[i]))
		config += fmt.Sprintf("Host %s\n SetEnv FAKE_FRAMES=%s/%[1]s.frames FAKE_LOG=%[2]s/verbs FAKE_MAX_WR=4096 LD_LIBRARY_PATH=%s TMPDIR=%[2]s/there\n", host, r.dir, library)
	}
	r.write("config", config+"Host *\n HostName 127.0.0.1\n Port 2222\n IdentityFile "+r.path("key")+"\n IdentitiesOnly yes\n StrictHostKeyChecking yes\n UserKnownHostsFile "+r.path("known")+"\n")
	r.write("sshd", fmt.Sprintf("ListenAddress 127.0.0.1:2222\nHostKey %s/hostkey\nAuthorizedKeysFile %[1]s/key.pub\nPidFile none\nStrictModes no\n"+
		"PasswordAuthentication no\nKbdInteractiveAuthentication no\nAcceptEnv FAKE_* LD_LIBRARY_PATH TMPDIR\nSetEnv PATH=%[1]s/bin:/usr/bin:/bin\n", r.dir))
	r.shell(`mkdir there bin && ssh-keygen -q -t ed25519 -N '' -f key && ssh-keygen -q -t ed25519 -N '' -f hostkey && echo "[127.0.0.1]:2222 $(cat hostkey.pub)" >known`).ends(0)
	r.shell("mount -t tmpfs none /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -e -f sshd").await("listening")
	return r
}

func (r *rig) collect(flags string) *process {
	return r.shell("exec roce-pcap collect -B 4MiB --sysfs $PWD/sys " + flags + " -- -F config")
}

// leftOnTheHosts lists the files in their temporary folder, and the processes that were started with it.
func (r *rig) leftOnTheHosts() (left []string) {
	left, _ = filepath.Glob(r.path("there/*"))
	processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, process := range processes {
		if line, _ := os.ReadFile(process); bytes.HasPrefix(line, []byte(r.path("there/"))) {
			left = append(left, string(line))
		}
	}
	return left
}

func TestSSHCapturesBothEndsAndCompares(t *testing.T) {
	r := withHosts(t)
	r.collect("--ssh b,root@a/mlx5_0 -o out --format json --fail-on warning").
		ends(1, "capturing on 2 hosts for 1s", `"id": "packet-loss"`, `"lost": 3,`, `"name": "out_of_buffer"`, `roce-pcap compare '?b=out/b\+mlx5_0.pcapng`)
	if left := r.leftOnTheHosts(); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
	a, b := r.frames("out/a+mlx5_0.pcapng"), r.frames("out/b+mlx5_0.pcapng")
	if len(a) != len(b)+3 || a[0].time.Sub(b[0].time).Abs().Seconds() > 0.5 || strings.Contains(fmt.Sprint(a), "eeeeeeee") {
		t.Errorf("a has %d frames from %v, and b %d from %v", len(a), a[0].time, len(b), b[0].time)
	}
	r.shell("stat -c %a out/*").ends(0, "^600\n600\n$")
	r.collect("--ssh a,b -o out").ends(2, "out already holds")
}

func TestSSHNamesTheHostsThatFail(t *testing.T) {
	r := withHosts(t)
	r.collect("--ssh a,down,hung,'b/$(touch shell)' --timeout 15s -d 0.3 -o out --format json").ends(0,
		"no whole capture from down: .*Connection refused", "no whole capture from hung: it hung", `from b: no RDMA device or netdev is called "\$\(touch shell\)"`,
		"roce-pcap analyze", `"id": "node-missing"`, `"complete": false`)
	if left := r.leftOnTheHosts(); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
	r.collect("--ssh a --program '/no/such program' -o none").ends(2, "from a: .*/no/such program: No such file", "no capture was made")
}

func TestSSHWithSudoAndAnInstalledProgram(t *testing.T) {
	r := withHosts(t)
	r.write("bin/sudo", "#!/bin/sh\nprintf '%s\\n' \"$*\" >"+r.path("asked")+"\nprintf 'Welcome, and no new line'\nshift 2\nexec \"$@\"\n")
	must(t, os.Chmod(r.path("bin/sudo"), 0o755))
	r.collect("--ssh a --sudo -d 0.3 -o out --program "+r.binary).ends(0, "The network lost packets")
	if want := "-n -- " + r.binary + " collect --node-role ssh\n"; r.read("asked") != want {
		t.Errorf("sudo was asked for %q, want %q", r.read("asked"), want)
	}
}

func TestSSHLeavesNothingWhenItIsEnded(t *testing.T) {
	r := withHosts(t)
	for signal, status := range map[os.Signal]int{os.Interrupt: 2, os.Kill: -1} {
		must(t, os.RemoveAll(r.path("verbs")))
		p := r.collect("--ssh a,b -d 60s -o out").played()
		if len(r.leftOnTheHosts()) == 0 {
			t.Fatal("nothing is seen to run on the hosts")
		}
		p.signal(signal).ends(status)
		r.eventually("the hosts to clean up", func() bool { return len(r.leftOnTheHosts()) == 0 })
		if strings.Count(r.calls(), "close_device") != 2 {
			t.Errorf("after %v the cards had: %s", signal, r.calls())
		}
		must(t, os.RemoveAll(r.path("out")))
	}
}
