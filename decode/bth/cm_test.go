package bth_test

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/decode/bth"
)

func messages() map[string]bth.CM {
	return map[string]bth.CM{
		"REQ": {
			Kind: bth.CMRequest, LocalID: 1, QP: 0x123456, StartPSN: 0xabcdef, ServiceID: 0x1061234,
			PathMTU: 4096, RetryCount: 7, ACKTimeout: 19, TrafficClass: 106,
		},
		"REP":              {Kind: bth.CMReply, LocalID: 1, RemoteID: 2, QP: 3, StartPSN: 4},
		"REJ":              {Kind: bth.CMReject, LocalID: 1, RemoteID: 2, RejectReason: 8},
		"RTU":              {Kind: bth.CMReadyToUse, LocalID: 1, RemoteID: 2},
		"DREQ":             {Kind: bth.CMDisconnectRequest, LocalID: 1, RemoteID: 2, QP: 3},
		"SIDR_REQ":         {Kind: bth.CMServiceRequest, LocalID: 1},
		"attribute 0x0099": {Kind: 0x99, LocalID: 1, RemoteID: 2},
	}
}

func TestCMCutAtEveryByte(t *testing.T) {
	for name, want := range messages() {
		mad := want.Append(nil)
		var got bth.CM
		needed := got.Decode(mad)
		if got != want || got.Kind.String() != name || len(mad) != bth.MADSize {
			t.Errorf("%s: got %v %+v", name, got.Kind, got)
		}
		for size := range mad {
			read := got.Decode(mad[:size:size])
			const attributeEnd = 18
			if read != min(size, needed) || size >= needed && got != want || size < attributeEnd && got != (bth.CM{}) ||
				size >= attributeEnd && got.Truncated != (size < needed) {
				t.Fatalf("%s cut to %d: read %d, got %+v", name, size, read, got)
			}
		}
		mad[1] = 0x04 // performance management
		if got.Decode(mad); got != (bth.CM{}) {
			t.Errorf("another class: got %+v", got)
		}
	}
}

func FuzzCM(f *testing.F) {
	for _, m := range messages() {
		f.Add(m.Append(nil))
	}
	f.Fuzz(func(t *testing.T, mad []byte) {
		var first, second bth.CM
		if read := first.Decode(mad); read > len(mad) {
			t.Fatalf("read %d of %d bytes", read, len(mad))
		}
		first.Truncated = false
		if second.Decode(first.Append(nil)); first != second {
			t.Fatalf("%+v became %+v", first, second)
		}
	})
}
