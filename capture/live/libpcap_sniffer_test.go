package live

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// blockingReader behaves as libpcap's RDMA module does: a read waits for ever,
// and each frame overwrites the one before.
type blockingReader struct {
	frames chan []byte
	asked  chan struct{}
	closed chan struct{}
	buffer []byte
}

func (r *blockingReader) ZeroCopyReadPacketData() ([]byte, gopacket.CaptureInfo, error) {
	r.asked <- struct{}{}
	frame, ok := <-r.frames
	if !ok {
		return nil, gopacket.CaptureInfo{}, io.EOF
	}
	r.buffer = append(r.buffer[:0], frame...)
	return r.buffer, gopacket.CaptureInfo{Timestamp: time.UnixMicro(7), Length: len(frame)}, nil
}

func (r *blockingReader) Close() { close(r.closed) }

// deliver returns once the sniffer has dealt with the frame and is reading again.
func (r *blockingReader) deliver(frame []byte) {
	r.frames <- frame
	<-r.asked
}

func fakeSniffer(t *testing.T, limit int) (*pcapSniffer, *blockingReader) {
	t.Helper()
	filter, err := userFilter(Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := &pcapSniffer{name: "mlx5_0", filter: filter, limit: limit, present: func() bool { return true }}
	r := &blockingReader{frames: make(chan []byte), asked: make(chan struct{}), closed: make(chan struct{})}
	go s.read(r)
	<-r.asked
	r.deliver(sample.Write(99, 64)) // before the start, so never seen
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
	return s, r
}

// drain returns the frames up to the first error that is not ErrIdle.
func drain(s *pcapSniffer) (frames []string, err error) {
	for {
		var record capture.Record
		if err := s.next(&record); err == nil {
			frames = append(frames, string(record.Data))
		} else if !errors.Is(err, capture.ErrIdle) {
			return frames, err
		}
	}
}

func TestSnifferFiltersAndDrainsAtTheStop(t *testing.T) {
	s, reader := fakeSniffer(t, 1<<20)
	var want []string
	for _, f := range sample.Frames() {
		reader.deliver(f.Data)
		if f.Keep > 0 {
			want = append(want, string(f.Data[:f.Keep]))
		}
	}
	s.stop()
	reader.deliver(sample.Write(99, 64))
	got, err := drain(s)
	if !errors.Is(err, io.EOF) || strings.Join(got, "|") != strings.Join(want, "|") {
		t.Errorf("got %d frames and %v, want the %d wanted ones and EOF", len(got), err, len(want))
	}
	if stats := s.stats(); stats.Dropped() != nil || stats.KernelDropped != nil {
		t.Errorf("drops must be unknown, got %+v", stats)
	}
}

func TestSnifferStopsAndClosesOnAnIdleLink(t *testing.T) {
	s, reader := fakeSniffer(t, 1<<20)
	if err := s.next(new(capture.Record)); !errors.Is(err, capture.ErrIdle) {
		t.Fatalf("got %v, want ErrIdle", err)
	}
	s.stop()
	if _, err := drain(s); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want EOF", err)
	}
	if err := s.close(); err != nil {
		t.Fatal(err)
	}
	reader.frames <- sample.Write(1, 64)
	<-reader.closed
}

func TestSnifferCountsItsOwnOverflow(t *testing.T) {
	s, reader := fakeSniffer(t, 1000)
	for psn := range uint32(20) {
		reader.deliver(sample.Write(psn, 100))
	}
	s.stop()
	frames, _ := drain(s)
	if dropped := s.stats().Dropped(); len(frames) != 5 || dropped == nil || *dropped != 15 {
		t.Errorf("got %d frames and %+v, want 5 and 15 dropped", len(frames), s.stats())
	}
}

func TestSnifferFaultFollowsTheLastFrame(t *testing.T) {
	for cause, fault := range map[string]func(*pcapSniffer, *blockingReader){
		"the sniffer on mlx5_0 failed":   func(_ *pcapSniffer, r *blockingReader) { close(r.frames) },
		"the device mlx5_0 has vanished": func(s *pcapSniffer, _ *blockingReader) { s.present = func() bool { return false } },
	} {
		s, reader := fakeSniffer(t, 1<<20)
		reader.deliver(sample.Write(1, 64))
		fault(s, reader)
		if frames, err := drain(s); len(frames) != 1 || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %d frames and %v, want 1 and %q", len(frames), err, cause)
		}
	}
}

func TestSnifferErrorsGetANextStep(t *testing.T) {
	for message, want := range map[string]string{
		"mlx5_0: Failed to open device mlx5_0":            "/dev/infiniband",
		"mlx5_0: Failed to register MR for device mlx5_0": "ulimit -l",
		"mlx5_0: Failed to create flow for device mlx5_0": "mirror the switch port",
		"something new": "libpcap: something new",
	} {
		if got := explainSniffer(errors.New(message)).Error(); !strings.Contains(got, want) {
			t.Errorf("%q became %q, which lacks %q", message, got, want)
		}
	}
}
