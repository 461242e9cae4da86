// Package fakeverbs builds a stand-in for libibverbs and libmlx5 against their
// real headers. It plays a card that replays a capture; testdata/fake.c lists its settings.
package fakeverbs

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
)

//go:embed testdata/fake.c
var source string

// Build puts the libraries in dir, for LD_LIBRARY_PATH. It needs gcc and libibverbs-dev.
func Build(dir string) error {
	cmd := exec.Command("gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o", filepath.Join(dir, "libibverbs.so.1"), "-xc", "-")
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("compile the fake libibverbs: %w\n%s", err, output)
	}
	return os.Symlink("libibverbs.so.1", filepath.Join(dir, "libmlx5.so.1"))
}

// WriteFrames stores what the card is to replay, for FAKE_FRAMES.
func WriteFrames(path string, frames []capture.Record) error {
	var data []byte
	for _, f := range frames {
		data = binary.NativeEndian.AppendUint64(data, uint64(f.Time-frames[0].Time))
		data = binary.NativeEndian.AppendUint32(data, f.Length)
		data = binary.NativeEndian.AppendUint32(data, uint32(len(f.Data)))
		data = append(append(data, f.Data...), make([]byte, -len(f.Data)&7)...)
	}
	return os.WriteFile(path, data, 0o644)
}
