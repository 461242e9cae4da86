package triage

import (
	"bytes"
	"errors"
	"hash/maphash"

	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/logs"
)

const (
	// maxSample bounds, in bytes, what is parsed of a text to learn whether it holds anything. A smaller text is simply parsed.
	maxSample = 256 << 10
	// siftBudget is how many bytes are sifted in vain before only the first headSize of each text are.
	siftBudget = 32 << 20
	headSize   = 8 << 10
	// maxShapes bounds the shapes that are remembered.
	maxShapes = 1 << 20
)

// sieve spares parsing a job's output for counters and settings, which takes several hundred times as long as searching
// it for log lines. Such output repeats a few shapes of line, a shape being a line without its digits.
type sieve struct {
	seed maphash.Seed
	// barren holds the shapes of the texts that held nothing, and shapes counts those of the latest.
	barren map[uint64]bool
	shapes map[uint64]int
	inVain int
	sample []byte
}

func newSieve() *sieve {
	return &sieve{seed: maphash.MakeSeed(), barren: map[uint64]bool{}, shapes: map[uint64]int{}}
}

// mayHold reports whether a text is worth parsing. If it is not, or yields nothing, call heldNothing.
func (s *sieve) mayHold(text []byte) bool {
	sifted := text
	if s.inVain > siftBudget && len(text) > headSize {
		sifted = text[:bytes.LastIndexByte(text[:headSize], '\n')+1]
	}
	clear(s.shapes)
	s.sample = s.sample[:0]
	isNew := len(sifted) == 0
	var shape []byte
	for line := range bytes.Lines(sifted) {
		if logs.IsNCCL(line) { // their addresses and counts, in hexadecimal, would give each a shape of its own
			continue
		}
		shape = shape[:0]
		for _, c := range line[:min(len(line), 256)] {
			if c < '0' || c > '9' {
				shape = append(shape, c)
			}
		}
		hash := maphash.Bytes(s.seed, shape)
		if s.shapes[hash]++; s.shapes[hash] > 2 { // two, for the tables that differ only in their numbers
			continue
		}
		if isNew = isNew || !s.barren[hash]; len(s.sample)+len(line) > maxSample {
			return s.inVain <= siftBudget // too varied to be a job's output
		}
		s.sample = append(s.sample, line...)
	}
	if !isNew || len(text) <= maxSample && len(sifted) == len(text) {
		return isNew
	}
	_, err := formats.Parse("", s.sample)
	return !errors.Is(err, formats.ErrUnknown)
}

// heldNothing notes that the latest text, of that size, had no counters or settings.
func (s *sieve) heldNothing(size int) {
	s.inVain += size
	for hash := range s.shapes {
		if len(s.barren) < maxShapes {
			s.barren[hash] = true
		}
	}
}
