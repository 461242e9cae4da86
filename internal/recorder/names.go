package recorder

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// HostName returns the name that {host} stands for: Slurm's for this node, or else the short host name.
func HostName() string {
	if name := os.Getenv("SLURMD_NODENAME"); name != "" {
		return name
	}
	name, _ := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return short
}

// Expand fills in {host} and {device}. A port's separator becomes a dash, which every file system takes.
func Expand(pattern, device string) string {
	plain := strings.NewReplacer("/", "-", ":", "-")
	return strings.NewReplacer("{host}", plain.Replace(HostName()), "{device}", plain.Replace(device)).Replace(pattern)
}

// partName returns the name of a rotated file. The names sort in order and keep their extension.
func partName(path string, number int) string {
	return nameWithPart(path, fmt.Sprintf("%05d", number))
}

// partsPattern returns the shell pattern that matches the rotated files of path.
func partsPattern(path string) string { return nameWithPart(path, "*") }

func nameWithPart(path, part string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".part" + part + extension
}

// earlierParts lists the rotated files that another run left under the same name.
func earlierParts(path string) []string {
	extension := filepath.Ext(path)
	stem := strings.TrimSuffix(filepath.Base(path), extension)
	isPart := regexp.MustCompile(`^\.part[0-9]{5,}$`).MatchString
	entries, _ := os.ReadDir(filepath.Dir(path)) // creating the first part reports a bad folder
	var found []string
	for _, entry := range entries {
		rest, hasStem := strings.CutPrefix(entry.Name(), stem)
		part, hasExtension := strings.CutSuffix(rest, extension)
		if hasStem && hasExtension && isPart(part) {
			found = append(found, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return found
}

// checkPathFree fails if writing to path would overwrite a file.
func checkPathFree(path string) error {
	if _, err := os.Lstat(path); err == nil && path != Stdout && !isStream(path) {
		return describe(path, fs.ErrExist)
	}
	return nil
}
