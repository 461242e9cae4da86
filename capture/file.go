package capture

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync/atomic"
)

// Limits on what a length in a file can make the reader hold. A larger one is damage.
const (
	// MaxFrameSize is the most captured bytes in one record: four times what tcpdump writes.
	MaxFrameSize = 1 << 20
	// MaxAttachmentSize is the most bytes in one attachment. libpcap refuses blocks of twice this.
	MaxAttachmentSize = 8 << 20

	maxInterfaces = 1 << 16 // all that Record.Interface can name
	glanceSize    = 4 << 10 // bytes read at a time in search of a file's first frame
)

var (
	errEmpty    = errors.New("the file is empty")
	errCutShort = errors.New("the file is cut short")
	errNoHeader = errors.New("the file is cut short inside its header")
)

// formatError is damage to the structure of a capture, as opposed to a failure to read its bytes.
type formatError string

func (e formatError) Error() string { return string(e) }

func damagef(format string, args ...any) error { return formatError(fmt.Sprintf(format, args...)) }

// file reads one pcap or pcapng input. It is a [Source] by itself, and a part of a merge.
type file struct {
	window
	record Record
	pcap   pcapState
	ng     *ngState // nil for pcap
	lastID FrameID  // of the latest block that Wireshark numbers
	input  Input

	origin origin
	shared *shared
	stream *stream
	closer io.Closer
	stored atomic.Int64 // bytes read, before decompression
	told   int64        // how many of them shared.done includes
	glance bool         // only the first frame is wanted, so read little and report no progress
}

// origin is where a file's bytes come from.
type origin struct {
	name    string
	index   int
	regular bool // it never blocks, and can be opened again
	open    func() (io.ReadCloser, error)
}

// shared is what the files of one [Source] have in common.
type shared struct {
	ctx         context.Context
	progress    func(done, total int64)
	done, total int64
	spare       [][]byte // buffers of closed files
}

// start opens the file, afresh if it was open before, and reads its header.
func (f *file) start() error {
	f.input, f.ng = Input{Name: f.origin.name}, nil
	f.lastID = NewFrameID(f.origin.index, 0)
	f.stored.Store(0)
	f.stream = &stream{open: f.origin.open, stored: &f.stored}
	var source io.ReadCloser = f.stream
	if !f.origin.regular {
		source = newPump(f.shared.ctx, source)
	}
	f.window, f.closer = window{source: meter{f, source}}, source
	if last := len(f.shared.spare) - 1; last >= 0 {
		f.buffer, f.shared.spare = f.shared.spare[last], f.shared.spare[:last]
	}
	err := f.readHeader()
	for errors.Is(err, ErrIdle) {
		err = f.readHeader()
	}
	f.input.Compression, _ = f.stream.compression.Load().(string)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		err = errEmpty
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errNoHeader
	case !isPause(err):
		err = f.explain(err)
	}
	_ = f.Close()
	return err
}

func (f *file) readHeader() error {
	magic, err := f.peek(4)
	switch {
	case err == nil && isPcap(magic):
		f.input.Format = "pcap"
		return f.readPcapHeader()
	case err == nil && le.Uint32(magic) == blockSection:
		f.input.Format, f.ng = "pcapng", &ngState{}
		_, err := f.readBlock()
		return err
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	}
	if _, err := f.peek(sniffSize); isPause(err) && !errors.Is(err, ErrIdle) || f.pos == f.end {
		return err
	}
	return notACapture(f.unread()[:min(f.end-f.pos, sniffSize)])
}

// meter checks the context and reports progress at each refill of a file's buffer.
type meter struct {
	file   *file
	source io.Reader
}

func (m meter) Read(p []byte) (int, error) {
	if err := m.file.shared.ctx.Err(); err != nil {
		return 0, err
	}
	if m.file.glance {
		return m.source.Read(p[:min(len(p), glanceSize)])
	}
	defer m.file.report()
	return m.source.Read(p)
}

// report adds what has been read of the file to the progress.
func (f *file) report() {
	all, stored := f.shared, f.stored.Load()
	if stored <= f.told || all.progress == nil {
		return
	}
	all.done += stored - f.told
	f.told = stored
	if all.total > 0 {
		all.total = max(all.total, all.done) // a file may still be growing
	}
	all.progress(all.done, all.total)
}

