package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each driver loads a shell's script, and prints what that shell offers at the end of the line in $1.
const (
	bashDriver = `source <(roce-pcap completion bash)
read -ra COMP_WORDS <<<"${1//=/ = }"
[[ $1 == *' ' ]] && COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_roce_pcap
printf '%s\n' "${COMPREPLY[@]}"`
	fishDriver = `roce-pcap completion fish | source; complete -C $argv[1] | cut -f1`
	// zsh completes only on a terminal, so one zsh types into another, whose compadd also notes its matches.
	zshDriver = `zmodload zsh/zpty
mkdir -p .zsh; roce-pcap completion zsh >.zsh/_roce-pcap; : >.matches; rm -f .done
cat >.setup <<'SETUP'
fpath=(.zsh $fpath); autoload -U compinit; compinit -u -D; bindkey -e
compadd() {
  local -a found
  if (( ! ${@[(I)-[ODA]]} )); then builtin compadd -O found "$@"; print -l -- $found >>.matches; fi
  builtin compadd "$@"
}
finish() { zle complete-word; : >.done }
zle -N finish; bindkey '^I' finish; print LOAD''ED
SETUP
zpty inner zsh -f -i
zpty -w inner 'source .setup'
zpty -r inner seen '*LOADED*'
zpty -w -n inner "$1"$'\t'
repeat 600 { [[ -e .done ]] && break; zpty -r -t inner seen; sleep 0.05 }
zpty -d inner
cat .matches`
)

func TestCompletions(t *testing.T) {
	for shell, args := range map[string][]string{
		"bash": {"--norc", "-c", bashDriver, "bash"}, "zsh": {"-f", "-c", zshDriver, "zsh"}, "fish": {"--no-config", "-c", fishDriver},
	} {
		t.Run(shell, func(t *testing.T) {
			needTool(t, shell)
			if out, _ := exec.Command(shell, "-c", "echo $BASH_VERSION").Output(); strings.HasPrefix(string(out), "3.") {
				t.Skip("this bash is too old to source a pipe")
			}
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "capture.pcap"), nil, 0o666); err != nil {
				t.Fatal(err)
			}
			t.Setenv("HOME", t.TempDir())
			for _, test := range []struct{ line, want, never string }{
				{"", "analyze", "snapshot"},
				{"counters ", "diff", "analyze"},
				{"counters diff --form", "--format", "--help"},
				{"analyze --format ", "markdown", "capture.pcap"},
				{"analyze --fail-on=cr", "critical", "warning"},
				{"analyze --format json cap", "capture.pcap", "capture"},
				{"fleet --rank-by ", "pause", "json"},
				{"collect --no", "--nodes", "--node-role"},
				{"explain suspect", "suspect-host", "incast"},
				{"completion ", "zsh", "capture.pcap"},
			} {
				var offered []string
				for word := range strings.FieldsSeq(outputIn(t, dir, shell, append(args, program+" "+test.line)...)) {
					offered = append(offered, strings.TrimPrefix(word, "--fail-on="))
				}
				if !slices.Contains(offered, test.want) || slices.Contains(offered, test.never) {
					t.Errorf("after %q: %v, want %s and not %s", test.line, offered, test.want, test.never)
				}
			}
		})
	}
}

func TestManualHasEveryCommandAndFlag(t *testing.T) {
	needTool(t, "groff")
	cmd := exec.Command("groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=2000n")
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(manual(commands())), &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("groff: %v\n%s", err, &complaints)
	}
	page := strings.Join(strings.Fields(string(out)), " ")
	for _, c := range commands() {
		wanted := []string{program + " " + c.name + " [FLAGS] " + c.args, c.summary, c.about}
		for _, o := range optionsOf(c) {
			if o.long != "help" {
				wanted = append(wanted, "--"+o.long+" "+o.value+" "+o.usage)
			}
		}
		for _, e := range c.examples {
			wanted = append(wanted, e.line)
		}
		for _, text := range wanted {
			if !strings.Contains(page, strings.Join(strings.Fields(text), " ")) {
				t.Errorf("%s: the page lacks %q", c.name, text)
			}
		}
	}
}
