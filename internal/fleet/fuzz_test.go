package fleet

import (
	"encoding/json"
	"testing"
)

func FuzzMerge(f *testing.F) {
	const flows = `"flows": [{"src": "10.0.0.1", "dst": "10.0.0.2", "frames": 9, "ce": 3, "loop": {"data_frames": 9, "cnps": 20},
		"classes": [{"kind": "data", "dscp": 26, "frames": 9}], "incidents": {"loss": {"count": 4}}},
		{"src": "10.0.0.3", "dst": "10.0.0.1", "frames": 2, "incidents": {"timeout": {"count": 4}}}]`
	const plain = `{"schema": 1, "command": "analyze", "totals": {"frames": 11}, "pfc": [{"source": "a", "xoff": 1}], ` + flows + `}`
	f.Add([]byte(plain), []byte(`{"schema": 1, "command": "collect", "origin": {"host": "b", "failure": "down"}}`))
	f.Add([]byte(plain), []byte(`{"schema": 1, "command": "analyze", "totals": {}, "origin": {"host": "b", "addresses": ["10.0.0.2"], "captures": ["b.pcap"]},
		"findings": [{"id": "packet-loss", "severity": "warning", "hosts": ["10.0.0.1", "b"], "count": 4}], `+flows+`}`))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m := newMerger(ByLoss)
		for i, text := range [][]byte{first, second} {
			s, err := parse(text)
			m.add([]string{"a.json", "b.json"}[i], s, err)
		}
		r := m.finish()
		if n := len(r.Reports) + len(r.Missing) + len(r.Duplicates) + len(r.Unreadable); n != 2 {
			t.Errorf("%d of 2 files are accounted for", n)
		}
		if _, err := json.Marshal(r); err != nil {
			t.Error(err)
		}
	})
}
