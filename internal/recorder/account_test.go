package recorder

import "testing"

func TestShellPatternLeavesOnlyTheStarBare(t *testing.T) {
	for path, want := range map[string]string{
		"a.pcapng": "a.pcapng", "my run/a.part*.pcapng": "'my run/a.part'*.pcapng", "a.part*": "a.part*", "it's": `'it'\''s'`,
	} {
		if got := shellPattern(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
