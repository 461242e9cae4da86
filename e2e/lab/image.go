//go:build lab

package lab

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	modules  = []string{"virtio_pci", "virtio_net", "9pnet_virtio", "9p", "crc32_generic", "rdma_rxe", "rdma_ucm", "8021q"}
	programs = []string{"ip", "rdma", "ethtool", "tcpdump", "ib_write_bw", "ib_read_bw", "ib_send_bw", "rping"}
)

// initScript ends by running each line that comes over the console. Its verb stands for the insmod lines.
const initScript = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
%s
mount -t 9p -o trans=virtio,msize=262144 share /share
export PATH=/opt:/bin:/share; ulimit -l unlimited; stty -echo; echo guest-ready
while :; do read -r line && command eval "$line"; done
`

// image returns a folder with the guests' vmlinuz and initrd, which it builds from Debian's packages on first use.
func image(t testing.TB) string {
	userCache, _ := os.UserCacheDir()
	cache := cmp.Or(os.Getenv("SOFTROCE_CACHE"), filepath.Join(cmp.Or(userCache, os.TempDir()), "roce-pcap-lab"))
	dir := filepath.Join(cache, "image-2") // the number rises with each change to what the image holds
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	must(t, os.MkdirAll(cache, 0o755))
	work, err := os.MkdirTemp(cache, "build")
	must(t, err)
	defer os.RemoveAll(work)

	root, built := filepath.Join(work, "root"), filepath.Join(work, "image")
	for _, folder := range []string{"proc", "sys", "dev", "tmp", "share", "modules", "etc/libibverbs.d", "../image"} {
		must(t, os.MkdirAll(filepath.Join(root, folder), 0o755))
	}
	insmods := installKernel(t, work, root, built)
	installPrograms(t, root)
	for name, text := range map[string]string{
		"init":                        fmt.Sprintf(initScript, insmods),
		"etc/libibverbs.d/rxe.driver": "driver rxe\n",
		"etc/passwd":                  "root:x:0:0::/:/bin/sh\ntcpdump:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
	} {
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	output(t, root, "sh", "-c", "find . | cpio -o -H newc -R 0:0 --quiet > ../image/initrd")
	// Another test process may have finished first, and its image serves as well.
	if err := os.Rename(built, dir); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	return dir
}

// installKernel puts the kernel in built and its modules in root, and returns the lines that load them.
func installKernel(t testing.TB, work, root, built string) string {
	packages := submatches(`Depends: (linux-image\S+)`, output(t, work, "apt-cache", "depends", "linux-image-amd64"))
	if len(packages) == 0 {
		t.Fatal("apt knows no kernel package: run apt-get update")
	}
	output(t, work, "apt-get", "download", packages[0])
	tree := filepath.Join(work, "kernel")
	output(t, work, "dpkg", "-x", glob(t, work+"/*.deb"), tree)
	version := filepath.Base(glob(t, tree+"/lib/modules/*"))
	copyFile(t, filepath.Join(tree, "boot", "vmlinuz-"+version), filepath.Join(built, "vmlinuz"))
	output(t, work, "/sbin/depmod", "-b", tree, version)
	needed := output(t, work, "/sbin/modprobe", append([]string{"-d", tree, "-S", version, "--show-depends", "-a"}, modules...)...)
	var lines []string
	for _, module := range submatches(`insmod (\S+)`, needed) {
		if line := "insmod /modules/" + filepath.Base(module); !slices.Contains(lines, line) {
			lines = append(lines, line)
			copyFile(t, module, filepath.Join(root, "modules", filepath.Base(module)))
		}
	}
	return strings.Join(lines, "\n")
}

func installPrograms(t testing.TB, root string) {
	files := map[string]string{}
	for _, path := range []string{"/bin/busybox", "/lib/x86_64-linux-gnu/libgcc_s.so.1",
		"/lib/x86_64-linux-gnu/libdl.so.2", "/lib/x86_64-linux-gnu/libpthread.so.0", // for roce-pcap-verbs
		glob(t, "/usr/lib/x86_64-linux-gnu/libibverbs/librxe-*.so")} {
		files[path] = path
	}
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			path, err = exec.LookPath("/usr/sbin/" + program)
		}
		must(t, err)
		files[path] = "/opt/" + program
	}
	for source, target := range files {
		copyFile(t, source, filepath.Join(root, target))
		libraries, _ := exec.Command("ldd", source).Output() // fails for a static program
		for _, library := range submatches(`(/\S+) \(0x`, string(libraries)) {
			copyFile(t, library, filepath.Join(root, library))
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func output(t testing.TB, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func submatches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func glob(t testing.TB, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths[0]
}

func copyFile(t testing.TB, source, target string) {
	t.Helper()
	data, err := os.ReadFile(source)
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(target), 0o755))
	must(t, os.WriteFile(target, data, 0o755))
}
