package capture

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strings"
)

// A Writer writes pcapng with nanosecond timestamps. Each method makes one
// Write of one whole block, so the output may be buffered and ended after any
// of them. It is not safe for concurrent use.
type Writer struct {
	out        io.Writer
	block      []byte
	interfaces int // added so far
}

// Section describes a whole file. Empty fields are left out.
type Section struct {
	Application string // the program and its version
	Comment     string
}

// Statistics are an interface's counts since the start of the file. A nil count is left out.
type Statistics struct {
	Time           int64 // nanoseconds since 1970
	Received       *uint64
	KernelDrops    *uint64
	InterfaceDrops *uint64
}

// NewWriter writes a section header to w.
func NewWriter(w io.Writer, section Section) (*Writer, error) {
	writer := &Writer{out: w}
	writer.begin(blockSection, byteOrderMagic, ngMajor, math.MaxUint32, math.MaxUint32) // of unknown length
	fields := len(writer.block)
	writer.text(optionComment, section.Comment)
	writer.text(sectionApplication, section.Application)
	if err := writer.finish(fields); err != nil {
		return nil, err
	}
	return writer, nil
}

// AddInterface describes the next interface; they count from 0. Its Resolution is ignored.
func (w *Writer) AddInterface(i Interface) error {
	w.begin(blockInterface, uint32(i.LinkType), i.SnapLength)
	fields := len(w.block)
	w.text(interfaceName, i.Name)
	w.option(interfaceResolution, []byte{9})
	if i.Speed != 0 {
		w.number(interfaceSpeed, &i.Speed)
	}
	for _, address := range i.Addresses {
		if address = address.Unmap(); address.Is4() {
			w.option(interfaceIPv4, append(address.AsSlice(), 0xff, 0xff, 0xff, 0xff))
		} else if address.Is6() {
			w.option(interfaceIPv6, append(address.AsSlice(), 128))
		}
	}
	w.interfaces++
	return w.finish(fields)
}

// WritePacket writes r, with a comment unless that is empty. r.Interface must
// have been added, and gives the link type. It does not allocate.
func (w *Writer) WritePacket(r *Record, comment string) error {
	if len(r.Data) > MaxFrameSize {
		return fmt.Errorf("a frame of %d bytes is above the limit of %d", len(r.Data), MaxFrameSize)
	}
	if err := w.checkInterface(r.Interface); err != nil {
		return err
	}
	captured := uint32(len(r.Data))
	w.begin(blockPacket, uint32(r.Interface), uint32(r.Time>>32), uint32(r.Time), captured, max(r.Length, captured))
	w.block = append(w.block, r.Data...)
	w.pad()
	fields := len(w.block)
	w.text(optionComment, comment)
	if r.Direction != 0 {
		w.option(packetFlags, []byte{byte(r.Direction), 0, 0, 0})
	}
	return w.finish(fields)
}

// WriteStatistics records the counts of an interface. Later ones replace earlier ones.
func (w *Writer) WriteStatistics(index uint16, s Statistics) error {
	if err := w.checkInterface(index); err != nil {
		return err
	}
	w.begin(blockStatistics, uint32(index), uint32(s.Time>>32), uint32(s.Time))
	fields := len(w.block)
	w.number(statisticsReceived, s.Received)
	w.number(statisticsInterfaceDrops, s.InterfaceDrops)
	w.number(statisticsKernelDrops, s.KernelDrops)
	return w.finish(fields)
}

// Attach stores up to [MaxAttachmentSize] bytes under a name of 1 to 255 bytes,
// for [Input.Attachments]. It replaces an earlier attachment of that name.
// Other programs pass over it, and give it no frame number.
func (w *Writer) Attach(name string, data []byte) error {
	if name == "" || len(name) > maxNameSize {
		return fmt.Errorf("an attachment's name must have 1 to %d bytes, not %d", maxNameSize, len(name))
	}
	if len(data) > MaxAttachmentSize {
		return fmt.Errorf("attachment %s has %d bytes, above the limit of %d", name, len(data), MaxAttachmentSize)
	}
	w.begin(blockAttachment)
	w.block = append(w.block, attachmentMagic...)
	w.block = binary.LittleEndian.AppendUint16(w.block, attachmentVersion)
	w.block = binary.LittleEndian.AppendUint16(w.block, uint16(len(name)))
	w.block = binary.LittleEndian.AppendUint32(w.block, uint32(len(data)))
	w.block = append(append(w.block, name...), data...)
	w.pad()
	return w.finish(len(w.block))
}

func (w *Writer) checkInterface(index uint16) error {
	if int(index) >= w.interfaces {
		return fmt.Errorf("interface %d has not been added to the capture file", index)
	}
	return nil
}

func (w *Writer) begin(kind uint32, fields ...uint32) {
	w.block = binary.LittleEndian.AppendUint64(w.block[:0], uint64(kind)) // with room for the length
	for _, field := range fields {
		w.block = binary.LittleEndian.AppendUint32(w.block, field)
	}
}

func (w *Writer) pad() {
	w.block = append(w.block, "\x00\x00\x00"[:padded(len(w.block))-len(w.block)]...)
}

func (w *Writer) optionHeader(code uint16, size int) {
	w.block = binary.LittleEndian.AppendUint32(w.block, uint32(code)|uint32(size)<<16)
}

func (w *Writer) option(code uint16, value []byte) {
	w.optionHeader(code, len(value))
	w.block = append(w.block, value...)
	w.pad()
}

// text writes a string option, as the valid UTF-8 that pcapng asks for and cut to what one can hold.
func (w *Writer) text(code uint16, value string) {
	if value == "" {
		return
	}
	value = strings.ToValidUTF8(value[:min(len(value), math.MaxUint16)], "?")
	w.optionHeader(code, len(value))
	w.block = append(w.block, value...)
	w.pad()
}

func (w *Writer) number(code uint16, value *uint64) {
	if value != nil {
		w.optionHeader(code, 8)
		w.block = binary.LittleEndian.AppendUint64(w.block, *value)
	}
}

// finish closes the options, if any follow the first fields bytes, and writes the block.
func (w *Writer) finish(fields int) error {
	if len(w.block) > fields {
		w.optionHeader(optionEnd, 0)
	}
	size := uint32(len(w.block) + 4)
	binary.LittleEndian.PutUint32(w.block[4:], size)
	w.block = binary.LittleEndian.AppendUint32(w.block, size)
	_, err := w.out.Write(w.block)
	return err
}
