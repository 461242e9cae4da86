package report

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzIndent(f *testing.F) {
	for _, seed := range []string{`1`, `{}`, `[[],{},[{}]]`, `{"a":[1,null,{"b":"\\"}],"c\"{":"],:"}`} {
		f.Add([]byte(seed))
	}
	f.Add([]byte("[" + strings.Repeat(`{"several":"chunks"},`, 5000) + "0]"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var compact, want, got bytes.Buffer
		if json.Compact(&compact, text) != nil || json.Indent(&want, compact.Bytes(), "", "  ") != nil {
			return
		}
		if _, err := (indenter{&got}).Write(compact.Bytes()); err != nil || got.String() != want.String() {
			t.Errorf("got %s and %v, want %s", &got, err, &want)
		}
	})
}
