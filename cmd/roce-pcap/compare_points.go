package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
)

// namedPoint is a capture point as the command line gives it.
type namedPoint struct {
	name  string // empty until one is made up, if none was given
	files []string
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// parsePoints reads [NAME=]FILE arguments. A file that exists is taken as it is
// spelled, whatever signs its name holds.
func parsePoints(args []string) ([]namedPoint, error) {
	var points []namedPoint
	for _, arg := range args {
		name, list, named := strings.Cut(arg, "=")
		if !named || exists(arg) || strings.ContainsAny(name, `/\`) {
			name, list = "", arg
		} else if name == "" || list == "" {
			return nil, usagef("%q: want NAME=FILE", arg)
		}
		files, err := filesIn(list)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(points, func(p namedPoint) bool { return p.name == name }); i >= 0 && name != "" {
			points[i].files = append(points[i].files, files...)
		} else {
			points = append(points, namedPoint{name, files})
		}
	}
	switch {
	case len(points) < 2:
		return nil, usagef("compare needs two capture points or more; for one, use '%s analyze'", program)
	case len(points) > compare.MaxPoints:
		return nil, usagef("%d capture points, and the most is %d; give the files of one point as NAME='PATTERN'", len(points), compare.MaxPoints)
	}
	namePoints(points)
	return points, nil
}

// filesIn splits a list at the commas that are not part of a file's name, and expands patterns.
func filesIn(list string) ([]string, error) {
	var files []string
	for parts := strings.Split(list, ","); len(parts) > 0; {
		n := len(parts)
		for n > 1 && !exists(strings.Join(parts[:n], ",")) {
			n--
		}
		name := strings.Join(parts[:n], ",")
		parts = parts[n:]
		if name == "" {
			return nil, usagef("%q holds an empty file name", list)
		}
		// A pattern that is malformed or matches nothing is left to fail as a file name.
		if matches, _ := filepath.Glob(name); len(matches) > 0 && !exists(name) {
			files = append(files, matches...)
		} else {
			files = append(files, name)
		}
	}
	return files, nil
}

// namePoints names the unnamed after their first file, or its folder where the files' names are alike.
func namePoints(points []namedPoint) {
	stem := func(path string) string {
		if path == "-" {
			return "stdin"
		}
		base := filepath.Base(path)
		if at := strings.LastIndex(base, ".pcap"); at > 0 {
			return base[:at]
		}
		return base
	}
	folder := func(path string) string {
		whole, _ := filepath.Abs(path)
		return filepath.Base(filepath.Dir(whole))
	}
	for _, nameOf := range []func(string) string{stem, filepath.Base, folder, nil} {
		names := make([]string, len(points))
		for i, p := range points {
			if names[i] = p.name; p.name == "" && nameOf != nil {
				names[i] = nameOf(p.files[0])
			} else if p.name == "" {
				names[i] = stem(p.files[0]) + "#" + strconv.Itoa(i+1)
			}
		}
		if nameOf == nil || len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
			for i := range points {
				points[i].name = names[i]
			}
			return
		}
	}
}

// openPoints makes every point readable twice. done removes the progress bar and the copies.
func openPoints(ctx context.Context, named []namedPoint) (points []compare.Point, done func(), err error) {
	bar := &sharedProgress{bar: newProgress(), points: len(named)}
	var copies []*spool
	done = func() {
		bar.bar.clear()
		for _, s := range copies {
			s.remove()
		}
	}
	streams := map[string]bool{}
	for _, p := range named {
		var copied *spool
		files := slices.Clone(p.files)
		for i, file := range files {
			if info, err := os.Stat(file); file != "-" && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
				continue
			}
			if streams[file] || copied != nil {
				err = usagef("%s: a pipe can be read only once, and a point can have only one", file)
			} else if copied, err = newSpool(ctx, file); err == nil {
				copies, streams[file], files[i] = append(copies, copied), true, "-"
			}
			if err != nil {
				done()
				return nil, nil, err
			}
		}
		points = append(points, compare.Point{Name: p.name, Open: func(ctx context.Context) (capture.Source, error) {
			return copied.open(ctx, files, bar.part())
		}})
	}
	return points, done, nil
}

// spool is a copy of a stream in a temporary file.
type spool struct {
	name string
	file *os.File
	size int64
}

// newSpool copies until the stream ends or ctx does.
func newSpool(ctx context.Context, name string) (*spool, error) {
	if name == "-" && isTerminal(os.Stdin) {
		return nil, usagef("standard input is a terminal; pipe a capture into it")
	}
	file, err := os.CreateTemp("", program+"-*")
	if err != nil {
		return nil, fmt.Errorf("%s must be copied to be read twice: %w", name, err)
	}
	_ = os.Remove(file.Name()) // where an open file can be removed, not even a kill leaves it behind
	s := &spool{name: name, file: file}
	copied := make(chan error, 1)
	go func() { copied <- s.fill() }()
	select {
	case err = <-copied:
	case <-ctx.Done(): // the reader may never wake, so what it has written is taken
	}
	if err == nil {
		s.size, err = file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		s.remove()
		return nil, fmt.Errorf("copying %s to read it twice: %w", name, err)
	}
	return s, nil
}

func (s *spool) fill() (err error) {
	in := os.Stdin
	if s.name != "-" {
		if in, err = os.Open(s.name); err != nil {
			return err
		}
		defer in.Close()
	}
	// Hiding the files' types keeps the copy from a system call that would hold the spool's lock while it waits.
	_, err = io.Copy(struct{ io.Writer }{s.file}, struct{ io.Reader }{in})
	return err
}

func (s *spool) remove() {
	s.file.Close()
	_ = os.Remove(s.file.Name())
}

// open reads files, among which "-" is the spool. s may be nil if there is none.
func (s *spool) open(ctx context.Context, files []string, progress func(done, total int64)) (capture.Source, error) {
	options := capture.Options{Progress: progress}
	if s == nil {
		return capture.Open(ctx, files, options)
	}
	options.Stdin = io.NewSectionReader(s.file, 0, s.size)
	source, err := capture.Open(ctx, files, options)
	if err != nil && s.name != "-" {
		err = fmt.Errorf("%s, read as %w", s.name, err)
	}
	return source, err
}

// sharedProgress draws one bar for all passes over all points.
type sharedProgress struct {
	mutex       sync.Mutex
	bar         *progress
	points      int
	sized       int
	done, total int64
}

// part returns the callback for one pass over one point.
func (p *sharedProgress) part() func(done, total int64) {
	const passes = 2
	before := int64(-1)
	return func(done, total int64) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if before < 0 {
			if before = 0; p.sized < p.points {
				p.sized, p.total = p.sized+1, p.total+passes*total
			}
		}
		p.done, before = p.done+done-before, done
		if p.sized == p.points {
			p.bar.update(min(p.done, p.total), p.total)
		}
	}
}
