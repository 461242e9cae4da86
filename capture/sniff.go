package capture

import (
	"bytes"
	"unicode/utf8"
)

// Is reports whether a file that starts with head is uncompressed pcap or pcapng.
func Is(head []byte) bool {
	return len(head) >= 4 && (isPcap(head) || le.Uint32(head) == blockSection)
}

// notACapture says what a file that starts with head is, where it can tell.
func notACapture(head []byte) error {
	const (
		unpack  = "; unpack it first"
		convert = "; convert it with editcap -F pcapng"
	)
	for _, known := range []struct {
		offset      int
		magic, what string
	}{
		{0, "PK\x03\x04", "a zip archive" + unpack},
		{257, "ustar", "a tar archive" + unpack},
		{0, "7z\xbc\xaf", "a 7-Zip archive" + unpack},
		{0, "Rar!", "a RAR archive" + unpack},
		{0, "\xfd7zXZ", "xz data; pipe it in with xz -dc"},
		{0, "BZh", "bzip2 data; pipe it in with bzip2 -dc"},
		{0, "\x04\x22\x4d\x18", "LZ4 data; pipe it in with lz4 -dc"},
		{0, "\x1f\x8b", "data that was compressed twice" + unpack},
		{0, "\x28\xb5\x2f\xfd", "data that was compressed twice" + unpack},
		{0, "snoop\x00", "a snoop capture" + convert},
		{0, "GMBU", "a Network Monitor capture" + convert},
		{0, "\x7fELF", "a program"},
		{0, "\xff\xfe", "UTF-16 text, which is what > in Windows PowerShell makes of a capture"},
		{0, "\r\n\r\r\r\n", "pcapng that a text-mode transfer has ruined; copy it again in binary mode"},
		{0, "version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
	} {
		if len(head) > known.offset && bytes.HasPrefix(head[known.offset:], []byte(known.magic)) {
			return formatError("not a pcap or pcapng file: it looks like " + known.what)
		}
	}
	if isText(head) {
		return formatError("not a pcap or pcapng file: it looks like text; tcpdump and tshark save packets only with -w")
	}
	return formatError("not a pcap or pcapng file")
}

func isText(head []byte) bool {
	for len(head) > 0 && utf8.FullRune(head) {
		r, size := utf8.DecodeRune(head)
		if r == utf8.RuneError && size == 1 || r < '\t' {
			return false
		}
		head = head[size:]
	}
	return true
}
