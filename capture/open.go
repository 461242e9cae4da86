package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
)

// maxInputs is all that a FrameID can tell apart.
const maxInputs = 1 << (64 - frameNumberBits)

// Options adjusts [Open]. The zero value is ready to use.
type Options struct {
	// Stdin is read for the name "-". It defaults to os.Stdin, and is not closed.
	Stdin io.Reader
	// Paths gives, for some names, the file to open in their place. Errors and inputs keep the name.
	Paths map[string]string
	// Progress, if set, is called from Open and Next about once per buffer, with
	// the bytes read and expected, as stored. total is 0 if it is not known.
	Progress func(done, total int64)
}

// Open reads pcap and pcapng files, plain or compressed with gzip or zstd, as
// one capture point. Several files are merged by time, and a file named twice
// is read once. An error names the file.
//
// Once ctx ends, Next returns its error within a buffer's worth of frames,
// also while it waits on a pipe. On a quiet pipe Next returns [ErrIdle].
func Open(ctx context.Context, names []string, options Options) (Source, error) {
	if len(names) == 0 || len(names) > maxInputs {
		return nil, fmt.Errorf("%d capture files were named; 1 to %d can be read", len(names), maxInputs)
	}
	origins, total, err := locate(names, options)
	if err != nil {
		return nil, err
	}
	all := &shared{ctx: ctx, progress: options.Progress, total: total}
	files := make([]*file, len(origins))
	for i, origin := range origins {
		files[i] = &file{origin: origin, shared: all}
	}
	if len(files) > 1 {
		return newMerge(files)
	}
	if err := files[0].start(); err != nil {
		return nil, files[0].named(err)
	}
	return files[0], nil
}

// named puts the file's name before err.
func (f *file) named(err error) error {
	if f.origin.name == "-" {
		return fmt.Errorf("standard input: %w", err)
	}
	return fmt.Errorf("%s: %w", f.origin.name, err)
}

// locate returns the distinct files behind names and their total size, or 0 if one is a pipe.
func locate(names []string, options Options) (origins []origin, total int64, err error) {
	stdin := options.Stdin
	if stdin == nil {
		stdin = os.Stdin
	}
	type look struct{ size, modified int64 } // spares comparing every file with every other
	seen := map[look][]fs.FileInfo{}
	pathOf := func(name string) string { return cmp.Or(options.Paths[name], name) }
	stdinAt, sized := slices.IndexFunc(names, func(name string) bool { return pathOf(name) == "-" }), true
	for i, name := range names {
		found := origin{name: name, index: len(origins)}
		path := pathOf(name)
		if path == "-" {
			if i == stdinAt {
				found.open = func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
				origins, sized = append(origins, found), false
			}
			continue
		}
		info, err := os.Stat(path)
		if err == nil && info.IsDir() {
			err = errors.New("it is a directory; name the capture files in it")
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%s: %w", name, withoutPath(err))
		}
		key := look{info.Size(), info.ModTime().UnixNano()}
		if slices.ContainsFunc(seen[key], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			continue
		}
		seen[key] = append(seen[key], info)
		found.regular = info.Mode().IsRegular()
		found.open = func() (io.ReadCloser, error) { return os.Open(path) }
		origins, total, sized = append(origins, found), total+info.Size(), sized && found.regular
	}
	if !sized {
		total = 0
	}
	return origins, total, nil
}
