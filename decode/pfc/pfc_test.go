package pfc_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/google/gopacket"

	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const (
	priorityBody = "\x01\x01\x00\x0a" + "\x00\x09\x00\x00\x00\x00\xff\xfe\x00\x00\x00\x00\x00\x00\x00\x00"
	globalBody   = "\x00\x01\x00\x07"
)

func TestFrames(t *testing.T) {
	for body, want := range map[string]pfc.Frame{
		priorityBody: {Opcode: pfc.PriorityPause, Enabled: 0b1010, Quanta: [8]uint16{0: 9, 3: 0xfffe}},
		globalBody:   {Opcode: pfc.GlobalPause, Enabled: 0xff, Quanta: [8]uint16{7, 7, 7, 7, 7, 7, 7, 7}},
	} {
		var l pfc.Layer
		if err := l.DecodeFromBytes([]byte(body), gopacket.NilDecodeFeedback); err != nil || l.Frame != want {
			t.Errorf("%x: got %+v, %v", body, l.Frame, err)
		}
		if encoded := want.Append(nil); !bytes.Equal(encoded, append([]byte(body), make([]byte, 46-len(body))...)) {
			t.Errorf("%x was encoded as %x", body, encoded)
		}
		for size := range len(body) {
			if err := l.DecodeFromBytes([]byte(body[:size]), gopacket.NilDecodeFeedback); !errors.Is(err, pfc.ErrTruncated) {
				t.Errorf("%x cut to %d: got %v", body, size, err)
			}
		}
	}
	if err := new(pfc.Layer).DecodeFromBytes([]byte("\x00\x02\x00\x07"), gopacket.NilDecodeFeedback); !errors.Is(err, pfc.ErrOpcode) {
		t.Errorf("another opcode: got %v", err)
	}
}

func TestDuration(t *testing.T) {
	if got := pfc.Duration(1000, 25e9); got != 20480*time.Nanosecond {
		t.Errorf("got %v", got)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add([]byte(priorityBody))
	f.Add([]byte(globalBody))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second pfc.Frame
		if first.Decode(data) && (!second.Decode(first.Append(nil)) || first != second) {
			t.Fatalf("%+v became %+v", first, second)
		}
	})
}
