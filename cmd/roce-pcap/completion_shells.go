package main

import (
	"fmt"
	"strings"
)

// bashScript needs nothing of the bash-completion package. Bash splits words at
// "=", so in --flag=VALUE and NAME=FILE the sign is a word of its own.
const bashScript = `# bash completion for roce-pcap, written by 'roce-pcap completion bash'.
_roce_pcap_offer() {
    local IFS=$'\n'
    case $1 in
    files) compopt -o filenames 2>/dev/null; COMPREPLY=($(compgen -f -- "$cur")) ;;
    folders) compopt -o filenames 2>/dev/null; COMPREPLY=($(compgen -d -- "$cur")) ;;
    devices) local name; for name in $(%s); do [[ $name == "$cur"* ]] && COMPREPLY+=("$name"); done ;;
    words) shift; COMPREPLY=($(compgen -W "$*" -- "$cur")) ;;
    esac
    return 0
}

_roce_pcap() {
    local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]}
    if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
    COMPREPLY=()
    local typed=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
    case "${typed[*]} " in
%s    esac
}
complete -F _roce_pcap roce-pcap
`

func bashCompletion(listed []command) string {
	var b strings.Builder
	for _, m := range menusOf(listed) {
		fmt.Fprintf(&b, "    '%s ') _roce_pcap_offer words %s ;;\n", m.parent, m.words())
	}
	for _, c := range listed {
		fmt.Fprintf(&b, "    '%s '*)\n        case $prev in\n", c.name)
		var flags []string
		for _, o := range optionsOf(c) {
			if flags = append(flags, "--"+o.long); o.value != "" {
				fmt.Fprintf(&b, "        %s) %s; return ;;\n", strings.Join(o.spellings(), "|"), o.offer().bash())
			}
		}
		fmt.Fprintf(&b, "        esac\n        if [[ $cur == -* ]]; then %s; else %s; fi ;;\n", offer{words: flags}.bash(), offerFor(c.args).bash())
	}
	return fmt.Sprintf(bashScript, listDevices, b.String())
}

func (o offer) bash() string {
	return "_roce_pcap_offer " + o.pick("files", "folders", "devices", "words %s", "nothing")
}

// pick returns the text for the offer's kind, with any words filled in.
func (o offer) pick(files, folders, devices, words, nothing string) string {
	switch {
	case o.files:
		return files
	case o.folders:
		return folders
	case o.devices:
		return devices
	case len(o.words) > 0:
		return fmt.Sprintf(words, strings.Join(o.words, " "))
	}
	return nothing
}

// zshScript works both from fpath and when sourced.
const zshScript = `#compdef roce-pcap
# zsh completion for roce-pcap, written by 'roce-pcap completion zsh'.
_roce_pcap_devices() { compadd "$@" -- ${(f)"$(%s)"} }
_roce_pcap_files() { compset -P '*='; _files "$@" }

_roce-pcap() {
    local -a items
    case "${words[2,CURRENT-1]} " in
%s    esac
}

if [[ $funcstack[1] == _roce-pcap ]]; then _roce-pcap "$@"; else compdef _roce-pcap roce-pcap; fi
`

func zshCompletion(listed []command) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	plain := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	var b strings.Builder
	for _, m := range menusOf(listed) {
		fmt.Fprintf(&b, "    '%s ')\n        items=(\n", m.parent)
		for _, item := range m.items {
			fmt.Fprintf(&b, "            %s\n", quote(item.word+":"+item.summary))
		}
		b.WriteString("        )\n        _describe command items ;;\n")
	}
	for _, c := range listed {
		fmt.Fprintf(&b, "    '%s '*)\n        shift %d words; (( CURRENT -= %[2]d ))\n        _arguments -s -S \\\n", c.name, len(strings.Fields(c.name)))
		for _, o := range optionsOf(c) {
			for _, spelling := range o.spellings() {
				spec := "*" + spelling + "[" + plain(o.usage) + "]"
				if joiner := map[bool]string{true: "=", false: "+"}[strings.HasPrefix(spelling, "--")]; o.value != "" {
					spec = "*" + spelling + joiner + "[" + plain(o.usage) + "]:" + plain(o.value) + ":" + o.offer().zsh()
				}
				fmt.Fprintf(&b, "            %s \\\n", quote(spec))
			}
		}
		fmt.Fprintf(&b, "            %s ;;\n", quote("*:argument:"+offerFor(c.args).zsh()))
	}
	return fmt.Sprintf(zshScript, listDevices, b.String())
}

func (o offer) zsh() string {
	return o.pick("_roce_pcap_files", "_files -/", "_roce_pcap_devices", "(%s)", " ")
}

const fishScript = `# fish completion for roce-pcap, written by 'roce-pcap completion fish'.
function __roce_pcap_typed
    set -l typed (commandline -opc)
    string match -q -- $argv[1] "$typed[2..] "
end

function __roce_pcap_devices
    %s
end

complete -c roce-pcap -f
%s`

func fishCompletion(listed []command) string {
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	var b strings.Builder
	for _, m := range menusOf(listed) {
		for _, item := range m.items {
			fmt.Fprintf(&b, "complete -c roce-pcap -n '__roce_pcap_typed \"%s \"' -a %s -d %s\n", m.parent, item.word, quote(item.summary))
		}
	}
	for _, c := range listed {
		start := fmt.Sprintf("complete -c roce-pcap -n '__roce_pcap_typed \"%s *\"'", c.name)
		for _, o := range optionsOf(c) {
			line := start + " -l " + o.long
			if o.short != "" {
				line += " -s " + o.short
			}
			if o.value != "" {
				line += " -r " + o.offer().fish()
			}
			fmt.Fprintf(&b, "%s -d %s\n", line, quote(o.usage))
		}
		fmt.Fprintf(&b, "%s %s\n", start, offerFor(c.args).fish())
	}
	return fmt.Sprintf(fishScript, listDevices, b.String())
}

func (o offer) fish() string {
	return o.pick("-F", "-f -a '(__fish_complete_directories)'", "-f -a '(__roce_pcap_devices)'", "-f -a '%s'", "-f")
}
