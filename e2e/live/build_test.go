//go:build linux && root

package live

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/testkit/fakeverbs"
)

// binaries is the folder that holds the builds.
var binaries string

// The two builds, each made when a test first asks for it.
var (
	static  = sync.OnceValues(func() (string, error) { return build("static", "CGO_ENABLED=0", "") })
	libpcap = sync.OnceValues(func() (string, error) { return build("libpcap", "CGO_ENABLED=1", "libpcap") })
)

// fakeLibrary is the folder of the fake libibverbs.
var fakeLibrary = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(binaries, "fake")
	return dir, errors.Join(os.Mkdir(dir, 0o755), fakeverbs.Build(dir))
})

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "roce-pcap-builds-"); err == nil {
		err = os.Chmod(binaries, 0o755) // some tests run them as another user
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

func build(name, cgo, tags string) (string, error) {
	path := filepath.Join(binaries, name, "roce-pcap")
	cmd := exec.Command("go", "build", "-tags", tags, "-o", filepath.Dir(path)+"/", "../../cmd/...")
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("the %s build: %w\n%s", name, err, output)
	}
	return path, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
