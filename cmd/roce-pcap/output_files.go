package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/report"
)

// maxHashed is how many inputs a report identifies; a fleet has thousands.
const maxHashed = 32

// checkTarget refuses an output that is an input, or that cannot be written. It leaves the file as it was.
func checkTarget(flag, path string, inputs []string) error {
	target, err := os.Stat(path)
	var probe *os.File
	switch {
	case err != nil:
		// Without O_EXCL this would follow a link to nowhere, and then remove the link.
		if probe, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			defer os.Remove(path)
		} else if errors.Is(err, fs.ErrExist) {
			return nil
		}
	case !target.Mode().IsRegular() && !target.IsDir():
		return nil // opening a pipe to try it would end it
	case slices.ContainsFunc(inputs, func(name string) bool { return isFile(name, target) }):
		return usagef("%s %s would overwrite an input", flag, path)
	default:
		probe, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		return fmt.Errorf("%s %s cannot be written: %w", flag, path, causeOf(err))
	}
	return probe.Close()
}

func statInput(name string) (fs.FileInfo, error) {
	if name == "-" {
		return os.Stdin.Stat()
	}
	return os.Stat(name)
}

func isFile(name string, target fs.FileInfo) bool {
	info, err := statInput(name)
	return err == nil && os.SameFile(info, target)
}

// causeOf drops the operation and the path, for a message that names the file itself.
func causeOf(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

var (
	errReadOnce    = errors.New("standard input or a pipe can be read only once")
)

// rereadable returns errReadOnce for an input that a second reading would find empty, or wait on for ever.
func rereadable(name string) error {
	if info, err := os.Stat(name); name == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return errReadOnce
	}
	return nil
}

// filesOf lists what a report was made from, once each.
func (o *outputFlags) filesOf(r *report.Report) []string {
	var names []string
	for _, point := range r.Captures() {
		for _, input := range point.Capture.Inputs {
			if o.reopen == nil {
				names = append(names, input.Name)
			}
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(names, o.inputs...), func(name string) bool {
		info, err := os.Stat(name)
		again := seen[name]
		seen[name] = true
		return again || err == nil && info.IsDir()
	})
}

// identify hashes the first files, and counts the rest.
func identify(ctx context.Context, names []string) (files []report.File, more int) {
	for _, name := range names[:min(len(names), maxHashed)] {
		file := report.File{Name: name}
		var err error
		if file.SHA256, file.Size, err = hashFile(ctx, name); err != nil {
			file.Unhashed = causeOf(err).Error()
		}
		files = append(files, file)
	}
	return files, len(names) - len(files)
}

func hashFile(ctx context.Context, name string) (sum string, size int64, err error) {
	const chunk = 16 << 20 // bytes between looks at ctx
	if err := rereadable(name); err != nil {
		return "", 0, err
	}
	f, err := os.Open(name)
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyN(hash, f, chunk)
		if size += n; errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), size, nil
		} else if err != nil {
			return "", 0, err
		}
	}
	return "", 0, errInterrupted
}
