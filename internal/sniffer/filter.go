package sniffer

import (
	"encoding/binary"
	"errors"

	"golang.org/x/net/bpf"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// Filter chooses and cuts frames outside the kernel.
type Filter struct {
	// Program returns the bytes to keep of a frame, and 0 to leave it out.
	Program []bpf.RawInstruction
	// Sizes spares plain RoCEv2 the interpreter, which is too slow for a card. By opcode, it has
	// the bytes that Program keeps from the BTH on, or 0 where Program has to be asked.
	Sizes [256]int
	// SnapLength, unless 0, is what Program keeps of every frame that it takes.
	SnapLength int
	// NoTCP says that Program leaves plain TCP out.
	NoTCP bool

	vm *bpf.VM
}

// Prepare checks the program. It must come before Keep.
func (f *Filter) Prepare() (err error) {
	program, known := bpf.Disassemble(f.Program)
	if !known {
		return errors.New("the filter has an instruction that is not known")
	}
	f.vm, err = bpf.NewVM(program)
	return err
}

// Keep returns how many bytes of a frame to keep. at is what [Locate] says of it.
func (f *Filter) Keep(frame []byte, at int) int {
	switch {
	case at > 0 && f.Sizes[frame[at]] > 0 && f.SnapLength > 0:
		return min(f.SnapLength, len(frame))
	case at > 0 && f.Sizes[frame[at]] > 0:
		return min(at+f.Sizes[frame[at]], len(frame))
	case at == PlainTCP && f.NoTCP:
		return 0
	}
	keep, _ := f.vm.Run(frame) // a program that fails takes nothing, as in the kernel
	return min(keep, len(frame))
}

// PlainTCP is what [Locate] says of TCP, which reaches a sniffer along with the RoCE.
const PlainTCP = -1

func be16(b []byte) uint16 { return binary.BigEndian.Uint16(b) }

// Locate returns where the BTH starts in a plain RoCEv2 frame: one with at most
// one VLAN tag, and no IP option or tunnel. For most others it returns 0.
func Locate(frame []byte) int {
	const (
		tcp, udp = 6, 17
		shortest = 14 + 20 + 8 + bth.Size + bth.ICRCSize
	)
	if len(frame) < shortest {
		return 0
	}
	at, protocol := 14, byte(0)
	if be16(frame[12:]) == 0x8100 {
		at += 4
	}
	switch etherType := be16(frame[at-2:]); {
	case etherType == 0x0800 && frame[at] == 0x45 && be16(frame[at+6:])&0x1fff == 0:
		at, protocol = at+20, frame[at+9]
	case etherType == 0x86dd:
		at, protocol = at+40, frame[at+6]
	}
	switch {
	case protocol == udp && at+8+bth.Size <= len(frame) && be16(frame[at+2:]) == bth.UDPPort:
		return at + 8
	case protocol == tcp:
		return PlainTCP
	}
	return 0
}
