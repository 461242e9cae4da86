package demo

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// The incident that makes a whole ticket.
const (
	TicketName  = "ticket"
	ticketStory = "gpu1 has PFC off, so leaf1 cannot pause it and drops its packets, until its queue pair gives up and the job fails"
)

// File is one of an incident's files.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// srcPort is the UDP source port of the one connection.
const srcPort = 52_814

func ticketScenario() scenario.Scenario {
	const kiB = 1024
	flow := scenario.Flow{
		Near: []int{11}, Far: []int{21}, MTU: 4096, SrcPort: srcPort,
		Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 64 * kiB, Rate: 25 * scenario.Gbps, Gap: 100 * time.Microsecond},
	}
	s := scenario.Scenario{
		Seed: 1, Duration: 20 * time.Millisecond, Isolated: true,
		Flows: []scenario.Flow{flow}, Hops: scenario.Path(4)[:2], Points: []scenario.Point{{Name: "gpu1", Snap: 128}},
	}
	s.Hops[1].Forward.Faults = []scenario.Fault{
		{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 150, Until: 14 * time.Millisecond},
		{Do: scenario.Drop, Kinds: scenario.Data, From: 15 * time.Millisecond},
	}
	return s
}

// Ticket is the truth behind a made-up ticket, whose counts, addresses and QPs are the simulator's.
type Ticket struct {
	*scenario.Ledger
	// Sender is gpu1's address, and Receiver gpu2's. QP is the one on gpu1 that gives up.
	Sender, Receiver netip.Addr
	QP               uint32

	srcMAC, dstMAC net.HardwareAddr
	start, end     time.Time
}

// NewTicket plays its incident.
func NewTicket() *Ticket {
	t := &Ticket{}
	t.Ledger, _ = ticketScenario().Run(func(_ int, r *capture.Record) error { // only this function could fail
		if t.end = time.Unix(0, r.Time).UTC(); t.start.IsZero() {
			t.start = t.end
			first := gopacket.NewPacket(bytes.Clone(r.Data), layers.LayerTypeEthernet, gopacket.Default)
			src, dst := first.NetworkLayer().NetworkFlow().Endpoints()
			t.Sender, _ = netip.AddrFromSlice(src.Raw())
			t.Receiver, _ = netip.AddrFromSlice(dst.Raw())
			src, dst = first.LinkLayer().LinkFlow().Endpoints()
			t.srcMAC, t.dstMAC = src.Raw(), dst.Raw()
		}
		return nil
	})
	t.QP = t.Ends[0].QP
	return t
}

// Files returns what the ticket's author attached. section marks the capture as made up.
func (t *Ticket) Files(section capture.Section) []File {
	text := func(name, content string) File {
		return File{name, func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return err
		}}
	}
	naks := t.Points[0].NAKSequence
	return []File{
		{"gpu1.pcapng", func(w io.Writer) error { return ticketScenario().Save(w, 0, section) }},
		text("gpu1-before.txt", counters("gpu1", nil)),
		text("gpu1-after.txt", counters("gpu1", map[string]uint64{
			"packet_seq_err": naks, "local_ack_timeout_err": t.Timeouts - t.Failed, "req_transport_retries_exceeded": t.Failed,
		})),
		text("gpu1-settings.txt", settings("gpu1", t.Sender, 0)),
		text("gpu2-before.txt", counters("gpu2", nil)),
		text("gpu2-after.txt", counters("gpu2", map[string]uint64{"out_of_sequence": naks})),
		text("gpu2-settings.txt", settings("gpu2", t.Receiver, 1)),
		text("leaf1.txt", t.drops()),
		text("job.log", t.log()),
	}
}

