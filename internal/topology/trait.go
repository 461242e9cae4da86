package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/decode"
)

// Trait is something that can tell two points apart.
type Trait uint8

// The traits, in the order that they are tried.
const (
	ByFile Trait = iota
	ByInterface
	BySession // a mirror's source and session
	ByDirection
	ByMAC // the two ends of a link, whichever sent
	ByTTL
	traits
	// ByOrder is no trait of a frame. It parts copies that have none, by which comes first.
	ByOrder = traits
)

func (t Trait) String() string {
	return [...]string{"file", "interface", "session", "direction", "mac", "ttl", "order"}[t]
}

// MarshalText implements [encoding.TextMarshaler].
func (t Trait) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Choice overrules the finder's guess. Its zero value does not. It is a flag's value.
type Choice struct {
	// One takes each capture as a single point.
	One bool
	// By makes a point of each value of these traits, whatever the points share.
	By []Trait
}

// Set reads "auto", "one" or a list of traits.
func (c *Choice) Set(text string) error {
	if *c = (Choice{One: text == "one"}); c.One || text == "auto" {
		return nil
	}
	for word := range strings.SplitSeq(text, ",") {
		t := ByFile
		for t < traits && t.String() != strings.ToLower(strings.TrimSpace(word)) {
			t++
		}
		if t == traits {
			return fmt.Errorf("%q: want auto, one, or a list of file, interface, session, direction, mac and ttl", word)
		}
		c.By = append(c.By, t)
	}
	return nil
}

func (c *Choice) String() string {
	if c.One {
		return "one"
	} else if len(c.By) == 0 {
		return "auto"
	}
	var words []string
	for _, t := range c.By {
		words = append(words, t.String())
	}
	return strings.Join(words, ",")
}

// Type names the flag's argument.
func (*Choice) Type() string { return "HOW" }

// place is all that a frame says of where it was copied.
type place struct {
	file      uint32
	iface     uint16
	direction decode.Flags
	mirror    uint8
	ttl       uint8
	src, dst  decode.MAC
}

func placeOf(p *decode.Packet) place {
	return place{uint32(p.Frame.Input()), p.Interface, p.Flags & (decode.Ingress | decode.Egress), p.Mirror, p.TTL, p.SrcMAC, p.DstMAC}
}

// value is a trait's, at one place. Sorted, values come in the order that traffic most likely passes them.
type value [2]uint64

func (p place) value(t Trait) value {
	switch t {
	case ByFile:
		return value{uint64(p.file)}
	case ByInterface:
		return value{uint64(p.iface)}
	case BySession:
		return value{uint64(p.mirror)}
	case ByDirection:
		return value{uint64(slices.Index([]decode.Flags{decode.Ingress, 0, decode.Egress}, p.direction) + 1)}
	case ByMAC:
		a, b := number(p.src), number(p.dst)
		return value{min(a, b), max(a, b)}
	}
	return value{uint64(^p.ttl)}
}

func number(mac decode.MAC) (n uint64) {
	for _, b := range mac {
		n = n<<8 | uint64(b)
	}
	return n
}
