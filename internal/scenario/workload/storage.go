package workload

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// Storage is host 1 reading from and writing to some servers, hosts 11 and up, with no CM exchange.
type Storage struct {
	Seed uint64
	// Servers holds the time that each takes over a command, give or take a tenth.
	Servers []time.Duration
	// RPC speaks NFS over RPC-over-RDMA in place of NVMe-oF.
	RPC bool
	// Each server gets Batches of Depth commands. One in three is a write, and each moves Size bytes.
	Batches, Depth, Size int
	// Failing is how many of the first NVMe commands end in an error.
	Failing int
	// Think is how long the client rests between batches, beyond 20 us.
	Think time.Duration
}

// FirstServer is the number of the first server.
const FirstServer = 11

// Play returns the traffic.
func (s Storage) Play() *Traffic {
	type job struct {
		id     uint32
		writes bool
		due    time.Duration
	}
	t, random := &Traffic{}, rand.New(rand.NewPCG(s.Seed, 3))
	for i, takes := range s.Servers {
		client, now, id := t.connect(1, FirstServer+i), time.Duration(i)*7*us, uint32(0)
		server := client.peer
		for range s.Batches {
			var jobs []job
			for range s.Depth {
				id++
				j := job{id, id%3 == 0, now + time.Duration(float64(takes)*(0.9+0.2*random.Float64()))}
				now, jobs = client.post(now, s.command(j.id, j.writes))+us, append(jobs, j)
			}
			slices.SortFunc(jobs, func(x, y job) int { return cmp.Compare(x.due, y.due) })
			for _, j := range jobs {
				if now = max(now, j.due); j.writes {
					now = server.read(now, now+nearby, s.Size, 0)
				} else {
					now = server.post(now, message{opcodes: scenario.Write.Opcodes(), size: s.Size, answer: nearby})
				}
				now = server.post(now, s.completion(j.id))
			}
			now += 20*us + s.Think
		}
	}
	return t
}

func capsule(head []byte) message {
	return message{opcodes: scenario.Send.Opcodes(), size: len(head), head: head, answer: nearby}
}

func xdr(words ...uint32) (data []byte) {
	for _, word := range words {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	return data
}

func (s Storage) command(id uint32, writes bool) message {
	const credits, nfs, key = 128, 100003, 0x1234
	size := uint32(s.Size)
	switch {
	case s.RPC && writes:
		return capsule(xdr(id, 1, credits, 0, 1, 100, key, size, 0, 0, 0, 0, 0, id, 0, 2, nfs, 3, 7, 0, 0, 0, 0))
	case s.RPC:
		return capsule(xdr(id, 1, credits, 0, 0, 1, 1, key, size, 0, 0, 0, 0, id, 0, 2, nfs, 3, 6, 0, 0, 0, 0))
	}
	head := make([]byte, 64)
	head[0], head[1], head[4], head[39] = 2, 0x40, 1, 0x40
	if binary.LittleEndian.PutUint16(head[2:], uint16(id%64)); writes {
		head[0] = 1
	}
	return capsule(head)
}

func (s Storage) completion(id uint32) message {
	if s.RPC {
		return capsule(xdr(id, 1, 128, 0, 0, 0, 0, id, 1, 0, 0, 0, 0))
	}
	head := make([]byte, 16)
	if head[10] = 1; int(id) <= s.Failing {
		head[14] = 0x06 << 1 // internal error
	}
	binary.LittleEndian.PutUint16(head[12:], uint16(id%64))
	return capsule(head)
}
