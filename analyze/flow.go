package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/dcqcn"
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
)

// flowKey names what one host sends to another.
type flowKey struct {
	src, dst decode.Addr
	tunnel   uint32
}

func (k flowKey) route() Route { return Route{Src: k.src.IP(), Dst: k.dst.IP(), Tunnel: k.tunnel} }

// flow is all that one host sends to another. It and its reverse exist from the first packet of either.
type flow struct {
	key      flowKey
	longest  uint16 // of the frames that nothing had cut
	goodICRC bool
	reverse  *flow
	classes  []classCount

	srcMAC, dstMAC       decode.MAC
	hasMAC, v1, reliable bool
	port                 uint16 // the UDP source port of the first queue pair
	portsDiffer          bool
	badICRC              uint32
	first                capture.FrameID // 0 while it has carried nothing
	queuePairs           uint64
	// Of its directions, how many have carried anything, and how many of those mirror copies.
	directions, doubled uint32
	pairwise            sequence.Pairwise // of its requests
	latest              *direction        // the queue pair that began last

	time    flowTime
	loop    *dcqcn.Flow // nil until a mark or a CNP
	retired *flowSum    // what directions that are gone had counted
}
