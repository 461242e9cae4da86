package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	logRanks     = 1024
	ranksPerHost = 8
	logBytes     = 1_000_000_000
	// deadHost stops answering, and every other host's last ranks time out on it.
	deadHost = 77
)

// triageLogs reads one job's log: as one file, as a file for each rank, and as a flood of flushes.
func triageLogs(b *bench) {
	for _, shape := range []struct {
		name, title string
		files       int
		// flushOneIn is how many lines there are for each flush.
		flushOneIn int
	}{
		{"one", "one file", 1, 100}, {"each", "a file for each", logRanks, 100}, {"flood", "one file, nearly all flushes", 1, 1},
	} {
		folder := filepath.Join(b.dir, fmt.Sprintf("logs-%s-%g", shape.name, b.scale))
		if _, err := os.Stat(folder); err != nil {
			writeLogs(folder, shape.files, b.scaled(logBytes), shape.flushOneIn)
		}
		b.heading("logs: %s from %s, %s", human.Bytes(b.scaled(logBytes)), human.Count(logRanks, "rank"), shape.title)
		// GNU grep stops at the first match if its output is thrown away.
		grep := []string{"sh", "-c", `exec grep -rc 'NCCL WARN' "$0" > "$1"`, folder, filepath.Join(b.dir, "counts")}
		times := b.race(b.ours("triage", folder), grep)
		b.ratio("time against grep -c", times[0], times[1], 3)
		b.resident(times[0], 256*megabyte)
		report := lastReport[struct{ Findings []finding.Finding }](b)
		var wrong []string
		if f := report.Findings; len(f) != 1 || f[0].Culprit != gidOf(deadHost) {
			wrong = append(wrong, fmt.Sprintf("%d findings, want one that blames %s", len(f), gidOf(deadHost)))
		}
		b.agrees(wrong)
	}
}

func gidOf(host int) string { return fmt.Sprintf("10.1.0.%d", host+1) }

func writeLogs(folder string, files, size, flushOneIn int) {
	check(os.MkdirAll(folder, 0o777))
	for i := range files {
		file := must(os.Create(filepath.Join(folder, fmt.Sprintf("rank%d.log", i))))
		w, ranks := bufio.NewWriter(file), logRanks/files
		for n, written := 0, 0; written < size/files || n < 2*ranks; n++ {
			length, _ := w.WriteString(logLine(i*ranks+n%ranks, n/ranks, flushOneIn)) // Flush repeats the error
			written += length
		}
		check(cmp.Or(w.Flush(), file.Close()))
	}
}

// logLine returns a rank's nth line. The second is its failure.
func logLine(rank, n, flushOneIn int) string {
	host := rank / ranksPerHost
	start := fmt.Sprintf("[2026-06-11 10:%02d:%02d] gpu%03d:%d:%d [%d] ", n/6000%60, n/100%60, host, 2000+rank, 4000+rank, rank%ranksPerHost)
	completion := func(status, vendor int) string {
		return start + fmt.Sprintf("transport/net_ib.cc:2244 NCCL WARN NET/IB: Got completion from peer 10.0.0.%d<%d> with status=%d opcode=%d len=0 "+
			"vendor err %d (Send) localGid ::ffff:%s remoteGids::ffff:%s hca mlx5_0\n", deadHost+1, 40000+rank, status, 32000+rank, vendor, gidOf(host), gidOf(deadHost))
	}
	switch {
	case host != deadHost && n == 1:
		return completion(12, 129)
	case host != deadHost && n > 1 && n%flushOneIn == 0:
		return completion(5, 249)
	case n%4 == 3:
		return fmt.Sprintf("[rank%d]: step %d | loss 2.%04d | lr 3.0e-04 | tokens/s 41%03d\n", rank, n, n*7919%10000, n%1000)
	}
	return start + fmt.Sprintf("NCCL INFO AllReduce: opCount %x sendbuff 0x7f%010x recvbuff 0x7f%010x count %d datatype 7 op 0 root 0 comm 0x55d0c8a4 [nranks=%d]\n",
		n, n*4096, n*8192, 1024+n, logRanks)
}
