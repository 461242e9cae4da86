package ladder_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/ladder"
	"github.com/roce-pcap/roce-pcap/internal/testkit/script"
)

func TestFolding(t *testing.T) {
	for words, want := range map[string]string{
		"f0 m1-3 l4 a4 w5 w6 a5 a6":          "WRITE 5, ACK 1, WRITE 1, WRITE 1, ACK 2",
		"w0 f1 m2 a0 m3 l4 +1ms a4 +1ms w5":  "WRITE 1, WRITE 4, ACK 1, for the answer, ACK 1, with nothing sent, WRITE 1",
		"f0 m1-2 +1ms m3 l4":                 "WRITE 3, inside a message, WRITE 2",
		"w0 a0 f1 m2 l3 +1s f1 m2 l3 a3":     "WRITE 1, ACK 1, WRITE 3, before the resend, resend 3, ACK 1",
		"r0 +1ms F0 M1-2 L3 p100 +1ms p0 c0": "READ 1, for the READ's data, READ data 4, XOFF 1, paused, XON 1, CNP 1",
	} {
		var got []string
		folder := ladder.NewFolder(true, func(r *ladder.Rung) error {
			switch r.Kind {
			case ladder.Wait:
				got = append(got, r.Name)
			case ladder.Resend:
				got = append(got, fmt.Sprint("resend ", r.Packets))
			default:
				got = append(got, fmt.Sprint(r.Name, " ", r.Packets))
			}
			return nil
		})
		a := analyze.New(analyze.Options{})
		for _, p := range script.Packets(words) {
			if err := folder.Add(&p, a.Add(&p)); err != nil {
				t.Fatal(err)
			}
		}
		if err := folder.Flush(); err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%s:\n got %s (%v)\nwant %s", words, strings.Join(got, ", "), err, want)
		}
	}
}
