//go:build !linux

package host

import (
	"errors"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

func netlinkSets(string, int) ([]counters.Set, error) { return nil, errors.ErrUnsupported }

func ethtoolValues(string) (map[string]uint64, error) { return nil, errors.ErrUnsupported }

func ethtoolDriver(string) (driver, firmware string) { return "", "" }

func globalPause(string) (on int, known bool) { return 0, false }

func dcbSettings(string, bool) []settings.Setting { return nil }
