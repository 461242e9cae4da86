package fleet

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/unpack"
)

// ReadFile returns the JSON text of a report, which may be compressed, or saved in another encoding.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > MaxReportBytes {
		return nil, errTooLarge
	}
	text, _, err := readHead(path, MaxReportBytes+1)
	if err != nil {
		return nil, err
	} else if len(text) > MaxReportBytes {
		return nil, errTooLarge
	} else if bytes.HasPrefix(text, []byte("{\n")) {
		return text, nil // as we wrote it; decoding thousands of these would double the time
	}
	return io.ReadAll(formats.Decode(bytes.NewReader(text)))
}

var errTooLarge = fmt.Errorf("over %d MiB, which is too large for a report", MaxReportBytes>>20)

// readHead returns up to limit bytes of a file, unpacked.
func readHead(path string, limit int64) (head []byte, compression string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	unpacked, compression, err := unpack.Reader(file)
	if err != nil {
		return nil, compression, err
	}
	if head, err = io.ReadAll(io.LimitReader(unpacked, limit)); err != nil && compression != "" {
		err = fmt.Errorf("its %s data is damaged: %w", compression, err)
	}
	return head, compression, err
}

// Listing is what some files and folders hold.
type Listing struct {
	Reports []string
	// Unread are the captures and archives among the folders' files, which a merge passes over.
	Unread []string
	// Paths gives, for some reports, the file to open in their place.
	Paths map[string]string
}

// List expands folders to the files in and under them, in natural order.
func List(paths []string) (Listing, error) {
	var l Listing
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return l, err
		}
		before := len(l.Reports)
		if !info.IsDir() {
			l.Reports = append(l.Reports, path)
		} else if l.addFolder(path); len(l.Reports) == before {
			return l, fmt.Errorf("%s holds no .json report; 'roce-pcap collect' makes them", path)
		}
	}
	return l, nil
}

func (l *Listing) addFolder(dir string) {
	before := len(l.Reports)
	// The separator makes the walk follow dir if it is a link. The callback never fails, so the walk cannot.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch info, _ := os.Stat(path); {
		case err != nil: // listed, so that the merge names what it could not read
			l.Reports = append(l.Reports, path)
		case entry.IsDir() || entry.Name()[0] == '.':
		case info != nil && info.IsDir():
			l.Unread = append(l.Unread, path) // a link, which might lead in a circle
		case info != nil && !info.Mode().IsRegular():
		case strings.EqualFold(filepath.Ext(path), ".json"):
			l.Reports = append(l.Reports, path)
		default:
			l.addByContent(path)
		}
		return nil
	})
	slices.SortFunc(l.Reports[before:], compareNames)
}

// addByContent passes over plain text, such as notes or a page that fleet wrote.
func (l *Listing) addByContent(path string) {
	const examined = 512
	head, compression, err := readHead(path, examined)
	text, _ := io.ReadAll(formats.Decode(bytes.NewReader(head)))
	switch {
	case err != nil, bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && bytes.Contains(text, []byte(`"schema"`)):
		l.Reports = append(l.Reports, path)
	case bytes.HasPrefix(head, []byte("PAR1")): // a table that fleet wrote
	case compression != "" || bytes.IndexByte(text, 0) >= 0:
		l.Unread = append(l.Unread, path)
	}
}

// Check returns why some JSON is not a report that can be merged, or nil.
func Check(data []byte) error {
	_, err := parse(data)
	return err
}
