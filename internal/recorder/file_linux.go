package recorder

import "golang.org/x/sys/unix"

// reserve sets disk space aside for the end of the file, so that the drop
// counts and the counters still fit when frames have filled the disk. The space
// lies where frames will not reach, and the file's size does not show it.
func (f *file) reserve(size int) {
	const farOffset = 1 << 40
	if f.regular {
		_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, farOffset, int64(size)) // not every file system can
	}
}
