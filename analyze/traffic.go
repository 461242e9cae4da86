package analyze

import "github.com/roce-pcap/roce-pcap/decode/bth"

func (t *Traffic) add(other Traffic) {
	t.Bytes += other.Bytes
	t.Payload += other.Payload
	t.ResentBytes += other.ResentBytes
	t.Sends += other.Sends
	t.Writes += other.Writes
	t.Reads += other.Reads
	t.Atomics += other.Atomics
	t.ResentRequests += other.ResentRequests
	t.ResentResponses += other.ResentResponses
	t.NAKSequence += other.NAKSequence
	t.NAKRNR += other.NAKRNR
	t.NAKFatal += other.NAKFatal
	t.CE += other.CE
	t.CNP += other.CNP
	t.ICRCChecked += other.ICRCChecked
	t.ICRCErrors += other.ICRCErrors
	t.Trimmed += other.Trimmed
}

func (t *Traffic) countNAK(s bth.Syndrome) {
	t.NAKSequence += one(s == bth.NAKSequence)
	t.NAKRNR += one(s.IsRNR())
	t.NAKFatal += one(s.IsFatal())
}
