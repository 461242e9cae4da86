// Package unpack undoes the compression of a stream, which it knows by content.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxZstdWindow, in bytes, is also what the zstd program accepts by default.
const maxZstdWindow = 128 << 20

// Reader takes one layer of compression off r, and names it. With none it gives r's own bytes, and no name.
func Reader(r io.Reader) (unpacked io.Reader, compression string, err error) {
	in := bufio.NewReader(r)
	head, _ := in.Peek(6) // the first read reports the error again
	switch has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case has("\x1f\x8b"):
		compression = "gzip"
		unpacked, err = gzip.NewReader(in)
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"): // pzstd starts with a skippable frame
		// A decoder that starts no goroutine needs no Close.
		compression = "zstd"
		unpacked, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	case has("\xfd7zXZ\x00"):
		compression = "xz"
		unpacked, err = xz.NewReader(in)
	case has("BZh"):
		compression, unpacked = "bzip2", bzip2.NewReader(in)
	default:
		unpacked = in
	}
	if err != nil {
		return nil, compression, fmt.Errorf("its %s data is damaged: %w", compression, err)
	}
	return unpacked, compression, nil
}
