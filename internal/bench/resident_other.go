//go:build !unix

package main

import (
	"math"
	"os"
)

// peakResident is not known here, so it meets no target.
func peakResident(*os.ProcessState) int64 { return math.MaxInt64 }
