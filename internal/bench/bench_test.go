package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func TestOnlyMemoryAndAnswersFail(t *testing.T) {
	var out bytes.Buffer
	b := &bench{out: &out}
	b.ratio("met", usage{Wall: 600}, usage{Wall: 1000}, 0.61)
	b.resident(usage{Resident: 64 * megabyte}, 64*megabyte)
	b.flat("met", usage{Resident: 40 * megabyte}, usage{Resident: 50 * megabyte})
	b.agrees(nil)
	if b.misses+b.slow != 0 {
		t.Fatalf("%d misses, want none:\n%s", b.misses, &out)
	}
	b.ratio("missed", usage{Wall: 620}, usage{Wall: 1000}, 0.61)
	b.resident(usage{Resident: 65 * megabyte}, 64*megabyte)
	b.flat("missed", usage{Resident: 40 * megabyte}, usage{Resident: 80 * megabyte})
	b.agrees([]string{"ce is 1, want 2 to 2"})
	if b.misses != 3 || b.slow != 1 || strings.Count(out.String(), "FAIL") != 3 {
		t.Errorf("%d misses and %d slow, want 3 and 1:\n%s", b.misses, b.slow, &out)
	}
}

func TestTypicalTakesMedianTimeAndPeakMemory(t *testing.T) {
	got := typical([]usage{{9, 1, 10}, {1, 2, 30}, {2, 9, 20}})
	if want := (usage{2, 2, 30}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestKeptInputIsReusedOnlyForTheSameScenario(t *testing.T) {
	b := &bench{ctx: t.Context(), dir: t.TempDir()}
	longAgo := time.Unix(1e9, 0)
	write := func(s scenario.Scenario) (in input, reused bool) {
		in = b.input("x", s)
		info, err := os.Stat(in.Files[0])
		if err == nil {
			err = os.Chtimes(in.Files[0], longAgo, longAgo)
		}
		if err != nil {
			t.Fatal(err)
		}
		return in, info.ModTime().Equal(longAgo)
	}
	first, _ := write(cluster(1000, 4))
	if again, reused := write(cluster(1000, 4)); !reused || !cmp.Equal(first, again) {
		t.Errorf("reused is %v, with these differences:\n%s", reused, cmp.Diff(first, again))
	}
	if larger, reused := write(cluster(2000, 4)); reused || larger.frames() < 2000 {
		t.Errorf("reused is %v, with %d frames", reused, larger.frames())
	}
}

func TestClusterHoldsEveryKindOfTrouble(t *testing.T) {
	got := cluster(100_000, 100).Ledger().Points[0]
	if got.Frames < 100_000 || min(got.LossesBefore.Evident, got.CE, got.CNP, got.PFCFrames) == 0 {
		t.Errorf("got %+v, want 100,000 frames with losses, marks, CNPs and pauses", got)
	}
}

func TestAFailedPartReturnsItsErrorAndLeavesNoFolder(t *testing.T) {
	b, dir := &bench{}, ""
	err := b.runPart(part{run: func(b *bench) {
		dir = b.dir
		must(os.ReadFile(filepath.Join(dir, "absent")))
		t.Error("the part went on")
	}})
	if _, left := os.Stat(dir); !errors.Is(err, os.ErrNotExist) || left == nil {
		t.Errorf("got %v, and %v from its folder", err, left)
	}
}
