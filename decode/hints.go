package decode

import (
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Hints counts the frames that may explain why a capture shows little or no RoCE.
type Hints struct {
	// UnknownLinks has a row for each link type that is not decoded, in order.
	UnknownLinks []LinkCount `json:"unknown_links,omitempty"`
	// UndecodedMirror counts mirror and GRE frames whose payload is of an unknown type.
	UndecodedMirror uint64 `json:"undecoded_mirror"`
	// TooDeep counts frames in more nested tunnels than are followed.
	TooDeep uint64 `json:"too_deep"`
	// Encrypted counts MACsec and ESP frames.
	Encrypted uint64 `json:"encrypted"`
	// NotRoCE counts datagrams to a RoCE port that are plainly something else.
	NotRoCE uint64 `json:"not_roce"`
	// OtherPort is the UDP destination port, of those not read as RoCE, with the
	// most frames that look like it, and OtherPortFrames is their number.
	OtherPort       uint16 `json:"other_port,omitempty"`
	OtherPortFrames uint64 `json:"other_port_frames"`
}

// LinkCount is the number of frames of one link type.
type LinkCount struct {
	LinkType capture.LinkType `json:"link_type"`
	Name     string           `json:"name"` // such as "link type 247 (native InfiniBand)"
	Frames   uint64           `json:"frames"`
}

type hintCounts struct {
	links, ports                                 histogram
	undecodedMirror, tooDeep, encrypted, notRoCE uint64
}

// histogram counts 16-bit values, which bounds it.
type histogram map[uint16]uint64

func (h *histogram) add(value uint16) {
	if *h == nil {
		*h = histogram{}
	}
	(*h)[value]++
}

// Hints describes the frames decoded so far.
func (d *Decoder) Hints() Hints {
	c := &d.walker.hints
	hints := Hints{UndecodedMirror: c.undecodedMirror, TooDeep: c.tooDeep, Encrypted: c.encrypted, NotRoCE: c.notRoCE}
	for _, value := range slices.Sorted(maps.Keys(c.links)) {
		link := capture.LinkType(value)
		hints.UnknownLinks = append(hints.UnknownLinks, LinkCount{link, linkName(link), c.links[value]})
	}
	for _, port := range slices.Sorted(maps.Keys(c.ports)) {
		if c.ports[port] > hints.OtherPortFrames {
			hints.OtherPort, hints.OtherPortFrames = port, c.ports[port]
		}
	}
	return hints
}
