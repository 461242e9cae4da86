package host

import (
	"io/fs"
	"strings"

	"github.com/safchain/ethtool"
)

func ethtoolValues(netdev string) (map[string]uint64, error) {
	raw, err := ethtool.Stats(netdev)
	if err != nil {
		return nil, err
	}
	if len(raw) == 0 {
		return nil, fs.ErrNotExist
	}
	// Some drivers indent their names, which a saved "ethtool -S" does not keep.
	values := make(map[string]uint64, len(raw))
	for name, value := range raw {
		values[strings.TrimSpace(name)] = value
	}
	return values, nil
}

func ethtoolDriver(netdev string) (driver, firmware string) {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return "", ""
	}
	defer tool.Close()
	info, _ := tool.DriverInfo(netdev)
	return info.Driver, info.FwVersion
}

// globalPause returns 1 if 802.3x pause is on in either direction, and else 0.
func globalPause(netdev string) (on int, known bool) {
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return 0, false
	}
	defer tool.Close()
	pause, err := tool.GetPause(netdev)
	return int(min(pause.RxPause|pause.TxPause, 1)), err == nil
}
