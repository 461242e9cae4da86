package host

import (
	"encoding/binary"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/netlink"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// dcbAnswer is PFC on priorities 3 and 4, with the entries given as selector, priority and protocol.
func dcbAnswer(t testing.TB, apps ...[3]uint16) []byte {
	e := netlink.NewAttributeEncoder()
	e.String(dcbName, "eth2")
	e.Nested(dcbIEEE, func(ieee *netlink.AttributeEncoder) error {
		ieee.Bytes(dcbPFC, []byte{8, 0x18, 0, 0})
		ieee.Nested(dcbAppTable, func(table *netlink.AttributeEncoder) error {
			for _, app := range apps {
				table.Bytes(dcbApp, binary.NativeEndian.AppendUint16([]byte{byte(app[0]), byte(app[1])}, app[2]))
			}
			return nil
		})
		return nil
	})
	data, err := e.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return append(make([]byte, dcbHeaderSize), data...)
}

func TestDecodeDCB(t *testing.T) {
	pfc := settings.Setting{Name: settings.PFC, Values: []int{3, 4}}
	want := []settings.Setting{pfc, {Name: settings.RoCEPriority, Values: []int{3}}, {Name: settings.DSCPMap, Key: 3, Values: []int{26, 24}}, {Name: settings.Trust, Text: "dscp"}}
	if diff := cmp.Diff(want, decodeDCB(dcbAnswer(t, [3]uint16{5, 3, 26}, [3]uint16{5, 3, 24}, [3]uint16{3, 3, 4791}, [3]uint16{5, 9, 1}), true)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]settings.Setting{pfc, {Name: settings.Trust, Text: "pcp"}}, decodeDCB(dcbAnswer(t), true)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]settings.Setting{pfc}, decodeDCB(dcbAnswer(t), false)); diff != "" {
		t.Error(diff)
	}
	if got := dcbSettings("lo", true); got != nil {
		t.Errorf("loopback has no DCB, but gave %v", got)
	}
}

func FuzzDecodeDCB(f *testing.F) {
	f.Add(dcbAnswer(f, [3]uint16{5, 3, 26}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, s := range decodeDCB(data, true) {
			if s.Key >= 8 {
				t.Errorf("priority %d", s.Key)
			}
		}
	})
}
