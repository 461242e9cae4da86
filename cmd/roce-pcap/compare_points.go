package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/compare"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// parsePoints reads [NAME=]FILE arguments. A file that exists is taken as it is
// spelled, whatever signs its name holds.
func parsePoints(args []string) ([]compare.Capture, error) {
	var points []compare.Capture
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
		if i := slices.IndexFunc(points, func(p compare.Capture) bool { return p.Name == name }); i >= 0 && name != "" {
			points[i].Files = append(points[i].Files, files...)
		} else {
			points = append(points, compare.Capture{Name: name, Files: files})
		}
	}
	if len(points) == 0 {
		return nil, usagef("no capture file given; - reads standard input")
	} else if len(points) > compare.MaxPoints {
		return nil, usagef("%d capture points, and the most is %d; give the files of one point as NAME='PATTERN'", len(points), compare.MaxPoints)
	}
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
