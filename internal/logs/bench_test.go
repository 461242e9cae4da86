package logs

import (
	"bytes"
	"fmt"
	"testing"
)

// BenchmarkRead reads logs in which every line is the same to it: one to pass over, a flush, or an error.
func BenchmarkRead(b *testing.B) {
	const completion = "transport/net_ib.cc:2244 NCCL WARN NET/IB: Got completion from peer 198.51.100.2<47120> with status=%d opcode=32701 len=0 " +
		"vendor err 129 (Recv) localGid ::ffff:192.0.2.1 remoteGids::ffff:192.0.2.2 hca mlx5_0"
	for name, text := range map[string]string{
		"info":  "NCCL INFO AllReduce: opCount 1f sendbuff 0x7f0000001000 recvbuff 0x7f0000002000 count 1024 datatype 7 op 0 root 0",
		"flush": fmt.Sprintf(completion, 5), "error": fmt.Sprintf(completion, 12),
	} {
		var log bytes.Buffer
		for i := range 1 << 16 {
			fmt.Fprintf(&log, "[2026-06-11 10:00:00] gpu%03d:%d:2275 [0] %s\n", i%128, 2000+i%1024, text)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(log.Len()))
			for b.Loop() {
				if _, err := NewReader().Read("log", bytes.NewReader(log.Bytes())); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
