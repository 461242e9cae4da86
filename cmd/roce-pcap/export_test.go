package main

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

// needTool skips the test if a program is not installed, but fails it in CI.
func needTool(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

// outputIn runs a program in dir. TestMain has put roce-pcap on the path.
func outputIn(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, &complaints)
	}
	return string(out)
}

func TestDocumentedQueries(t *testing.T) {
	needTool(t, "duckdb")
	dir, truth := t.TempDir(), fabric.Run(1, fabric.Mesh(4, 3))
	if err := truth.Save(dir); err != nil {
		t.Fatal(err)
	}
	outputIn(t, dir, program, "collect", "{host}-{device}.pcapng", "-o", "reports")
	outputIn(t, dir, program, "fleet", "reports", "--parquet", "tables", "--csv", "tables")
	ask := func(query string) (rows []map[string]string) {
		records, err := csv.NewReader(strings.NewReader(outputIn(t, filepath.Join(dir, "tables"), "duckdb", "-init", os.DevNull, "-csv", "-c", query))).ReadAll()
		if err != nil || len(records) < 2 {
			t.Fatalf("no rows from %s: %v", query, err)
		}
		for _, record := range records[1:] {
			row := map[string]string{}
			for i, name := range records[0] {
				row[name] = record[i]
			}
			rows = append(rows, row)
		}
		return rows
	}
	page, err := os.ReadFile("../../docs/data.md")
	queries := regexp.MustCompile("(?s)```sql(.*?)```").FindAllStringSubmatch(string(page), -1)
	if err != nil || len(queries) != 3 {
		t.Fatalf("%d queries in the page, want 3: %v", len(queries), err)
	}

	for i, receiver := range []string{"dst", "receivers"} {
		var losses uint64
		for _, row := range ask(queries[i][1]) {
			n, _ := strconv.ParseUint(row["losses"], 10, 64)
			if losses += n; row[receiver] != "10.0.0.3" {
				t.Errorf("query %d blames %v", i+1, row)
			}
		}
		if losses != truth.Losses {
			t.Errorf("query %d finds %d losses, want %d", i+1, losses, truth.Losses)
		}
	}
	if rows := ask(queries[2][1]); len(rows) != 4 || rows[0]["point"] != "node3/rxe0" || rows[0]["naks_and_marks"] != strconv.FormatUint(truth.Losses, 10) {
		t.Errorf("query 3 gives %v", rows)
	}

	unknown := ask(`SELECT count(icrc_errors) + count(vni) AS known, count(*) AS rows, count(at_src) AS placed FROM 'connections.parquet'`)[0]
	if unknown["known"] != "0" || unknown["rows"] != "24" || unknown["placed"] != "24" {
		t.Errorf("want 24 placed connections with a NULL for what is unknown, got %v", unknown)
	}
	for _, table := range []string{"connections", "events", "timeline", "counters", "findings", "hosts", "pairs"} {
		query := strings.ReplaceAll(`CREATE TABLE c AS FROM 'T.parquet' LIMIT 0; COPY c FROM 'T.csv' (HEADER);
			SELECT (SELECT count(*) FROM (FROM 'T.parquet' EXCEPT ALL FROM c)) + (SELECT count(*) FROM (FROM c EXCEPT ALL FROM 'T.parquet')) AS n`, "'T.", "'"+table+".")
		if n := ask(query)[0]["n"]; n != "0" {
			t.Errorf("%s rows of %s differ between CSV and Parquet", n, table)
		}
	}
}
