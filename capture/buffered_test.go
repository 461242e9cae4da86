package capture_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/span"
)

type buffered interface {
	capture.Source
	Buffered(spans []span.Span, run *capture.Record) int
}

// drainInRuns is drain by way of Buffered. It also returns how many frames came that way.
func drainInRuns(tb testing.TB, source buffered) (frames []frame, inRuns int) {
	tb.Helper()
	var spans [7]span.Span
	for {
		var run capture.Record
		n := source.Buffered(spans[:], &run)
		for i, s := range spans[:n] {
			id := run.ID + capture.FrameID(i)
			frames = append(frames, frame{id.Number(), s.Time, string(s.In(run.Data)), s.Lengths.Wire(), run.Interface, run.LinkType, run.Direction})
		}
		if inRuns += n; n > 0 {
			continue
		}
		switch r, err := source.Next(); {
		case errors.Is(err, io.EOF):
			must(tb, source.Close())
			return frames, inRuns
		case !errors.Is(err, capture.ErrIdle):
			must(tb, err)
			frames = append(frames, frameOf(r))
		}
	}
}

// runsAgree reads some files, or stdin as "-", in both ways. It returns the share of their frames that came in runs.
func runsAgree(tb testing.TB, stdin []byte, names ...string) float64 {
	tb.Helper()
	open := func() (capture.Source, error) {
		return capture.Open(tb.Context(), names, capture.Options{Stdin: bytes.NewReader(stdin)})
	}
	single, err := open()
	if err != nil {
		return 0
	}
	want := drain(tb, single)
	many, err := open()
	must(tb, err)
	got, inRuns := drainInRuns(tb, many.(buffered))
	if !slices.Equal(want, got) {
		same(tb, "frames", want, got)
	}
	same(tb, "inputs", single.Inputs(), many.Inputs())
	return float64(inRuns) / float64(len(want))
}

func TestLongFilesComeInRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	classic := little.pcapHeader(0xa1b2c3d4, 1)
	ng := slices.Concat(little.section(), little.port(1), little.port(101))
	for i := range 10_000 {
		data := strings.Repeat(string(rune('a'+i%26)), random.IntN(200))
		classic = append(classic, little.pcapRecord(uint32(i), 5, 1+random.IntN(70_000), data)...)
		switch random.IntN(50) {
		case 0:
			ng = append(ng, little.packet(1, uint64(i), data)...)
		case 1:
			ng = append(ng, little.packet(0, uint64(i), data, little.option(2, uint32(capture.Outbound)))...)
		case 2:
			ng = append(ng, little.block(3, len(data), data)...) // has the time of the one before
		default:
			ng = append(ng, little.packet(0, uint64(i), data)...)
		}
	}
	for name, file := range map[string][]byte{"pcap": classic, "pcapng": ng, "cut": ng[:len(ng)-9], "zstd": zstded(classic)} {
		if share := runsAgree(t, nil, save(t, t.TempDir(), name, file)); share < 0.9 {
			t.Errorf("%s: %.0f%% of the frames came in runs", name, 100*share)
		}
	}
}

func TestMergedFilesComeInRunsWhereTheyDoNotOverlap(t *testing.T) {
	for seed := range uint64(20) {
		random, dir := rand.New(rand.NewPCG(seed, 3)), t.TempDir()
		var names []string
		for part := range 4 {
			times := make([]uint32, 100)
			for i := range times {
				times[i] = uint32(45*part + random.IntN(50))
			}
			slices.Sort(times)
			names = append(names, save(t, dir, fmt.Sprint(part), timed(fmt.Sprint(part), times...)))
		}
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		if share := runsAgree(t, nil, names...); share < 0.6 || share > 0.95 {
			t.Errorf("seed %d: %.0f%% of the frames came in runs", seed, 100*share)
		}
	}
}
