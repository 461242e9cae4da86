package analyze

import "github.com/roce-pcap/roce-pcap/decode"

// lookahead is how many packets' state is fetched from memory at once.
const lookahead = 32

// fetch finds the half that each packet probably belongs to, and reads the cache
// lines that it will need. Taken one packet at a time, each of those reads would
// wait for the one before; in short loops of their own they overlap.
// BenchmarkLookahead shows its worth.
func (a *Analyzer) fetch(packets []decode.Packet, likely *[lookahead]*half) {
	var hashes [lookahead]uint64
	for i := range packets {
		p := &packets[i]
		hashes[i] = a.table.hash(&p.Src, &p.Dst, p.Tunnel, p.DestQP)
	}
	slots, mask := a.table.slots, uint64(len(a.table.slots)-1)
	for i, hash := range hashes[:len(packets)] {
		at := hash
		for slots[at&mask].hash != hash && slots[at&mask].half != nil {
			at++
		}
		likely[i] = slots[at&mask].half
	}
	var touched uint64
	for _, h := range likely[:len(packets)] {
		if h != nil {
			touched += h.frames + uint64(h.id) + uint64(h.lastID)
		}
	}
	for i, h := range likely[:len(packets)] {
		if h != nil && h.class != nil {
			touched += h.class.frames + uint64(h.flow.key.tunnel) + uint64(*a.history.bucket(h.id, packets[i].PSN))
		}
	}
	a.touched = touched
}
