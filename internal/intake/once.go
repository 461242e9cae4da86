package intake

import (
	"errors"
	"os"
)

// ErrReadOnce is the fault of an input for which [ReadsOnce] holds.
var ErrReadOnce = errors.New("standard input or a pipe can be read only once")

// ReadsOnce reports whether a second reading would find an input empty, or wait on it for ever.
func ReadsOnce(name string) bool {
	info, err := os.Stat(name)
	return name == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
