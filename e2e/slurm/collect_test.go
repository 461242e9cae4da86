//go:build slurm && linux

package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fakeverbs"
	"github.com/roce-pcap/roce-pcap/internal/testkit/veth"
)

// Each node captures for real, on a veth pair and an RDMA device of its own,
// beside a running job. node3 is sick, node5 is dead and node6 hangs.
func TestLiveCaptureNamesTheSickNode(t *testing.T) {
	c := newCluster(t)
	traffic := fabric.Run(1, fabric.Mesh(nodeCount, 3))
	start := c.path("start")
	wrapper := "#!/bin/sh\ncase $SLURMD_NODENAME in\n"
	var senders sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer func() { stop(); senders.Wait() }()
	for n := 1; n <= 4; n++ {
		link := c.connect(n)
		wrapper += fmt.Sprintf("node%d) exec %s %s \"$@\" --sysfs %s ;;\n",
			n, strings.Join(link.Near.Command().Args, " "), c.path("roce-pcap"), c.path(fmt.Sprint("sys", n)))
		senders.Go(func() { c.sendAt(ctx, start, link.Far, traffic.Frames[n]) })
	}
	c.write("wrapper", wrapper+`*) case "$*" in *work*) exec sleep 300 ;; esac ;;`+"\nesac\nexec "+c.path("roce-pcap")+` "$@"`+"\n")

	out := c.run(`start_job
kill -KILL "$(cat "$SLURM_LAB/node5.pid")"
echo $(($(date +%s) + 35)) >start.new && mv start.new start
roce-pcap collect --jobid "$job" --program "$PWD/wrapper" --start-at "$(cat start)" -d 4s --timeout 10s -B 4MiB -w "$PWD/{host}-{device}.pcapng" -o reports
echo "the job is $(squeue -h -j "$job" -o %T)"`)
	for _, want := range []string{"no report from node5", "no report from node6", "4 reports in reports, and 2 missing", "the job is RUNNING"} {
		if !strings.Contains(out, want) {
			t.Errorf("the output lacks %q", want)
		}
	}

	m := c.fleet("reports")
	t.Logf("%s", c.shell("roce-pcap fleet reports"))
	c.wantHosts(m, "suspect-host", "node3")
	c.wantHosts(m, "node-missing", "node5", "node6")
	c.wantMissing(m, map[string]string{"node5": "srun says", "node6": "hung"})
	c.wantReports(m, "node1/rxe0[10.0.0.1] node2/rxe0[10.0.0.2] node3/rxe0[10.0.0.3] node4/rxe0[10.0.0.4]")
	if got := m.Fleet.Totals.Losses; got != traffic.Losses {
		t.Errorf("%d losses, want %d", got, traffic.Losses)
	}
	if t.Failed() {
		return
	}
	var compared struct{ Hops []struct{ From, To string } }
	if err := json.Unmarshal(c.shell(m.Fleet.Next.Command+" --format json"), &compared); err != nil || len(compared.Hops) != 1 || compared.Hops[0].To != "node3" {
		t.Errorf("%s gave %+v, %v; want one hop, to node3", m.Fleet.Next.Command, compared, err)
	}
}

// connect gives node n a link, and a sysfs in which a Soft-RoCE device sits on it.
func (c cluster) connect(n int) *veth.Link {
	link, err := veth.New("cap0")
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { _ = link.Close() })
	for file, text := range map[string]string{
		"parent": "cap0", "ports/1/link_layer": "Ethernet", "ports/1/state": "4: ACTIVE",
		"ports/1/gids/0": "::ffff:" + fabric.Address(n).String(), "ports/1/gid_attrs/ndevs/0": "cap0", "ports/1/gid_attrs/types/0": "RoCE v2",
		"ports/1/hw_counters/out_of_sequence": "0",
	} {
		c.write(fmt.Sprintf("sys%d/class/infiniband/%s/%s", n, fabric.Device, file), text)
	}
	return link
}

