// Package oracle runs the programs that tests compare our results with.
package oracle

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Run returns what a program prints. Where it is not installed the test is
// skipped, except under CI=true, where a skip would hide that nothing was checked.
func Run(tb testing.TB, program string, args ...string) string {
	tb.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "true" {
		tb.Skipf("%s is not installed", program)
	}
	var stderr bytes.Buffer
	command := exec.CommandContext(tb.Context(), program, args...)
	command.Env, command.Stderr = append(os.Environ(), "WIRESHARK_CONFIG_DIR="+tb.TempDir()), &stderr
	out, err := command.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return string(out)
}

// Fields returns tshark's values for each frame of a file. Of a field that
// occurs more than once, it gives the innermost.
func Fields(tb testing.TB, file string, fields ...string) (rows [][]string) {
	tb.Helper()
	args := []string{"-n", "-r", file, "-T", "fields", "-E", "occurrence=l"}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	for line := range strings.Lines(Run(tb, "tshark", args...)) {
		rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	return rows
}
