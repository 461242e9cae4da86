package compare

import (
	"testing"
	"unsafe"

	"github.com/roce-pcap/roce-pcap/internal/prefetch"
)

func TestWhatIsPrefetchedFillsWholeCacheLines(t *testing.T) {
	if unsafe.Sizeof(leg{})%prefetch.LineSize != 0 || unsafe.Offsetof(leg{}.Connection)+unsafe.Offsetof(Connection{}.Lost) > 2*prefetch.LineSize {
		t.Errorf("a leg has %d bytes, and its Connection begins at %d", unsafe.Sizeof(leg{}), unsafe.Offsetof(leg{}.Connection))
	}
	if unsafe.Sizeof(half{})%prefetch.LineSize != 0 {
		t.Errorf("a half has %d bytes", unsafe.Sizeof(half{}))
	}
}
