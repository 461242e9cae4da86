#!/usr/bin/env bash
# Builds the release files: an archive for each target, a .deb for each Linux
# one, and SHA256SUMS. Needs Go, GNU tar, gzip, zip and dpkg-deb.
#
# usage: scripts/dist.sh [OS/ARCH...]
#   DIST        the folder to write to (default: dist)
#   VERSION     the release's number (default: from git)
#   MAINTAINER  the .deb's "Name <address>"
set -euo pipefail
export LC_ALL=C TZ=UTC CGO_ENABLED=0
umask 022

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
out=$(cd "$DIST" && pwd)
cd "$root"
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A tag v1.2.3 gives 1.2.3, and four commits later 1.2.3+4.gabcdef0, which dpkg sorts after it.
version_from_git() {
  local described
  if described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
    sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/' <<<"$described"
  else
    echo "0.0.0+$(git rev-list --count HEAD).g$(git rev-parse --short HEAD)"
  fi
}

if [[ -e .git ]]; then
  stamp_commit=true
  : "${VERSION:=$(version_from_git)}" "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
else
  stamp_commit=false
  : "${VERSION:?this is not a git checkout, so set VERSION}" "${SOURCE_DATE_EPOCH:=$(date +%s)}"
fi
export SOURCE_DATE_EPOCH
VERSION=${VERSION#v}

# Only Linux has the RDMA sniffer, which is a program of its own.
programs() { # OS
  if [[ $1 == linux ]]; then echo ./cmd/...; else echo ./cmd/roce-pcap; fi
}

build() { # OS ARCH DIR
  GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=$stamp_commit -ldflags "-s -w -X main.release=$VERSION" -o "$3/" "$(programs "$1")"
}

# Prints the licences of Go and of every module linked in, with those kept beside single packages.
licences() { # OS ARCH
  echo "roce-pcap includes the software below, under these licences."
  echo "Portions of this software are copyright (c) The FreeType Project (www.freetype.org). All rights reserved."
  printf '\n======== Go %s ========\n\n' "$(go env GOVERSION)"
  cat "$(go env GOROOT)/LICENSE" 2>/dev/null || cat /usr/share/doc/golang-*-go/copyright
  local module dir file
  GOOS=$1 GOARCH=$2 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "$(programs "$1")" |
    sort -u | while read -r module dir; do
    find "$dir" -type f ! -name '*.go' ! -path '*/testdata/*' \
      \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name 'ftl.txt' -o -name 'OFL*' \) | sort >"$work/found"
    [[ -s $work/found ]] || { echo "dist.sh: found no licence in $module" >&2; exit 1; }
    while read -r file; do
      printf '\n======== %s: %s ========\n\n' "$module" "${file#"$dir"/}"
      cat "$file"
    done <"$work/found"
  done
}

# Fills DIR in the layout of a prefix such as /usr/local.
stage() { # OS ARCH DIR
  local doc=$3/share/doc/roce-pcap
  mkdir -p "$3/bin" "$doc"
  [[ $1 == windows ]] || cp -R "$work/share" "$3"
  build "$1" "$2" "$3/bin"
  licences "$1" "$2" >"$doc/THIRD-PARTY-LICENSES"
  cp -R LICENSE docs "$doc"
  [[ ! -e README.md ]] || cp README.md "$doc"
}

# Gives every file one time and plain modes, so that a commit always gives the same bytes.
settle() {
  chmod -R u+rwX,go=rX "$1"
  find "$1" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
}

deb() { # ARCH STAGED_DIR
  local tree=$work/deb-$1 version=${VERSION//-/\~} folder
  mkdir -p "$tree/DEBIAN"
  cp -R "$2" "$tree/usr"
  mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"
  mv "$tree/usr/share/doc/roce-pcap/LICENSE" "$tree/usr/share/doc/roce-pcap/copyright"
  gzip -9n "$tree/usr/share/man/man1/roce-pcap.1"
  # Wireshark looks for extcap programs in one of these, by its version.
  local -A triplets=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu)
  for folder in "$tree"/usr/{"lib/${triplets[$1]}",libexec}/wireshark/extcap; do
    mkdir -p "$folder"
    ln -sr "$tree/usr/bin/roce-pcap" "$folder"
  done
  (cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$tree/DEBIAN/md5sums"
  cat >"$tree/DEBIAN/control" <<CONTROL
Package: roce-pcap
Version: $version
Architecture: $1
Maintainer: ${MAINTAINER:-roce-pcap maintainers <maintainers@roce-pcap.invalid>}
Installed-Size: $(du -sk --apparent-size "$tree/usr" | cut -f1)
Recommends: libibverbs1, ibverbs-providers
Suggests: openssh-client, slurm-client, wireshark
Section: net
Priority: optional
Description: capture and diagnose RoCE traffic
 roce-pcap reads packet captures and counter dumps from a RoCE fabric, and says
 what went wrong, where, with what proof, and what to check next.
 .
 It captures on netdevs, such as mirror ports, on Soft-RoCE, and through
 libibverbs on RDMA cards. The last has not been run on hardware.
CONTROL
  settle "$tree"
  made+=("roce-pcap_${version}_$1.deb")
  dpkg-deb --root-owner-group -Zxz -z3 --build "$tree" "$out/${made[-1]}" >/dev/null
}

# The manual page and the completions come from the program's own command table.
build "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)" "$work"
mkdir -p "$work"/share/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$work/roce-pcap" man >"$work/share/man/man1/roce-pcap.1"
"$work/roce-pcap" completion bash >"$work/share/bash-completion/completions/roce-pcap"
"$work/roce-pcap" completion zsh >"$work/share/zsh/site-functions/_roce-pcap"
"$work/roce-pcap" completion fish >"$work/share/fish/vendor_completions.d/roce-pcap.fish"

made=()
for target; do
  os=${target%/*} arch=${target#*/}
  name=roce-pcap-$VERSION-$os-$arch
  stage "$os" "$arch" "$work/$name"
  settle "$work/$name"
  if [[ $os == windows ]]; then
    made+=("$name.zip")
    (cd "$work" && find "$name" | sort | zip -qX "$name.zip" -@ && mv "$name.zip" "$out")
  else
    made+=("$name.tar.gz")
    tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -c "$name" | gzip -n >"$out/$name.tar.gz"
  fi
  [[ $os != linux ]] || deb "$arch" "$work/$name"
done
(cd "$out" && sha256sum "${made[@]}" >SHA256SUMS)
for file in "${made[@]}" SHA256SUMS; do echo "$out/$file"; done