// sendAt sends the frames a second after the Unix time that will appear in file.
func (c cluster) sendAt(ctx context.Context, file string, end veth.End, frames []capture.Record) {
	for {
		var start int64
		text, _ := os.ReadFile(file)
		if _, err := fmt.Sscan(string(text), &start); err == nil && time.Now().Unix() > start {
			break
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	err := end.Send(len(frames), func(i int) []byte {
		whole := make([]byte, frames[i].Length)
		copy(whole, frames[i].Data)
		return whole
	})
	if err != nil {
		c.Error(err)
	}
}

// Inside an allocation, on captures that lie on the nodes. node2 is sick, node4's
// capture is damaged, node5 has none, and node6's task is killed.
func TestCapturesOnTheNodes(t *testing.T) {
	c := newCluster(t)
	if err := fabric.Run(2, fabric.Mesh(4, 2)).Save(c.dir); err != nil {
		t.Fatal(err)
	}
	c.write("node4-rxe1.pcapng", "not a capture")
	c.write("wrapper", `#!/bin/sh
case "$SLURMD_NODENAME $*" in node6*work*) kill -KILL $$ ;; esac
exec `+c.path("roce-pcap")+` "$@"`)
	c.run(`salloc -N6 roce-pcap collect --program "$PWD/wrapper" --on-nodes "$PWD/{host}-{device}.pcapng" --expect-dscp 24 -o reports`)

	m := c.fleet("reports")
	c.wantHosts(m, "suspect-host", "node2")
	c.wantHosts(m, "qos-mismatch", "node1", "node2", "node3", "node4")
	c.wantMissing(m, map[string]string{"node4/rxe1": "node4-rxe1.pcapng", "node5": "no capture matches", "node6": "Killed"})
	c.wantReports(m, "node1/rxe0[10.0.0.1] node2/rxe0[10.0.0.2] node3/rxe0[10.0.0.3] node4/rxe0[10.0.0.4]")
}

// node2 is frozen, so that it takes connections and never answers, and Slurm knows node3 to be down.
func TestFrozenAndDownNodes(t *testing.T) {
	c := newCluster(t)
	if err := fabric.Run(3, fabric.Mesh(nodeCount)).Save(c.dir); err != nil {
		t.Fatal(err)
	}
	c.write("inside", `#!/bin/sh
kill -STOP "$(cat "$SLURM_LAB/node2.pid")"
scontrol update NodeName=node3 State=DOWN Reason=test
roce-pcap collect --on-nodes "$PWD/{host}-{device}.pcapng" --timeout 8s -o reports`)
	c.run(`salloc -N6 --no-kill ./inside`)

	m := c.fleet("reports")
	c.wantHosts(m, "suspect-host")
	c.wantMissing(m, map[string]string{"node2": "", "node3": "srun says"})
	c.wantReports(m, "node1/rxe0[10.0.0.1] node4/rxe0[10.0.0.4] node5/rxe0[10.0.0.5] node6/rxe0[10.0.0.6]")
}

// srun copies the program to the nodes. Then an interrupted run keeps what it has, and names the node that it was waiting for.
func TestBroadcastAndInterrupt(t *testing.T) {
	c := newCluster(t)
	if err := fabric.Run(4, fabric.Mesh(2)).Save(c.dir); err != nil {
		t.Fatal(err)
	}
	c.write("inside", `#!/bin/sh -e
mkdir copies
roce-pcap collect --nodes node1 --on-nodes "$PWD/{host}-{device}.pcapng" -o copied -- --bcast="$PWD/copies/"
ls copies/*
rm node2-rxe0.pcapng; mkfifo node2-rxe0.pcapng
roce-pcap collect --on-nodes "$PWD/{host}-{device}.pcapng" -o cut &
until [ -e cut/node1-rxe0.json ]; do sleep 0.2; done
kill -TERM $!; wait $!`)
	c.run(`salloc -N2 ./inside`)

	c.wantReports(c.fleet("copied"), "node1/rxe0[10.0.0.1]")
	m := c.fleet("cut")
	c.wantReports(m, "node1/rxe0[10.0.0.1]")
	if missing := m.Fleet.Missing; len(missing) != 1 || missing[0].Host != "node2" || !strings.Contains(missing[0].Failure, "interrupted") {
		t.Errorf("missing: %+v, want node2 as interrupted", missing)
	}
}

// The nodes have roce-pcap alone, so the sniffer must come with the job. Each has a fake card.
func TestSnifferIsCarriedToTheNodes(t *testing.T) {
	c := newCluster(t)
	traffic := fabric.Run(5, fabric.Mesh(2))
	c.write("there/.keep", "")
	err := fakeverbs.Build(c.dir)
	for n := 1; n <= 2; n++ {
		err = errors.Join(err, fakeverbs.WriteFrames(c.path(fabric.Name(n)), traffic.Frames[n]))
		for file, text := range map[string]string{"link_layer": "Ethernet", "state": "4: ACTIVE", "gids/0": "::ffff:" + fabric.Address(n).String(), "gid_attrs/types/0": "RoCE v2"} {
			c.write("sys-"+fabric.Name(n)+"/class/infiniband/mlx5_0/ports/1/"+file, text)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	c.write("wrapper", `#!/bin/sh
cd `+c.dir+`
PATH=/nowhere TMPDIR=$PWD/there LD_LIBRARY_PATH=$PWD FAKE_FRAMES=$SLURMD_NODENAME FAKE_MAX_WR=4096 exec alone/roce-pcap "$@" --sysfs "sys-$SLURMD_NODENAME"`)
	c.run(`mkdir alone; cp roce-pcap alone
salloc -N2 roce-pcap collect --program "$PWD/wrapper" -B 4MiB -w "$PWD/{host}-{device}.pcapng" -o reports
test -z "$(ls there)"`)

	m := c.fleet("reports")
	c.wantMissing(m, nil)
	c.wantReports(m, "node1/mlx5_0[10.0.0.1] node2/mlx5_0[10.0.0.2]")
	if got, want := m.Fleet.Totals.Frames, uint64(len(traffic.Frames[1])); got != want {
		t.Errorf("%d frames, want %d", got, want)
	}
}

func TestNothingToCollect(t *testing.T) {
	c := newCluster(t)
	out := c.run(`start_job
try() { roce-pcap collect "$@" || echo "status $?"; }
try --jobid 999 -o a
try --jobid "$job" --nodes node1 --program /nowhere/roce-pcap -o b
try --jobid "$job" --nodes 'node[1-2]' --sysfs "$PWD" -o c -- --quiet`)
	for _, want := range []string{
		"squeue: ", "/nowhere/roce-pcap: No such file", "no report from node2: it has no active RoCE port",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
	if strings.Count(out, "status 2") != 3 {
		t.Error("want exit status 2 each time")
	}
}
