package recorder

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// standAside has the series written under another name, if old files hold its own.
func (s *series) standAside() {
	if s.FileSize == 0 && checkPathFree(s.Path) == nil || s.FileSize > 0 && len(earlierParts(s.Path)) == 0 {
		return
	}
	s.replacing = s.Path
	if target, err := filepath.EvalSymlinks(s.Path); err == nil && s.FileSize == 0 {
		s.replacing = target
	}
	extension := filepath.Ext(s.replacing)
	s.Path = strings.TrimSuffix(s.replacing, extension) + "-new-" + strings.ToLower(rand.Text()[:6]) + extension
}

// replaceOld gives the finished files their names. After a fault, the old ones stay, and the new ones beside them.
func (s *series) replaceOld(fault error) error {
	if fault != nil {
		return fmt.Errorf("%w; the earlier %s was not replaced", fault, s.replacing)
	}
	var old []string
	if s.FileSize > 0 {
		old = earlierParts(s.replacing)
	}
	for i, path := range s.kept {
		name := s.replacing
		if s.FileSize > 0 {
			name = partName(name, s.removed+i+1)
		}
		if err := os.Rename(path, name); err != nil {
			return fmt.Errorf("the capture stays in %s: %w", path, err)
		}
		s.kept[i], s.file.path = name, name
	}
	s.Path = s.replacing
	for _, part := range old {
		if !slices.ContainsFunc(s.kept, func(kept string) bool { return filepath.Base(kept) == filepath.Base(part) }) {
			if err := os.Remove(part); err != nil {
				return describe(part, err)
			}
		}
	}
	return nil
}
