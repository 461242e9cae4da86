package decode

import (
	"cmp"
	"maps"
	"net/netip"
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
	// Others has a row for each protocol that is not RoCE, the most bytes first.
	Others []OtherTraffic `json:"other_traffic,omitempty"`
}

// UltraEthernet is the [OtherTraffic.Protocol] of that transport, which is not decoded.
const UltraEthernet = "Ultra Ethernet"

// OtherTraffic counts the frames of one protocol, such as "TCP".
type OtherTraffic struct {
	Protocol string `json:"protocol"`
	Frames   uint64 `json:"frames"`
	Bytes    uint64 `json:"bytes"`
	// Src and Dst are those of its first longest frame, and are "::" if that is not IP.
	Src     netip.Addr `json:"src"`
	Dst     netip.Addr `json:"dst"`
	Longest uint16     `json:"longest_frame"`
}

// otherTraffic has room for every name that the walker gives.
type otherTraffic [16]OtherTraffic

func (o *otherTraffic) add(more OtherTraffic) {
	for i := 0; i < len(o) && more.Frames > 0; i++ {
		if row := &o[i]; row.Frames == 0 || row.Protocol == more.Protocol {
			frames, bytes := row.Frames+more.Frames, row.Bytes+more.Bytes
			if row.Frames == 0 || more.Longest > row.Longest {
				*row = more
			}
			row.Frames, row.Bytes = frames, bytes
			return
		}
	}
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
	others                                       otherTraffic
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
	for _, row := range c.others {
		if row.Frames > 0 {
			hints.Others = append(hints.Others, row)
		}
	}
	slices.SortStableFunc(hints.Others, func(a, b OtherTraffic) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return hints
}

// add takes the counts of the frames that followed.
func (c *hintCounts) add(other *hintCounts) {
	c.links.merge(other.links)
	c.ports.merge(other.ports)
	c.undecodedMirror += other.undecodedMirror
	c.tooDeep += other.tooDeep
	c.encrypted += other.encrypted
	c.notRoCE += other.notRoCE
	for _, row := range other.others {
		c.others.add(row)
	}
}

func (h *histogram) merge(other histogram) {
	for value, count := range other {
		h.add(value)
		(*h)[value] += count - 1
	}
}
