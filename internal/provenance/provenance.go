// Package provenance is what a capture of ours says about its own making: the
// back end, the clock, how its drops were counted, and what was left out on purpose.
package provenance

import (
	"encoding/json"

	"github.com/roce-pcap/roce-pcap/capture"
)

// Attachment is the name under which a file stores its [Note], as JSON.
const Attachment = "capture"

// The ways in which a drop count is known.
const (
	Counted   = "counted"   // by the kernel, or by the sniffer queue's own counter set
	Estimated = "estimated" // the rise of the port's out_of_buffer, less the RNR NAKs seen leaving
	Unknown   = "unknown"
)

// The clocks that stamp frames.
const (
	KernelClock = "kernel" // as each frame passed the netdev
	CardClock   = "card"   // the card's, set against system time
	ReaderClock = "reader" // system time when a batch was read: late and bunched
)

// Note describes one capture. Its counts run from the start of the capture, through all rotated parts.
type Note struct {
	// Backend is "tpacket", "verbs" or "libpcap".
	Backend string `json:"backend"`
	// Sniffer says that an RDMA sniffer ran, whose overruns raise the port's out_of_buffer.
	Sniffer bool `json:"sniffer"`
	// Overruns are the frames that the sniffer had no receive posted for; nil if not known.
	Overruns *uint64 `json:"overruns"`
	// Drops is Counted, Estimated or Unknown.
	Drops string `json:"drops"`
	// Clock is KernelClock, CardClock or ReaderClock.
	Clock string `json:"clock"`
	// Selection is the --host, --qp or filter that left RoCE frames out, which the counters still include.
	Selection string `json:"selection,omitempty"`
}

// Encode returns the attachment's bytes.
func (n Note) Encode() []byte {
	data, _ := json.Marshal(n) // plain fields cannot fail
	return data
}

// Of returns the note of the last input that has one, which among rotated parts is the fullest.
func Of(inputs []capture.Input) (note Note, found bool) {
	for _, input := range inputs {
		var n Note
		if json.Unmarshal(input.Attachments[Attachment], &n) == nil {
			note, found = n, true
		}
	}
	return note, found
}
