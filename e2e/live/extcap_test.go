//go:build linux && root

package live

import (
	"strings"
	"testing"
	"time"
)

// Wireshark passes no --sysfs, so the rig's devices take the place of the kernel's, in a mount namespace of its own.
func TestWiresharkCapturesOnAnRDMADevice(t *testing.T) {
	r := newRig(t, static).withCard(writes(40, time.Millisecond), "MAX_WR=256")
	tshark := `folder=$(tshark -G folders 2>/dev/null | sed -n 's/^\(Global \)\?Extcap path:\s*//p') && mount -t tmpfs none "$folder" && ln -s ` +
		r.binary + ` "$folder/roce-pcap" && mount --bind sys/class /sys/class && HOME=$PWD exec tshark `
	r.shell(tshark+"-D").ends(0, `roce-mlx5_0 \(RoCE on mlx5_0\)`)
	r.shell(tshark+"-i roce-mlx5_0 -c 40 -T fields -e infiniband.bth.psn -e frame.cap_len -e _ws.col.Info").ends(0, "\n39\t70\t.*Malformed", "40 packets captured")
	r.eventually("the teardown", func() bool { return strings.HasSuffix(r.calls(), teardown) })
	r.shell(tshark+"-i roce-mlx5_0 -o extcap.roce_mlx5_0.snaplen:0 -c 3 -T fields -e frame.cap_len -e _ws.col.Info").ends(0, "\n330\tRC RDMA Write Only")
	r.shell("export FAKE_FAIL=create_flow FAKE_ERRNO=16; " + tshark + "-i roce-mlx5_0 -a duration:5").await("another sniffer is using the device")
	r.shell("roce-pcap --extcap-interface roce-mlx5_0 --extcap-capture-filter tcp").ends(0, "needs the libpcap build")
}
