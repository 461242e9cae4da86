//go:build lab

package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience bounds a guest's boot, and each command in it.
const patience = 3 * time.Minute

// Lab is guests A (192.0.2.1) and B (192.0.2.2), and the switch between them.
type Lab struct {
	A, B *Guest
	// Share is the folder that both guests see as /share. It holds roce-pcap, which is on their PATH.
	Share string
	Switch
}

// Guest is one host, with the netdev eth0 and the RDMA device rxe0. It is for one goroutine at a time.
type Guest struct {
	Name, Address string
	t             testing.TB
	console, wire net.Conn
}

// Start builds roce-pcap and boots the guests. They stop when the test ends.
func Start(t testing.TB) *Lab {
	t.Helper()
	l := &Lab{Share: t.TempDir()}
	output(t, ".", "env", "CGO_ENABLED=0", "go", "build", "-o", l.Share+"/", "github.com/roce-pcap/roce-pcap/cmd/...")
	dir := image(t)
	l.A, l.B = boot(t, dir, l.Share, "a", "192.0.2.1"), boot(t, dir, l.Share, "b", "192.0.2.2")
	go l.forward(l.A, l.B)
	go l.forward(l.B, l.A)
	for i, g := range []*Guest{l.A, l.B} {
		g.readUntil(regexp.MustCompile("guest-ready"))
		// Busybox has an ip of its own, which its shell prefers.
		g.Run(fmt.Sprintf("hostname %s && /opt/ip link set lo up && /opt/ip link set eth0 mtu 4200 up && /opt/ip addr add %s/24 dev eth0 && "+
			"/opt/ip addr add 2001:db8::%d/64 dev eth0 nodad && rdma link add rxe0 type rxe netdev eth0", g.Name, g.Address, i+1))
	}
	return l
}

// Path returns where the guests' /share/name is on this machine.
func (l *Lab) Path(name string) string { return filepath.Join(l.Share, name) }

// Perftest runs a perftest line, such as "ib_write_bw -n 20", as server on B and client on A, and waits for both.
func (l *Lab) Perftest(line string) {
	l.A.t.Helper()
	line += " -F -d rxe0 -x 1 -u 18"
	l.B.Run("(" + line + ") >/tmp/perftest 2>&1 & server=$!")
	l.B.Run("for i in $(seq 300); do netstat -ltn | grep -q :18515 && break; sleep 0.1; done")
	l.A.Run(line + " " + l.B.Address)
	l.B.Run("wait $server || { cat /tmp/perftest; false; }")
}

func boot(t testing.TB, image, share, name, address string) *Guest {
	// A socket's path must be short, which one named after the test is not.
	sockets, err := os.MkdirTemp("", "lab")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	console, wire := filepath.Join(sockets, "console"), filepath.Join(sockets, "wire")
	qemu := exec.CommandContext(t.Context(), "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "max", "-m", "1024", "-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(image, "vmlinuz"), "-initrd", filepath.Join(image, "initrd"),
		"-append", "console=ttyS0 loglevel=1 mitigations=off no_timer_check panic=-1",
		"-serial", "unix:"+console+",server=on,wait=on",
		"-netdev", "stream,id=wire,server=on,addr.type=unix,addr.path="+wire,
		"-device", "virtio-net-pci,netdev=wire,romfile=,mac=02:00:00:00:00:0"+name,
		"-virtfs", "local,path="+share+",mount_tag=share,security_model=none")
	must(t, qemu.Start())
	t.Cleanup(func() { _ = qemu.Wait() }) // the test's context has killed it by then
	return &Guest{Name: name, Address: address, t: t, console: connect(t, console), wire: connect(t, wire)}
}

func connect(t testing.TB, path string) net.Conn {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("unix", path)
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		if time.Now().After(deadline) {
			t.Fatalf("QEMU did not start: %v", err)
		}
	}
}

// Run runs one shell line and returns what it printed. The test fails if the line does.
func (g *Guest) Run(line string) string {
	g.t.Helper()
	out, status := g.Try(line)
	if status != 0 {
		g.t.Fatalf("%s: %s: exit status %d\n%s", g.Name, line, status, out)
	}
	return out
}

var statusMark = regexp.MustCompile(`(?s)(.*)<<(\d+)>>\n`)

// Try runs one shell line and returns what it printed, on either stream, and its exit status.
func (g *Guest) Try(line string) (string, int) {
	g.t.Helper()
	_, err := fmt.Fprintf(g.console, "command eval '%s'; echo \"<<$?>>\"\n", strings.ReplaceAll(line, "'", `'\''`))
	must(g.t, err)
	match := g.readUntil(statusMark)
	status, _ := strconv.Atoi(match[2])
	return match[1], status
}

func (g *Guest) readUntil(pattern *regexp.Regexp) []string {
	g.t.Helper()
	must(g.t, g.console.SetReadDeadline(time.Now().Add(patience)))
	var text strings.Builder
	for buffer := make([]byte, 1<<16); ; {
		n, err := g.console.Read(buffer)
		text.WriteString(strings.ReplaceAll(string(buffer[:n]), "\r", ""))
		if err != nil {
			g.t.Fatalf("guest %s: %v\n%s", g.Name, err, &text)
		}
		if buffer[n-1] != '\n' {
			continue
		}
		if match := pattern.FindStringSubmatch(text.String()); match != nil {
			return match
		}
	}
}
