package storage

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/capsule"
)

func TestQueueTimesOnlyWhatItSawAsked(t *testing.T) {
	var q Queue
	var sums Sums
	done, read := capsule.Header{Reply: true}, capsule.Header{Call: true, Kind: capsule.Read}
	q.Call(capsule.Header{Call: true, Endless: true}, 0, 1)
	if q.Reply(done, 100, 2, &sums) {
		t.Error("an event request was timed")
	}
	q.Call(read, 200, 3)
	if q.Forget(); q.Reply(done, 300, 4, &sums) {
		t.Error("a command was timed across missed packets")
	}
	q.Call(read, 1000, 5)
	q.Push(1700)
	if !q.Reply(done, 2000, 6, &sums) || q.Reply(done, 2100, 7, &sums) {
		t.Error("want a command to complete once")
	}
	if s := sums[capsule.NVMe][capsule.Read]; s.Count != 1 || s.Total != 1000 || s.Transfer != 300 || s.Command.ID != 5 {
		t.Errorf("got %+v", s)
	}
}
