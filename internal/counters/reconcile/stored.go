package reconcile

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// Stored returns the party whose snapshots one capture point's files hold: the earliest
// "before" against the latest "after". It returns nil, and no error, if they hold none.
func Stored(inputs []capture.Input) (*counters.Party, error) {
	var first, last *counters.Snapshot
	var firstFile, lastFile string
	for _, input := range inputs {
		for _, name := range []string{counters.AttachmentBefore, counters.AttachmentAfter} {
			data, ok := input.Attachments[name]
			if !ok {
				continue
			}
			s, err := counters.ParseSnapshot(data)
			switch {
			case err != nil:
				return nil, fmt.Errorf("%s: %w", input.Name, err)
			case name == counters.AttachmentBefore && (first == nil || s.Time.Before(first.Time)):
				first, firstFile = s, input.Name
			case name == counters.AttachmentAfter && (last == nil || s.Time.After(last.Time)):
				last, lastFile = s, input.Name
			}
		}
	}
	switch {
	case first == nil && last == nil:
		return nil, nil
	case last == nil:
		return nil, fmt.Errorf("%s holds the counters from before the capture, but no file given holds those from after it", firstFile)
	case first == nil:
		return nil, fmt.Errorf("%s holds the counters from after the capture, but no file given holds those from before it", lastFile)
	}
	before, after := first.Dump(), last.Dump()
	before.File, after.File = firstFile, lastFile
	for i := range after.Settings {
		after.Settings[i].File = lastFile
	}
	parties, err := counters.Diff("", []counters.Dump{before}, []counters.Dump{after})
	if err != nil {
		return nil, err
	}
	parties[0].Stored = true
	return parties[0], nil
}
