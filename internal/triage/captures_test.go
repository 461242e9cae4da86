package triage

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// collectorAfter returns a collector's capture that begins with some bytes of frames that are not RoCE.
func collectorAfter(t *testing.T, padding int) []byte {
	t.Helper()
	f := scenario.FabricIncidents()[1].Fabric
	f.Duration = 5 * time.Millisecond
	source := f.CollectorSource("")
	defer source.Close()
	var file bytes.Buffer
	writer, err := capture.NewWriter(&file, capture.Section{})
	if err == nil {
		err = writer.AddInterface(source.Inputs()[0].Interfaces[0])
	}
	other := capture.Record{Data: make([]byte, 9000), Length: 9000, Time: scenario.Epoch, LinkType: capture.LinkEthernet}
	for err == nil && file.Len() < padding {
		err = writer.WritePacket(&other, "")
	}
	for r, end := source.Next(); end == nil && err == nil; r, end = source.Next() {
		err = writer.WritePacket(r, "")
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func gatherFromStdin(t *testing.T, data []byte) *rules.Facts {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	go func() {
		_, _ = io.Copy(writer, bytes.NewReader(data)) // the facts show if it fails
		writer.Close()
	}()
	stdin := os.Stdin
	os.Stdin = reader
	defer func() { os.Stdin = stdin }()
	facts, err := Gather(t.Context(), Job{Captures: Captures{CaptureSets: []compare.Capture{{Files: []string{"-"}}}}})
	if err != nil {
		t.Fatal(err)
	}
	return facts
}

func TestAStreamsPointsAreComparedAsAFilesAre(t *testing.T) {
	data, name := collectorAfter(t, 0), filepath.Join(t.TempDir(), "collector.pcapng")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Gather(t.Context(), Job{Captures: Captures{CaptureSets: []compare.Capture{{Files: []string{name}}}}})
	if err != nil {
		t.Fatal(err)
	}
	copies := t.TempDir()
	t.Setenv("TMPDIR", copies)
	piped := gatherFromStdin(t, data)
	if piped.Path == nil || len(piped.Path.Hops) != 2 || piped.Path.Hops[0].Forward.Counts != file.Path.Hops[0].Forward.Counts || piped.Path.Whole.Totals != file.Path.Whole.Totals {
		t.Errorf("the stream gave %+v, and the file %+v", piped.Path, file.Path)
	}
	if left, _ := os.ReadDir(copies); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
}

func TestPointsThatAStreamShowsTooLateAreNoAllClear(t *testing.T) {
	facts := gatherFromStdin(t, collectorAfter(t, mostKept+1))
	if facts.Path != nil || facts.Uncompared != 3 || facts.Coverage().Complete {
		t.Errorf("%d points went uncompared, and the coverage is %+v", facts.Uncompared, facts.Coverage())
	}
}

func TestOnePointInAStreamNeedsNoTemporaryFolder(t *testing.T) {
	s := twoEnds(scenario.Write, false, 0)
	s.Points, s.Hops = s.Points[:1], scenario.Path(2)
	data, _ := merged(t, s)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if facts := gatherFromStdin(t, data); facts.Captures[0].Totals.RoCEFrames == 0 {
		t.Errorf("the totals are %+v", facts.Captures[0].Totals)
	}
}
