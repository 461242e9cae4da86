// Package fabric simulates what each host of a small cluster would capture, for
// the tests and the benchmark of collect and fleet. Host n is "node<n>", at 10.0.0.n.
package fabric

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// Device is the name of every host's one RDMA device.
const Device = "rxe0"

// Stream is one connection, on which From writes to To.
type Stream struct {
	From, To int
	// Messages of 16 packets each; 20 if zero.
	Messages int
	// Out is what the network does on the way there, and Back on the way back.
	Out, Back []scenario.Fault
	Class     *scenario.Class
}

// Drop loses one data packet in n.
func Drop(n int) []scenario.Fault {
	return []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Requests, OneIn: n}}
}

// Mesh returns a stream from each of the hosts 1 to n to every other. What is sent to a sick host loses packets.
func Mesh(n int, sick ...int) []Stream {
	var streams []Stream
	for from := 1; from <= n; from++ {
		for to := 1; to <= n; to++ {
			if from == to {
				continue
			}
			s := Stream{From: from, To: to}
			if slices.Contains(sick, to) {
				s.Out = Drop(30)
			}
			streams = append(streams, s)
		}
	}
	return streams
}

// Name returns host n's name.
func Name(n int) string { return "node" + strconv.Itoa(n) }

// Address returns host n's address.
func Address(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}) }

// Capture is what the hosts saw, and the truth.
type Capture struct {
	// Frames holds each host's, in order of time, cut after the headers.
	Frames map[int][]capture.Record
	// Losses counts the loss events that the senders' captures prove.
	Losses uint64
}

// Run plays all the streams at the same time.
func Run(seed uint64, streams []Stream) Capture {
	c := Capture{Frames: map[int][]capture.Record{}}
	for i, s := range streams {
		hops := scenario.Path(3)
		hops[1].Forward.Faults, hops[1].Reverse.Faults = s.Out, s.Back
		work := scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 16 << 10, Messages: cmp.Or(s.Messages, 20), Gap: 50 * time.Microsecond}
		ledger, _ := scenario.Scenario{ // it fails only if the callback does
			Seed: seed<<32 + uint64(i), Isolated: true, Hops: hops,
			Flows:  []scenario.Flow{{Work: work, Class: s.Class}},
			Points: []scenario.Point{{Snap: 96}, {Snap: 96}},
		}.Run(func(point int, r *capture.Record) error {
			host := []int{s.From, s.To}[point]
			c.Frames[host] = append(c.Frames[host], s.readdress(*r))
			return nil
		})
		c.Losses += ledger.Points[0].Losses
	}
	for _, frames := range c.Frames {
		slices.SortStableFunc(frames, func(a, b capture.Record) int { return cmp.Compare(a.Time, b.Time) })
	}
	return c
}

// readdress gives a frame the hosts' own addresses, in place of the scenario's
// 10.1.0.1 and 10.2.0.1. It cuts off the ICRC, which covers them.
func (s Stream) readdress(r capture.Record) capture.Record {
	const ipStart, ipSize, checksum, source, destination, icrcSize = 14, 20, 10, 12, 16, 4
	r.Data = bytes.Clone(r.Data[:min(len(r.Data), int(r.Length)-icrcSize)])
	ip := r.Data[ipStart : ipStart+ipSize]
	for _, at := range []int{source, destination} {
		copy(ip[at:], Address([]int{1: s.From, 2: s.To}[ip[at+1]]).AsSlice())
	}
	clear(ip[checksum:source])
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	sum = sum&0xffff + sum>>16
	binary.BigEndian.PutUint16(ip[checksum:], ^uint16(sum+sum>>16))
	return r
}

// Save writes each host's capture to dir, as node<n>-rxe0.pcapng.
func (c Capture) Save(dir string) error {
	for host, frames := range c.Frames {
		var file bytes.Buffer
		w, err := capture.NewWriter(&file, capture.Section{})
		if err != nil {
			return err
		}
		err = w.AddInterface(capture.Interface{Name: Device, LinkType: capture.LinkEthernet, Resolution: 1, Addresses: []netip.Addr{Address(host)}})
		for i := range frames {
			err = errors.Join(err, w.WritePacket(&frames[i], ""))
		}
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, Name(host)+"-"+Device+".pcapng"), file.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	return nil
}
