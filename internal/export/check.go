package export

import (
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// knownColumns is how many leading columns make a table ours. Later releases only add columns after them.
const knownColumns = 6

// Check makes the folder, and refuses one that cannot take the tables. Without
// force it refuses one where a file of a table's name is not a table of ours.
func (t Target) Check(inputs []string, force bool) error {
	if info, err := os.Stat(t.Dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: that is a file, and the tables need a folder", t.Dir)
	}
	if err := os.MkdirAll(t.Dir, 0o777); err != nil {
		return fmt.Errorf("%s cannot be made: %w", t.Dir, safefile.Cause(err))
	}
	for _, l := range layouts() {
		path := t.path(l)
		if err := safefile.Check(path, inputs, true); err != nil {
			return err
		}
		info, err := os.Stat(path)
		if force || err != nil || info.Size() == 0 {
			continue
		}
		_, ours := columnsOf(reflect.TypeOf(l.model))
		if found := t.Format.columnsIn(path, info.Size()); len(found) < knownColumns || !slices.Equal(found, ours[:min(len(found), len(ours))]) {
			return fmt.Errorf("%s is not a table of roce-pcap's; choose another folder, or give --force", path)
		}
	}
	return nil
}

// columnsIn returns a file's column names, or none if it is not of this format.
func (f Format) columnsIn(path string, size int64) (names []string) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if f == CSV {
		const longestHeader = 64 << 10
		names, _ = csv.NewReader(io.LimitReader(file, longestHeader)).Read()
	} else if table, err := parquet.OpenFile(file, size); err == nil {
		for _, field := range table.Schema().Fields() {
			names = append(names, field.Name())
		}
	}
	return names
}
