//go:build dist && linux

package install

import (
	"archive/zip"
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// sh runs a shell line in dir, with args as $1 and on, and returns its output.
func sh(t *testing.T, dir, line string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", line, "bash"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", line, args, err, out)
	}
	return string(out)
}

func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func checkout(t *testing.T) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// works runs an installed program as a new user would: in an empty folder, with an empty environment.
func works(t *testing.T, program string) {
	t.Helper()
	home := t.TempDir()
	sh(t, home, `cp "$1/testdata/pcaps/softroce/write-loss/a.pcap.gz" .`, checkout(t))
	run := func(args string) string { return sh(t, home, `env -i "$1" `+args, program) }
	want(t, run("demo"), "packet-loss")
	want(t, run("analyze a.pcap.gz"), "packet-loss", "192.0.2.1")
	want(t, run("analyze a.pcap.gz --format html"), "<svg")
	want(t, run("version"), strings.TrimSpace(sh(t, checkout(t), "git rev-parse HEAD")), "tpacket, verbs")
	// The sniffer starts, and loads the system's libibverbs, which knows no such card.
	sh(t, home, `port=sys/class/infiniband/card0/ports/1; mkdir -p $port; echo Ethernet >$port/link_layer`)
	if listed := run("devices --sysfs sys"); !strings.Contains(listed, "no provider for card0") && !strings.Contains(listed, "no verbs devices") {
		t.Errorf("the sniffer did not answer:\n%s", listed)
	}
}

func TestFromAClone(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `git clone -q "$1" source; cd source; CC=false CGO_ENABLED=0 GOBIN=$2/bin go install -buildvcs=true ./cmd/...; cd ..; rm -rf source`, checkout(t), dir)
	works(t, filepath.Join(dir, "bin", "roce-pcap"))
}

func TestReleaseFiles(t *testing.T) {
	dist := t.TempDir()
	sh(t, checkout(t), `DIST=$1 VERSION=1.2.3-rc1 scripts/dist.sh`, dist)
	if sums := sh(t, dist, "sha256sum -c SHA256SUMS"); strings.Count(sums, ": OK") != 7 {
		t.Errorf("want five archives and two packages, got:\n%s", sums)
	}
	unpack := func(t *testing.T, target string) string {
		prefix := t.TempDir()
		sh(t, dist, `tar -xzf "roce-pcap-1.2.3-rc1-$1.tar.gz" --strip-components=1 -C "$2"`, target, prefix)
		return prefix
	}

	t.Run("deb", func(t *testing.T) {
		root, deb := t.TempDir(), "roce-pcap_1.2.3~rc1_"+runtime.GOARCH+".deb"
		want(t, sh(t, dist, `dpkg-deb --field "$1"`, deb), "Package: roce-pcap", "Version: 1.2.3~rc1", "Architecture: "+runtime.GOARCH)
		sh(t, dist, `dpkg-deb --raw-extract "$1" "$2"; cd "$2"; md5sum --quiet -c DEBIAN/md5sums`, deb, root)
		works(t, filepath.Join(root, "usr/bin/roce-pcap"))
		want(t, sh(t, root, `for link in usr/lib/*/wireshark/extcap/* usr/libexec/wireshark/extcap/*; do "$link" --extcap-interfaces; done`),
			strings.Repeat("extcap {version=1.2.3-rc1}\n", 2))
		want(t, sh(t, root, "usr/bin/roce-pcap version"), "roce-pcap 1.2.3-rc1\n")
		want(t, sh(t, root, `MANPATH=$PWD/usr/share/man MANWIDTH=200 man roce-pcap`), "counters diff", "--expect-dscp", "EXIT STATUS")
		sh(t, root, `bash -n usr/share/bash-completion/completions/roce-pcap; zsh -n usr/share/zsh/vendor-completions/_roce-pcap
			fish -n usr/share/fish/vendor_completions.d/roce-pcap.fish; test -s usr/share/doc/roce-pcap/copyright`)
	})
	t.Run("archive", func(t *testing.T) {
		works(t, filepath.Join(unpack(t, "linux-"+runtime.GOARCH), "bin/roce-pcap"))
	})
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		t.Run("linux-"+arch, func(t *testing.T) {
			prefix := unpack(t, "linux-"+arch)
			f, err := elf.Open(filepath.Join(prefix, "bin/roce-pcap"))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			if f.Machine != machine || f.Section(".interp") != nil {
				t.Errorf("want a static program for %v, got one for %v", machine, f.Machine)
			}
			sniffer, err := elf.Open(filepath.Join(prefix, "bin/roce-pcap-verbs"))
			if err != nil {
				t.Fatal(err)
			}
			defer sniffer.Close()
			if needed, _ := sniffer.ImportedLibraries(); sniffer.Machine != machine || strings.Contains(strings.Join(needed, " "), "verbs") {
				t.Errorf("the sniffer is for %v, and needs %v to start", sniffer.Machine, needed)
			}
			licensed(t, prefix)
		})
	}
	for arch, cpu := range map[string]macho.Cpu{"amd64": macho.CpuAmd64, "arm64": macho.CpuArm64} {
		t.Run("darwin-"+arch, func(t *testing.T) {
			prefix := unpack(t, "darwin-"+arch)
			f, err := macho.Open(filepath.Join(prefix, "bin/roce-pcap"))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			if f.Cpu != cpu {
				t.Errorf("built for %v, want %v", f.Cpu, cpu)
			}
			licensed(t, prefix)
		})
	}
	t.Run("windows-amd64", func(t *testing.T) {
		const name = "roce-pcap-1.2.3-rc1-windows-amd64"
		archive, err := zip.OpenReader(filepath.Join(dist, name+".zip"))
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		dir := t.TempDir()
		if err := os.CopyFS(dir, archive); err != nil {
			t.Fatal(err)
		}
		f, err := pe.Open(filepath.Join(dir, name, "bin/roce-pcap.exe"))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		if f.Machine != pe.IMAGE_FILE_MACHINE_AMD64 {
			t.Errorf("built for machine %#x", f.Machine)
		}
		licensed(t, filepath.Join(dir, name))
	})
}

// licensed checks that every module which a program says it holds has its licence beside it.
func licensed(t *testing.T, prefix string) {
	t.Helper()
	headings := sh(t, prefix, "grep -a '^======== ' share/doc/roce-pcap/THIRD-PARTY-LICENSES")
	for _, program := range strings.Fields(sh(t, prefix, "ls bin/*")) {
		info, err := buildinfo.ReadFile(filepath.Join(prefix, program))
		if err != nil || len(info.Deps) == 0 {
			t.Fatalf("no modules in the build information of %s: %v", program, err)
		}
		for _, module := range info.Deps {
			want(t, headings, module.Path+"@"+module.Version)
		}
	}
}
