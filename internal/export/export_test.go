package export_test

import (
	"encoding/csv"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/export"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func writeCounter(t *testing.T, format export.Format, row counters.Row) string {
	t.Helper()
	target := export.Target{Dir: t.TempDir(), Format: format}
	if _, err := export.Write(target, &report.Report{CountersPart: report.CountersPart{Counters: []counters.Row{row}}}, nil); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(target.Dir, "counters."+string(format))
}

func csvCells(t *testing.T, row counters.Row) map[string]string {
	t.Helper()
	file, err := os.Open(writeCounter(t, export.CSV, row))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil || len(records) != 2 {
		t.Fatalf("%d records: %v", len(records), err)
	}
	cells := map[string]string{}
	for i, name := range records[0] {
		cells[name] = records[1][i]
	}
	return cells
}

func TestFormulasStayText(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "＝1": "'＝1",
		"\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`, "a;=1": "a;'=1", `a;"=1`: `a;'"=1`, "\x1b[2J": `\x1b[2J`,
		"rx-packets": "rx-packets", `a,"b"=c`: `a,"b"=c`,
	} {
		if got := csvCells(t, counters.Row{Key: counters.Key{Name: name}})["name"]; got != want {
			t.Errorf("%q is written as %q, want %q", name, got, want)
		}
	}
}

func TestUnknownIsNotZero(t *testing.T) {
	row := counters.Row{Key: counters.Key{Name: "=a\xff"}, Before: stats.Some[uint64](1<<64 - 1), After: stats.Some[uint64](0), Interval: stats.Some[int64](-5)}
	if c := csvCells(t, row); c["before"] != "18446744073709551615" || c["after"] != "0" || c["delta"] != "" || c["interval_ns"] != "-5" {
		t.Errorf("CSV has %v", c)
	}
	type stored struct {
		Name  string  `parquet:"name"`
		After *uint64 `parquet:"after"`
		Delta *uint64 `parquet:"delta"`
	}
	rows, err := parquet.ReadFile[stored](writeCounter(t, export.Parquet, row))
	if err != nil || len(rows) != 1 || rows[0].After == nil || *rows[0].After != 0 || rows[0].Delta != nil || rows[0].Name != "=a\ufffd" {
		t.Errorf("Parquet has %+v: %v", rows, err)
	}
}

func TestAFolderThatCannotBeWrittenIsNamed(t *testing.T) {
	target := export.Target{Dir: filepath.Join(t.TempDir(), "absent"), Format: export.Parquet}
	if _, err := export.Write(target, &report.Report{}, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
