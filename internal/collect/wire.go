package collect

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

// A node's messages come back on srun's standard output, so no file system has
// to be shared. Each is gzipped JSON in base64, over lines of the form
//
//	roce-pcap/1 HOST + DATA     more follows
//	roce-pcap/1 HOST . DATA     the message's last line
//
// Any other line, such as a prolog's chatter, is not ours.
const (
	wireMark = "roce-pcap/1"
	// wireChunk keeps a line under the 1,024 bytes past which srun mixes the tasks' lines.
	wireChunk = 700
	// maxWireMessage bounds one message, in base64, while it is put together.
	maxWireMessage = 16 << 20
)

// message is one thing that a node has to say. Just one of its groups of fields is set.
type message struct {
	// Clock, the node's time in nanoseconds since 1970, opens the exchange.
	Clock int64 `json:"clock_ns,omitempty"`
	// Addresses come with it, so that a node that then fails can be named in its peers' traffic.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// LacksSniffer comes with it too, from a node that has no roce-pcap-verbs.
	LacksSniffer bool `json:"lacks_sniffer,omitempty"`
	// Devices are those that reports will follow for.
	Devices []string `json:"devices,omitempty"`
	// Origin comes with a Report, or else says what failed.
	Origin *fleet.Origin   `json:"origin,omitempty"`
	Report json.RawMessage `json:"report,omitempty"`
	Done   bool            `json:"done,omitempty"`
}

// Node is a node's end of the exchange.
type Node struct {
	Host string
	Out  io.Writer
}

// Hello says that the node is up, what its clock reads, and which addresses it has.
func (n Node) Hello(now time.Time, addresses []netip.Addr) error {
	return n.send(message{Clock: now.UnixNano(), Addresses: addresses, LacksSniffer: lacksSniffer()})
}

// Announce names the devices that reports will follow for.
func (n Node) Announce(devices []string) error { return n.send(message{Devices: devices}) }

// Add sends one report.
func (n Node) Add(origin fleet.Origin, text []byte) error {
	return n.send(message{Origin: &origin, Report: text})
}

// Fail says why a device, or the whole node, gives no report.
func (n Node) Fail(origin fleet.Origin) error { return n.send(message{Origin: &origin}) }

// Done ends the exchange.
func (n Node) Done() error { return n.send(message{Done: true}) }

func (n Node) send(m message) error {
	var packed, lines bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	encoder := json.NewEncoder(zipper)
	encoder.SetEscapeHTML(false)
	if err := errors.Join(encoder.Encode(m), zipper.Close()); err != nil {
		return err
	}
	chunks := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), wireChunk))
	for i, chunk := range chunks {
		sign := '+'
		if i == len(chunks)-1 {
			sign = '.'
		}
		fmt.Fprintf(&lines, "%s %s %c %s\n", wireMark, n.Host, sign, chunk)
	}
	_, err := n.Out.Write(lines.Bytes())
	return err
}

// splitLine takes one of our lines apart. Whatever precedes the mark is srun's label, or another program's unfinished line.
func splitLine(line string) (host, data string, last, ok bool) {
	_, rest, found := strings.Cut(line, wireMark+" ")
	words := strings.Fields(rest)
	if !found || len(words) != 3 {
		return "", "", false, false
	}
	return words[0], words[2], words[1] == ".", true
}

func unpack(data []byte) (m message, err error) {
	zipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return m, err
	}
	text, err := io.ReadAll(io.LimitReader(zipped, fleet.MaxReportBytes))
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(text, &m)
	return m, err
}
