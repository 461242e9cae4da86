package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// Each driver loads a shell's script, and prints what that shell offers at the end of the line in $1.
const (
	bashDriver = `source /usr/share/bash-completion/bash_completion; source <(roce-pcap completion bash)
compopt() { [[ $* == '+o default' ]] && files=; return 0; }
read -ra COMP_WORDS <<<"${1//=/ = }"
[[ $1 == *' ' ]] && COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_LINE=$1 COMP_POINT=${#1} COMP_TYPE=42 files=1
__start_roce-pcap
printf '%s\n' "${COMPREPLY[@]}"
if [[ $files && ${#COMPREPLY[@]} == 0 ]]; then compgen -f -- "${COMP_WORDS[-1]}"; fi`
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
			if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); shell == "bash" && err != nil && os.Getenv("CI") == "" {
				t.Skip("bash-completion is not installed")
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
	var manual, complaints strings.Builder
	if err := writeManual(&manual); err != nil {
		t.Fatal(err)
	}
	cmd.Stdin, cmd.Stderr = strings.NewReader(manual.String()), &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("groff: %v\n%s", err, &complaints)
	}
	page := strings.Join(strings.Fields(string(out)), " ")
	for _, c := range commands() {
		wanted := []string{program + " " + c.name + " [FLAGS] " + c.args, c.summary, c.about}
		c.cobra(c.name).Flags().VisitAll(func(f *pflag.Flag) {
			if value, usage := pflag.UnquoteUsage(f); !f.Hidden && f.NoOptDefVal == "" {
				wanted = append(wanted, "--"+f.Name+" "+value+" "+usage)
			}
		})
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
