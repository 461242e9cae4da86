//go:build linux && (amd64 || arm64)

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/roce-pcap/roce-pcap/internal/nldev"
)

// counterSet is a set of hardware counters that the sniffer's queue pair has to itself.
type counterSet struct {
	port interface {
		Sets() ([]nldev.Set, error)
		Close()
	}
	id uint32
}

func bindCounterSet(device string, number int, qp uint32) (*counterSet, error) {
	port, err := nldev.Open(device, number)
	if err != nil {
		return nil, err
	}
	s := &counterSet{port: port}
	if s.id, err = port.Bind(qp); err == nil {
		_, err = s.outOfBuffer()
	}
	if err == nil {
		return s, nil
	}
	if port.Close(); errors.Is(err, os.ErrPermission) {
		return nil, errors.New("a counter set for the sniffer needs sudo, or cap_net_admin")
	}
	return nil, fmt.Errorf("the sniffer got no counter set (%w)", err)
}

// outOfBuffer returns how many frames have found no receive.
func (s *counterSet) outOfBuffer() (uint64, error) {
	sets, err := s.port.Sets()
	for _, set := range sets {
		if count, ok := set.Values["out_of_buffer"]; ok && set.ID == s.id {
			return count, nil
		}
	}
	return 0, cmp.Or(err, errors.New("it has no out_of_buffer"))
}

func (s *counterSet) close() {
	if s != nil {
		s.port.Close()
	}
}
