package prefetch_test

import (
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

func TestAskingChangesNothing(t *testing.T) {
	want := slices.Repeat([]byte("abc"), 100)
	got := slices.Clone(want)
	allocations := testing.AllocsPerRun(1, func() {
		for n := range got {
			prefetch.Slice(got[n:])
			prefetch.Slice(got[:n])
		}
		prefetch.Each([]*byte{&got[0], nil}, 1<<20)
		prefetch.Each([]*byte{}, 0)
		prefetch.TwoLines(&[prefetch.Group]*byte{&got[0], nil})
		for _, elements := range []uintptr{0, 1 << 30} {
			prefetch.Ahead(&got[0], elements)
			prefetch.AheadToWrite(&got[0], elements)
		}
	})
	if allocations != 0 || !slices.Equal(got, want) {
		t.Errorf("%v allocations, and left %q", allocations, got)
	}
}
