//go:build cgo && libpcap

package live

import (
	"fmt"

	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcap"
	"golang.org/x/net/bpf"
)

const haveLibpcap = true

func listSniffers() []string {
	found, _ := pcap.FindAllDevs() // a libpcap that cannot list devices offers none
	var names []string
	for _, d := range found {
		if d.Description == "RDMA sniffer" {
			names = append(names, d.Name)
		}
	}
	return names
}

// openLibpcap opens a device for blocking reads, the only kind that the sniffer has.
func openLibpcap(device string, snapLength int) (packetReader, error) {
	return pcap.OpenLive(device, int32(snapLength), false, pcap.BlockForever)
}

// compileExpression compiles a filter for the frames of a netdev, where the
// kernel keeps the outer VLAN tag aside, or with no netdev for frames as on the wire.
func compileExpression(expression, netdev string) ([]bpf.Instruction, error) {
	compile := func(expression string) ([]pcap.BPFInstruction, error) {
		return pcap.CompileBPFFilter(layers.LinkTypeEthernet, MaxSnapLength, expression)
	}
	if netdev != "" {
		handle, err := pcap.OpenLive(netdev, MaxSnapLength, false, pcap.BlockForever)
		if err != nil {
			return nil, fmt.Errorf("compile the filter: %w", err)
		}
		defer handle.Close()
		compile = handle.CompileBPFFilter
	}
	compiled, err := compile(expression)
	if err != nil {
		return nil, fmt.Errorf("filter %q: %w", expression, err)
	}
	program := make([]bpf.Instruction, len(compiled))
	for i, in := range compiled {
		program[i] = bpf.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}.Disassemble()
	}
	return program, nil
}