// Archive returns the files as a tar archive.
func Archive(files []File) (io.Reader, error) {
	var all, one bytes.Buffer
	w := tar.NewWriter(&all)
	for _, file := range files {
		one.Reset()
		if err := file.Write(&one); err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: file.Name, Size: int64(one.Len()), Mode: 0o644}); err != nil {
			return nil, err
		}
		if _, err := one.WriteTo(w); err != nil {
			return nil, err
		}
	}
	return &all, w.Close()
}

// counters prints a host's counters, which start from what earlier jobs left.
func counters(host string, rises map[string]uint64) string {
	var b strings.Builder
	fmt.Fprintf(&b, "root@%s:~# rdma statistic show link mlx5_0/1\nlink mlx5_0/1\n", host)
	for i, name := range []string{"out_of_sequence", "packet_seq_err", "local_ack_timeout_err", "req_transport_retries_exceeded", "out_of_buffer"} {
		fmt.Fprintf(&b, "    %s %d\n", name, uint64(40>>(2*i))+rises[name])
	}
	return b.String()
}

func settings(host string, address netip.Addr, pfc int) string {
	return fmt.Sprintf(`root@%[1]s:~# show_gids mlx5_0
DEV	PORT	INDEX	GID	IPv4	VER	DEV
mlx5_0	1	3	%[2]s	%[3]s	v2	eth2
root@%[1]s:~# ibdev2netdev
mlx5_0 port 1 ==> eth2 (Up)
root@%[1]s:~# cat /sys/class/infiniband/mlx5_0/tc/1/traffic_class
Global tclass=106
root@%[1]s:~# mlnx_qos -i eth2
DCBX mode: OS controlled
Priority trust state: dscp
dscp2prio mapping:
	prio:3 dscp:31,30,29,28,27,26,25,24,
	prio:6 dscp:55,54,53,52,51,50,49,48,
PFC configuration:
	priority    0   1   2   3   4   5   6   7
	enabled     0   0   0   %[4]d   0   0   0   0
`, host, netip.AddrFrom16(address.As16()).StringExpanded(), address, pfc)
}

func (t *Ticket) drops() string {
	const stamp = "2006/01/02 15:04:05.000"
	return fmt.Sprintf(`root@leaf1:~# what-just-happened poll --aggregate
Sample Window : %s - %s

#  sPort  VLAN  sMAC               dMAC               EthType  Src IP:Port      Dst IP:Port     IP Proto  Count  Severity  Drop reason - Recommended action
-- ------ ----- ------------------ ------------------ -------- ---------------- --------------- --------- ------ --------- --------------------------------
1  swp4   N/A   %s  %s  IPv4     %s:%d  %s:4791  udp       %-6d Warn      Tail drop - Monitor network congestion
`, t.start.Format(stamp), t.end.Format(stamp), t.srcMAC, t.dstMAC, t.Sender, srcPort, t.Receiver, t.Dropped)
}

func (t *Ticket) log() string {
	line := func(at time.Time, text string) string {
		return "[" + at.Format(time.DateTime) + "] gpu1:2210:2275 [0] " + text + "\n"
	}
	completion := func(status string, vendor int) string {
		return line(t.end, fmt.Sprintf("transport/net_ib/p2p.cc:688 NCCL WARN NET/IB: Got completion from peer 198.51.100.2<41000> with status=IBV_WC_%s "+
			"opcode=IBV_WC_SEND(0) vendor_err=%d localGid ::ffff:%s remoteGids::ffff:%s hca mlx5_0", status, vendor, t.Sender, t.Receiver))
	}
	return line(t.start, "NCCL INFO Bootstrap: Using eth0:198.51.100.1<0>") +
		line(t.start, "NCCL INFO Using network IB") +
		line(t.end, fmt.Sprintf("transport/net_ib/p2p.cc:854 NCCL WARN NET/IB: Got CQE with error (devIndex=0, wr_id=0, qp_num=%d)", t.QP)) +
		completion("RETRY_EXC_ERR(12)", 129) + strings.Repeat(completion("WR_FLUSH_ERR(5)", 249), 3)
}
