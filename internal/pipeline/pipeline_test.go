package pipeline_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
)

// counter gives numbered frames out of one buffer, goes quiet now and then, and ends with an error.
type counter struct {
	frames, given, calls uint64
	end                  error
	record               capture.Record
}

func (c *counter) Next() (*capture.Record, error) {
	if c.calls++; c.calls%700 == 0 {
		return nil, capture.ErrIdle
	} else if c.given == c.frames {
		return nil, c.end
	}
	c.given++
	c.record.Data = append(c.record.Data[:0], byte(c.given), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8, 6)
	c.record.ID, c.record.LinkType = capture.NewFrameID(0, c.given), capture.LinkEthernet
	return &c.record, nil
}

func (c *counter) Inputs() []capture.Input { return []capture.Input{{Frames: c.given}} }
func (c *counter) Close() error            { return nil }

func newDecoder() *decode.Decoder { return decode.NewDecoder(decode.Options{}) }

func TestEveryStageSeesEveryFrameInOrder(t *testing.T) {
	const frames, shards = 30_000, 3
	for _, workers := range []int{0, 2, 8} {
		var begun, ordered uint64
		var taken [shards][]uint64
		var pending atomic.Int64 // frames that have been dealt and not taken
		alone := false
		err := pipeline.Run(t.Context(), &counter{frames: frames, end: io.EOF}, newDecoder(), pipeline.Stages{
			Workers: workers, Shards: shards,
			Begin: func(inputs []capture.Input) { begun = inputs[0].Frames },
			Alone: func(int) bool { alone = ordered > frames/2; return alone },
			Order: func(b *pipeline.Batch) error {
				if alone && pending.Load() != 0 {
					t.Errorf("%d workers: a shard was still at work", workers)
				}
				for i, p := range b.Packets {
					if ordered++; p.Frame.Number() != ordered || p.DstMAC[0] != byte(ordered) || b.Records[i].Data[0] != byte(ordered) {
						return errors.New("a frame is out of place")
					}
					b.Shares[ordered%shards] = append(b.Shares[ordered%shards], int32(i))
				}
				pending.Add(int64(len(b.Packets)))
				return nil
			},
			Shard: func(shard int, b *pipeline.Batch) {
				for _, i := range b.Shares[shard] {
					taken[shard] = append(taken[shard], b.Packets[i].Frame.Number())
					pending.Add(-1)
				}
			},
		})
		if err != nil || begun != 1 || ordered != frames {
			t.Fatalf("%d workers: began at frame %d, and ended at %d with %v", workers, begun, ordered, err)
		}
		for shard, numbers := range taken {
			if len(numbers) != frames/shards || !slices.IsSorted(numbers) {
				t.Errorf("%d workers: shard %d took %d frames, or not in order", workers, shard, len(numbers))
			}
		}
	}
}

func TestHowReadingEnds(t *testing.T) {
	broken := errors.New("broken")
	type visit = func(*decode.Packet) error
	loops := map[string]func(context.Context, capture.Source, visit) error{
		"Each": func(ctx context.Context, source capture.Source, v visit) error {
			return pipeline.Each(ctx, source, newDecoder(), func(_ *capture.Record, p *decode.Packet) error { return v(p) }, nil)
		},
		"Run": func(ctx context.Context, source capture.Source, v visit) error {
			return pipeline.Run(ctx, source, newDecoder(), pipeline.Stages{Workers: 4, Order: func(b *pipeline.Batch) (err error) {
				for i := 0; i < len(b.Packets) && err == nil; i++ {
					err = v(&b.Packets[i])
				}
				return err
			}})
		},
	}
	for name, test := range map[string]struct {
		frames              uint64
		end, at2000, result error
	}{
		"no frame":          {0, io.EOF, nil, nil},
		"the source fails":  {5000, broken, nil, broken},
		"the caller fails":  {1e9, io.EOF, broken, broken},
		"the caller stops":  {3000, broken, pipeline.ErrStop, nil},
		"it is interrupted": {1e9, io.EOF, nil, context.Canceled},
	} {
		for loopName, loop := range loops {
			ctx, cancel := context.WithCancel(t.Context())
			source, seen := &counter{frames: test.frames, end: test.end}, uint64(0)
			err := loop(ctx, source, func(*decode.Packet) error {
				if seen++; seen != 2000 {
					return nil
				} else if errors.Is(test.result, context.Canceled) {
					cancel()
				}
				return test.at2000
			})
			cancel()
			want := source.given // nothing that was read is lost
			if test.at2000 != nil {
				want = 2000
			}
			if !errors.Is(err, test.result) || seen != want {
				t.Errorf("%s, %s: %v after %d frames, want %v after %d", loopName, name, err, seen, test.result, want)
			}
		}
	}
}

func TestEachTellsOfSilence(t *testing.T) {
	source := &counter{frames: 5000, end: io.EOF}
	ignore := func(*capture.Record, *decode.Packet) error { return nil }
	if err := pipeline.Each(t.Context(), source, newDecoder(), ignore, func() error { return pipeline.ErrStop }); err != nil || source.given != 699 {
		t.Errorf("%v after %d frames", err, source.given)
	}
}
