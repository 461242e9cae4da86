package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// spoiled returns ways in which a file reaches us worse than it was made. Each hides what follows its first few percent.
func spoiled(data []byte, isCapture bool) map[string][]byte {
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = zip.Write(data)
	zip.Close()
	flipped := slices.Clone(zipped.Bytes())
	flipped[len(flipped)/20+20] ^= 0x55
	early, noise := len(data)/50+64, make([]byte, len(data)/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	ways := map[string][]byte{
		"zeroed":       slices.Concat(data[:early], make([]byte, len(data)-early)),
		"overwritten":  slices.Concat(data[:early], noise, data[min(early+len(noise), len(data)):]),
		"gzip damaged": flipped,
	}
	if !isCapture {
		ways["cut"] = data[:early]
		return ways
	}
	for _, snap := range []uint32{40, 50, 56} { // inside the UDP header, the BTH and the AETH
		clipped := slices.Clone(data[:24])
		for rest := data[24:]; len(rest) > 0; rest = rest[16+binary.LittleEndian.Uint32(rest[8:]):] {
			kept := min(snap, binary.LittleEndian.Uint32(rest[8:]))
			clipped = append(binary.LittleEndian.AppendUint32(append(clipped, rest[:8]...), kept), rest[12:16+kept]...)
		}
		ways[fmt.Sprint("clipped to ", snap)] = clipped
	}
	return ways
}

// TestASpoiledFaultIsNeverClean holds every command to exit status 1, 2 or 3 under --fail-on.
func TestASpoiledFaultIsNeverClean(t *testing.T) {
	const loss, healthy = "../../testdata/pcaps/softroce/write-loss/", "../../testdata/pcaps/softroce/atomic-clean/"
	unzipped := func(name string) []byte {
		file, _ := os.ReadFile(name)
		zip, err := gzip.NewReader(bytes.NewReader(file))
		if err != nil {
			return file
		}
		data, _ := io.ReadAll(zip)
		return data
	}
	reportOf := func(name string) []byte {
		out, _ := exec.Command(program, "analyze", name, "--format", "json").Output()
		return out
	}
	sound := filepath.Join(t.TempDir(), "sound.json")
	if err := os.WriteFile(sound, reportOf(healthy+"a.pcap.gz"), 0o666); err != nil {
		t.Fatal(err)
	}
	log := strings.Repeat("gpu1:7:7 [0] NCCL INFO Channel 00 : 0 -> 1 via NET/IB/0\n", 40) +
		"gpu1:7:9 [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer 192.0.2.2<41234> with error 12, opcode 0, len 0, vendor err 129\n"
	for kind, input := range map[string]struct {
		data     []byte
		commands []string
	}{
		"capture": {unzipped(loss + "b.pcap.gz"), []string{"analyze FILE", "compare " + loss + "a.pcap.gz FILE", "triage FILE " + healthy + "a.before.txt", "diff " + healthy + "a.pcap.gz FILE", "watch -i -"}},
		"dump":    {unzipped(loss + "a.after.txt"), []string{"counters diff " + loss + "a.before.txt FILE", "triage FILE " + healthy + "a.pcap.gz"}},
		"report":  {reportOf(loss + "b.pcap.gz"), []string{"fleet FILE " + sound, "triage FILE " + sound}},
		"log":     {[]byte(log), []string{"triage FILE"}},
	} {
		for way, data := range spoiled(input.data, kind == "capture") {
			path := filepath.Join(t.TempDir(), "input")
			if err := os.WriteFile(path, data, 0o666); err != nil {
				t.Fatal(err)
			}
			for _, line := range input.commands {
				command := exec.Command(program, append(strings.Fields(strings.ReplaceAll(line, "FILE", path)), "--fail-on", "warning")...)
				command.Stdin = bytes.NewReader(data)
				if out, err := command.CombinedOutput(); err == nil || bytes.Contains(out, []byte("goroutine ")) || bytes.Contains(out, []byte("--help")) {
					t.Errorf("%s, %s: %s:\n%.400s", kind, way, line, out)
				}
			}
		}
	}
}
