package pipeline

import (
	"errors"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// Batch is some frames in a row, as many as one read brought. It is never empty.
type Batch struct {
	Records []capture.Record
	decode.Block
	// Shares is for [Stages.Order] to fill: for each shard, indexes into Packets.
	Shares [][]int32
	// Keys is room for Order to leave the shards a word about each packet.
	Keys []uint64

	buffer []byte // holds the records' data
	parsed bool
}

// BlockSource can hand over its read buffer, which spares copying each frame.
type BlockSource interface {
	ReadBlock(records []capture.Record, buffer []byte, most int) ([]capture.Record, []byte, error)
}

// A batch is long enough that handing it over costs little, and short enough to stay in a core's cache.
const (
	mostRecords = 1024
	mostCopied  = 128 << 10 // bytes
)

// read fills the batch. It may have records also if there is an error.
func (b *Batch) read(source capture.Source, most int) (err error) {
	if b.Records == nil { // in one step, which leaves no garbage
		b.Records, b.Packets = make([]capture.Record, 0, mostRecords), make([]decode.Packet, 0, mostRecords)
	}
	if blocks, ok := source.(BlockSource); ok {
		b.Records, b.buffer, err = blocks.ReadBlock(b.Records[:0], b.buffer, most)
	} else {
		err = b.copyFrom(source, most)
	}
	if errors.Is(err, capture.ErrIdle) {
		return nil
	}
	return err
}

func (b *Batch) copyFrom(source capture.Source, most int) error {
	b.Records, b.buffer = b.Records[:0], b.buffer[:0]
	for len(b.Records) < most && len(b.buffer) < mostCopied {
		r, err := source.Next()
		if err != nil {
			return err
		}
		// If the buffer moves as it grows, the earlier records keep the old one.
		at := len(b.buffer)
		b.buffer, b.Records = append(b.buffer, r.Data...), append(b.Records, *r)
		b.Records[len(b.Records)-1].Data = b.buffer[at:len(b.buffer):len(b.buffer)]
	}
	return nil
}
