// Package dump forwards to package formats while its callers move.
package dump

import "github.com/roce-pcap/roce-pcap/internal/formats"

// The names that callers still use.
var (
	Formats  = formats.Names(formats.Counters)
	ReadFile = formats.ReadDumps
	Parse    = formats.ParseDumps
)
