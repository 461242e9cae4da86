//go:build lab

package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/e2e/lab"
)

func TestLedgerMatchesTheKernel(t *testing.T) {
	l := lab.Start(t)
	if out, status := l.A.Try("echo 'a  b'; (exit 3)"); out != "a  b\n" || status != 3 {
		t.Errorf("got %q and status %d", out, status)
	}
	l.SetPolicy(lab.DropNumbers("a", 20, 200))
	l.Perftest("ib_write_bw -n 20")
	ledger := l.Ledger()
	want := fmt.Sprintf("sent_pkts %d rcvd_pkts %d ", ledger.Sent["b"], ledger.Sent["a"]-2)
	if got := l.B.Run("rdma statistic show"); len(ledger.Dropped) != 2 || !strings.Contains(got, want) {
		t.Errorf("the ledger is %v, and b says %s", ledger, got)
	}
}
