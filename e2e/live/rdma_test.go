//go:build linux && root

package live

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

func TestSoftRoCEGoesToItsNetdev(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		r.fakeRDMA("rxe0", true)
		p := r.capture("--sysfs sys -i rxe0 -w out")
		r.sendWrites(75)
		r.countPackets("rxe0", "100")
		p.interrupt(`rxe0 \(through cap0\)`, "75% of the 100 RDMA packets that rxe0 counted", "stored from before and after")
		r.wantWrites(r.frames("out"), 0, 75)
		if strings.Contains(p.output(), "none was captured") {
			r.Error("it warned of an empty capture")
		}
	})
}

func TestMovingCountersAndAnEmptyCapture(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		r.fakeRDMA("mlx5_0", false)
		p := r.capture("--sysfs sys -i cap0 -w out").await("this host's own RoCE bypasses cap0; use -i mlx5_0")
		r.countPackets("mlx5_0", "5000")
		p.await("mlx5_0 has counted 5,000 RDMA packets, and none was captured on cap0: the device to capture on is mlx5_0, but")
		p.interrupt("0% of the 5,000 RDMA packets")
	})
}

func TestTrafficOnAnotherPort(t *testing.T) {
	r := newRig(t, static)
	r.fakeRDMA("rxe0", true)
	must(t, r.Near.IP("link", "set", "lo", "up"))
	p := r.capture("--sysfs sys -i lo -w out")
	r.countPackets("rxe0", "5000")
	p.interrupt("none was captured on lo: use -i rxe0")
}

// asSniffer gives the near end an RDMA device's name. libpcap then opens it in
// the sniffer's place, and gopacket's read blocks on it in the same way.
func (r *rig) asSniffer() {
	r.fakeRDMA("mlx5_0", false)
	must(r.T, r.Near.IP("link", "set", "cap0", "down", "name", "mlx5_0"))
	must(r.T, r.Near.IP("link", "set", "mlx5_0", "up"))
	r.eventually("the far end's carrier", func() bool {
		state, _ := r.Far.Command("cat", "/sys/class/net/far0/operstate").Output()
		return string(state) == "up\n"
	})
}

func TestSnifferPathThroughLibpcap(t *testing.T) {
	r := newRig(t, libpcap)
	r.asSniffer()
	r.capture("--backend libpcap --sysfs sys -i mlx5_0 -w idle").interrupt("has not been run on hardware", "0 frames captured")

	wanted := len(slices.DeleteFunc(sample.Frames(), func(f sample.Frame) bool { return f.Keep == 0 }))
	p := r.capture("--backend libpcap --sysfs sys -i mlx5_0 -w out -c " + strconv.Itoa(wanted))
	r.countPackets("mlx5_0", "1000")
	r.sendSamples(r.Far)
	p.ends(0, "kernel unknown, interface unknown", `4\.6% of the 1,000 RDMA packets`)
	r.wantSamples("out", headers)
	r.shell("roce-pcap analyze --format json out").ends(0, `"capture_dropped": null`, `"link_speed_bps": 100000000000`)

	p = r.capture("--backend libpcap --sysfs sys -i mlx5_0 -w filtered -c 1 ether proto 0x88cc")
	r.sendSamples(r.Far)
	p.ends(0)
	if frames := r.frames("filtered"); len(frames) != 1 || frames[0].data[12:14] != "\x88\xcc" {
		t.Errorf("got %v, want the LLDP frame", frames)
	}

	p = r.capture("--backend libpcap --sysfs sys -i mlx5_0 -w gone")
	must(t, os.RemoveAll(r.path("sys/class/infiniband/mlx5_0")))
	p.ends(2, "the device mlx5_0 has vanished")
}

func TestSnifferThatIsNotThere(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		r.fakeRDMA("mlx5_77", false)
		want := "--enable-rdma"
		if strings.Contains(r.binary, "static") {
			want = "-tags libpcap"
		}
		r.shell("roce-pcap capture --backend libpcap --sysfs sys -i mlx5_77 -w out").ends(2, "cannot capture on mlx5_77: .*"+want)
	})
}
