package capsule

import "testing"

func command(opcode, flags, descriptor byte) []byte {
	data := make([]byte, nvmeCommandSize)
	data[0], data[1], data[2], data[3], data[nvmeDescriptorType] = opcode, flags, 0x34, 0x12, descriptor
	return data
}

type example struct {
	payload uint16
	body    []byte
	want    Header
}

func examples() map[string]example {
	const id = 0x1234
	call := func(protocol Protocol, kind Kind) Header {
		return Header{Protocol: protocol, ID: id, Kind: kind, Call: true}
	}
	return map[string]example{
		"NVMe read":               {64, command(nvmeRead, 0x40, 0x4f), call(NVMe, Read)},
		"NVMe write with data":    {4096, command(nvmeWrite, 0x40, 0x01), call(NVMe, Write)},
		"NVMe flush, cut short":   {64, command(nvmeFlush, 0x40, 0)[:20], call(NVMe, Flush)},
		"NVMe failure":            {16, []byte{12: 0x34, 0x12, 0x04, 0}, Header{ID: id, Reply: true, Failed: true}},
		"NVMe phase bit":          {16, []byte{12: 0x34, 0x12, 0x01, 0}, Header{ID: id, Reply: true}},
		"no SGL":                  {64, command(nvmeRead, 0, 0x40), Header{}},
		"an unknown descriptor":   {64, command(nvmeRead, 0x40, 0x77), Header{}},
		"too short for a command": {60, command(nvmeRead, 0x40, 0x40)[:60], Header{}},
		"headers only":            {64, nil, Header{}},
		"NFSv3 commit":            {120, xdr(id, 1, 32, 0, 0, 0, 0, id, 0, 2, nfsProgram, 3, nfs3Commit), call(RPC, Flush)},
		"NFSv4 with a write list": {200, xdr(id, 1, 32, 0, 0, 1, 1, 9, 4096, 0, 0, 0, 0, id, 0, 2), call(RPC, Read)},
		"RPC reply":               {60, xdr(id, 1, 32, 0, 0, 0, 0, id, 1), Header{Protocol: RPC, ID: id, Kind: Other, Reply: true}},
		"RPC in a chunk":          {52, xdr(id, 1, 32, 1, 1, 0, 9, 4096, 0, 0, 0, 0, 0), Header{Protocol: RPC, ID: id, Kind: Other, Call: true, Reply: true}},
		"another XID inside":      {60, xdr(id, 1, 32, 0, 0, 0, 0, 7, 0), Header{}},
	}
}

func TestParse(t *testing.T) {
	for name, e := range examples() {
		if got := Parse(e.payload, e.body); got != e.want {
			t.Errorf("%s: got %+v, want %+v", name, got, e.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, e := range examples() {
		f.Add(e.payload, e.body)
	}
	f.Fuzz(func(t *testing.T, payload uint16, body []byte) {
		if h := Parse(payload, body); h.Kind >= Kinds || !h.Call && !h.Reply && h != (Header{}) {
			t.Errorf("got %+v", h)
		} else if h.Call || h.Reply {
			h.ID ^= 0x55
			if got := Parse(payload, Reduce(payload, body, func(id uint32) uint32 { return id ^ 0x55 })); got != h {
				t.Errorf("%+v is reduced to %+v", h, got)
			}
		}
	})
}
