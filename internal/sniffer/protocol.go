// Package sniffer is what roce-pcap shares with roce-pcap-verbs, the program
// that reads an RDMA device through libibverbs: their messages, the filter, and
// the queue that frames cross in. It is a second program because loading a C
// library makes a binary depend on glibc, and roce-pcap has to start anywhere.
//
// The exchange is in JSON. roce-pcap writes a [Request] to the sniffer's standard
// input, then true to start, and closes it to stop. The sniffer answers each of
// the three with a [Reply]. It sends another whenever its [Setup] changes, and a last one.
package sniffer

import "net/netip"

const (
	// Program is the sniffer's file name.
	Program = "roce-pcap-verbs"
	// Argument is its only one, and tells roce-pcap from a user who tries it out.
	Argument = "--serve"
	// Protocol rises with each change to the messages or the queue's layout.
	Protocol = 1
)

// The descriptors that the sniffer inherits. Its standard output is left to the C libraries.
const (
	RepliesFD = 3
	QueueFD   = 4
)

// Request says what to sniff. With no Device, it only asks what could be sniffed.
type Request struct {
	Protocol int
	Device   string
	Port     int
	// Bytes is how much of each frame the filter needs.
	Bytes  int
	Filter Filter
	// OutOfBuffer is the port's counter of that name in sysfs.
	OutOfBuffer string
	// Addresses are the port's own. Each RNR NAK from one of them raises that counter too.
	Addresses []netip.Addr
}

// Reply is one message from the sniffer.
type Reply struct {
	// Devices are those that libibverbs lists, and Refusal why this user cannot sniff them, if so.
	Devices []string
	Refusal *Fault

	Setup   *Setup
	Started bool
	// Stopped says that the card copies no more frames.
	Stopped bool
	// Ended comes last, when every frame is in the queue and the device has been released.
	Ended bool
	// Signal names what ended the sniffer, if it was not asked to stop.
	Signal string
	Fault  *Fault
}

// Fault is why the sniffer cannot work, and the one thing to do about it.
type Fault struct{ Reason, Fix string }

func (f *Fault) Error() string { return f.Reason + "; " + f.Fix }

// The fixes where a card cannot sniff at all, and where libibverbs is not whole.
const (
	UseMirror    = "mirror the switch port and capture on the netdev that gets the copies"
	InstallVerbs = "install it with its providers: apt install libibverbs1 ibverbs-providers, or dnf install libibverbs"
)

// NotListed is the fault of a device that sysfs has and libibverbs lacks.
func NotListed(device string) *Fault {
	return &Fault{"libibverbs has no provider for " + device + ", or cannot reach its file in /dev/infiniband", InstallVerbs}
}

// Setup is what the card granted.
type Setup struct {
	// Receives is the depth of the ring.
	Receives int `json:"receives"`
	// Drops and Clock take the values that package provenance names.
	Drops string `json:"drops"`
	Clock string `json:"clock"`
	Steps []Step `json:"capabilities"`
}

// Step says how far one capability had to fall back.
type Step struct {
	Name string `json:"name"` // "ring", "copy", "time" or "drops"
	Took string `json:"took"`
	// Because is why a better way was not taken; empty if this is the best.
	Because string `json:"because,omitempty"`
}

func (s Step) String() string {
	if s.Because == "" {
		return s.Took
	}
	return s.Took + ", as " + s.Because
}