// Next implements [Source].
func (f *file) Next() (*Record, error) {
	// The usual pcap record, whole in the buffer, is taken with no further call.
	if pos := f.pos; f.pcap.usual && f.end-pos >= pcapRecordSize {
		header := (*[pcapRecordSize]byte)(f.buffer[pos:])
		captured := binary.LittleEndian.Uint32(header[8:])
		if end := pos + pcapRecordSize + int(captured); captured-1 < MaxFrameSize && end <= f.end {
			f.pos = end
			f.record.Time = int64(binary.LittleEndian.Uint32(header[:]))*1e9 + int64(binary.LittleEndian.Uint32(header[4:]))*f.pcap.tick
			f.setFrame(f.buffer[pos+pcapRecordSize:end:end], binary.LittleEndian.Uint32(header[12:]), 0)
			return &f.record, nil
		}
	}
	return f.next()
}

func (f *file) next() (*Record, error) {
	for {
		var found bool
		var err error
		if f.ng == nil {
			found, err = f.readPcapRecord()
		} else {
			found, err = f.readBlock()
		}
		if found {
			return &f.record, nil
		}
		if err != nil {
			return nil, f.stop(err)
		}
	}
}

// stop ends the input, unless err is only a pause, and returns what Next should.
func (f *file) stop(err error) error {
	if isPause(err) {
		return err
	}
	if !errors.Is(err, io.EOF) {
		f.input.Damage = &Damage{Frame: f.lastID.Number() + 1, Offset: f.offset(), Cause: f.explain(err).Error()}
		f.input.Damage.CutShort = errors.Is(err, io.ErrUnexpectedEOF) && f.owed == 0 && f.endsInSoundRecord()
	}
	_ = f.Close()
	return io.EOF
}

// endsInSoundRecord reports whether what is left unread could be the start of a true record.
// A length that damage has raised swallows the rest of a file, which then seems to be cut short too.
func (f *file) endsInSoundRecord() bool {
	const mostMetadata = 4 << 10 // bytes: more than the options of a packet, or a block of statistics
	rest := f.unread()
	if f.ng == nil {
		if len(rest) < pcapRecordSize || isPcap(rest) {
			return true
		}
		captured, snap := f.pcap.order.Uint32(rest[8:]), f.input.Interfaces[f.record.Interface].SnapLength
		return captured <= f.pcap.order.Uint32(rest[12:]) && (snap == 0 || captured <= snap)
	}
	order := f.ng.order
	if len(rest) < 8+packetFields || order.Uint32(rest) == blockAttachment {
		return true
	}
	size := uint64(order.Uint32(rest[4:]))
	if order.Uint32(rest) != blockPacket {
		return size <= mostMetadata
	}
	captured := order.Uint32(rest[20:])
	return captured <= order.Uint32(rest[24:]) && size <= uint64(captured)+mostMetadata
}

func (f *file) explain(err error) error {
	if errors.As(err, new(formatError)) {
		return err
	}
	return explain(err, f.input.Compression)
}

// setFrame fills in the parts of the record that all formats share.
func (f *file) setFrame(data []byte, length, fcs uint32) {
	length = max(length, uint32(len(data)))
	if fcs != 0 && length >= fcs {
		length -= fcs
		data = data[:min(uint32(len(data)), length)]
	}
	f.lastID++
	f.input.Frames++
	f.record.Data, f.record.Length, f.record.ID = data, length, f.lastID
}

// addInterface returns the index of a new interface. If it equals the one at
// index like, it is that one again, as where rotated files were joined by cat.
func (f *file) addInterface(i Interface, like int) (uint16, error) {
	all := f.input.Interfaces
	if like < len(all) {
		old := all[like]
		if old.Name == i.Name && old.LinkType == i.LinkType && old.SnapLength == i.SnapLength &&
			old.Resolution == i.Resolution && old.Speed == i.Speed && slices.Equal(old.Addresses, i.Addresses) {
			return uint16(like), nil
		}
	}
	if len(all) == maxInterfaces {
		return 0, damagef("it describes more than %d interfaces", maxInterfaces)
	}
	f.input.Interfaces = append(all, i)
	return uint16(len(all)), nil
}

// Inputs implements [Source].
func (f *file) Inputs() []Input {
	input := f.input
	input.Attachments = maps.Clone(input.Attachments) // reading on must not change what a caller holds
	if input.Interfaces == nil {
		input.Interfaces = []Interface{}
	}
	if f.ng != nil {
		input.Dropped = f.ng.dropped()
	}
	return []Input{input}
}

// Close implements [Source].
func (f *file) Close() error {
	if f.closer == nil {
		return nil
	}
	if len(f.buffer) == bufferSize && !f.borrowed {
		f.shared.spare = append(f.shared.spare, f.buffer)
	}
	closer := f.closer
	f.window, f.closer, f.record.Data = window{err: io.EOF}, nil, nil
	return closer.Close()
}

// withoutPath drops the operation and path from a system error, as the caller names the file.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
