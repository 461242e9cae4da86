package account

import (
	"testing"
	"unsafe"
)

func TestAnAccountKeepsItsSize(t *testing.T) {
	if size := unsafe.Sizeof(Account{}); size > 320 {
		t.Errorf("an account takes %d bytes, which 100,000 connections cannot afford", size)
	}
}

func TestEachLevelSamplesOneWindowOfEachRunFromThoseBelow(t *testing.T) {
	for level := 1; level < 8; level++ {
		for run := uint32(1 << 30); run < 1<<30+1<<12; run += 1 << level {
			kept := 0
			for index := run; index < run+1<<level; index++ {
				if isSampled(index, level) && isSampled(index, level-1) {
					kept++
				}
			}
			if kept != 1 {
				t.Fatalf("level %d keeps %d windows from %d", level, kept, run)
			}
		}
	}
}

func TestALinkKeepsItsPeakInBoundedSpace(t *testing.T) {
	var l Link
	const windows, heavy = 100_000, 77_777
	for i := range int64(windows) {
		l.arrive(i*WindowWidth, 1000, false)
		if l.bytes += 1000; i == heavy {
			l.bytes += 5000
		}
	}
	r := l.Record()
	var host Host
	host.Join([]*Record{r}, 0)
	peak, _ := host.Peaks()
	if r.Active != windows || len(r.sample) > sampledWindows || r.PeakBytes != 6000 || peak.Bytes != 6000 || peak.Start != heavy*WindowWidth {
		t.Errorf("got %d active and %d sampled windows, and the peak %+v", r.Active, len(r.sample), peak)
	}
}
