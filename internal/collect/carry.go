package collect

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// CaptureFolder is on a node's own disk, and outlives the job where /tmp is the job's alone.
const CaptureFolder = "/var/tmp"

func lacksSniffer() bool {
	_, err := live.FindSniffer()
	return err != nil
}

// ownSniffer returns this machine's roce-pcap-verbs. If it has none, a node that needs one says so.
func ownSniffer() []byte {
	path, _ := live.FindSniffer()
	program, _ := os.ReadFile(path)
	return program
}

// packSelf returns this program, compressed for the journey.
func packSelf() ([]byte, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err = zipper.Write(program)
	err = errors.Join(err, zipper.Close())
	return packed.Bytes(), err
}

// unpackSniffer makes a private folder, which the caller removes, and has the capture use the program from there, if there is one.
func (w *Work) unpackSniffer(program []byte) (dir string, err error) {
	dir, err = os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), CaptureFolder), "roce-pcap.")
	if err == nil && len(program) > 0 {
		w.Plan.Job.Live.Sniffer = filepath.Join(dir, sniffer.Program+".carried")
		err = os.WriteFile(w.Plan.Job.Live.Sniffer, program, 0o700)
	}
	if err != nil {
		return dir, fmt.Errorf("it has no room to work in: %w", err)
	}
	return dir, nil
}
