package capture_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
)

type blockSource interface {
	capture.Source
	ReadBlock(records []capture.Record, buffer []byte, most int) ([]capture.Record, []byte, error)
}

// drainInBlocks is drain by way of ReadBlock. It looks at each block only once the next has been read.
func drainInBlocks(tb testing.TB, source blockSource, most int) (frames []frame, blocks int) {
	tb.Helper()
	var records [2][]capture.Record
	var buffers [2][]byte
	for err := error(nil); !errors.Is(err, io.EOF); blocks++ {
		now, before := blocks%2, 1-blocks%2
		records[now], buffers[now], err = source.ReadBlock(records[now][:0], buffers[now], most)
		if !errors.Is(err, io.EOF) && !errors.Is(err, capture.ErrIdle) {
			must(tb, err)
		}
		for i := range records[before] {
			frames = append(frames, frameOf(&records[before][i]))
		}
	}
	for _, r := range records[1-blocks%2] {
		frames = append(frames, frameOf(&r))
	}
	must(tb, source.Close())
	return frames, blocks
}

// blocksAgree reads some files, or stdin as "-", in both ways. It returns the mean number of frames in a block.
func blocksAgree(tb testing.TB, stdin []byte, names ...string) (mean int) {
	tb.Helper()
	open := func() (capture.Source, error) {
		return capture.Open(tb.Context(), names, capture.Options{Stdin: bytes.NewReader(stdin)})
	}
	single, err := open()
	if err != nil {
		return 0
	}
	want := drain(tb, single)
	for _, most := range []int{700, 4096} {
		many, err := open()
		must(tb, err)
		got, blocks := drainInBlocks(tb, many.(blockSource), most)
		if !slices.Equal(want, got) {
			same(tb, "frames", want, got)
		}
		same(tb, "inputs", single.Inputs(), many.Inputs())
		mean = len(want) / blocks
	}
	return mean
}

func TestLongFilesComeInBlocks(t *testing.T) {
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
		if mean := blocksAgree(t, nil, save(t, t.TempDir(), name, file)); mean < 500 {
			t.Errorf("%s: %d frames to a block", name, mean)
		}
	}
}
