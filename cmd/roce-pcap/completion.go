package main

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func completionCommand() command {
	return command{
		name:    "completion",
		args:    "bash|zsh|fish",
		summary: "Write a shell's completion script",
		about: `Writes a script that completes commands, flags, their values, devices and finding IDs. The
packages install all three for you.`,
		examples: []example{
			{"bash, in ~/.bashrc", "source <(roce-pcap completion bash)"},
			{"zsh, in ~/.zshrc after compinit", "source <(roce-pcap completion zsh)"},
			{"fish", "roce-pcap completion fish > ~/.config/fish/completions/roce-pcap.fish"},
		},
		setup: func(*pflag.FlagSet) action {
			return func(_ context.Context, args []string) error {
				write := map[string]func([]command) string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[strings.Join(args, " ")]
				if write == nil {
					return usagef("name one shell: bash, zsh or fish")
				}
				_, err := os.Stdout.WriteString(write(commands()))
				return err
			}
		},
	}
}

// offer is what can be completed in one place: files, folders, devices, or some words. The zero value offers nothing.
type offer struct {
	files, folders, devices bool
	words                   []string
}

// listDevices is a shell command, valid in all three shells, that prints the RDMA devices and the netdevs.
const listDevices = "command ls /sys/class/infiniband /sys/class/net 2>/dev/null | command grep -v -e : -e ^\\$"

// offer reads a flag's values from its help: from the name of its argument, or from a list such as "FORMAT: text, json or html".
func (o option) offer() offer {
	list := regexp.MustCompile(regexp.QuoteMeta(o.value) + `: ((?:[a-z0-9-]+, )*[a-z0-9-]+ or [a-z0-9-]+)(?:$| \(|;)`).FindStringSubmatch(o.usage)
	switch {
	case list != nil:
		return offer{words: strings.Split(strings.Replace(list[1], " or ", ", ", 1), ", ")}
	case o.value == "FOLDER" || o.value == "DIR":
		return offer{folders: true}
	}
	return offerFor(o.value)
}

// offerFor reads what a synopsis, or the name of an argument, calls for.
func offerFor(synopsis string) offer {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(synopsis, word) })
	}
	switch {
	case strings.HasPrefix(synopsis, "-"): // its arguments belong to flags
		return offer{}
	case has("FILE", "BEFORE", "REPORT"):
		return offer{files: true}
	case has("DEVICE"):
		return offer{devices: true}
	case has("FINDING"):
		var ids []string
		for _, rule := range rules.Rules() {
			ids = append(ids, rule.ID)
		}
		return offer{words: ids}
	case has("|"):
		return offer{words: strings.Split(synopsis, "|")}
	}
	return offer{}
}

// menuItem is a word that leads to a command, or to a further menu.
type menuItem struct{ word, summary string }

// menu is the words that may follow parent, which is empty for the first word.
type menu struct {
	parent string
	items  []menuItem
}

func menusOf(listed []command) []menu {
	menus := []menu{{}}
	for _, c := range listed {
		first, second, nested := strings.Cut(c.name, " ")
		if !slices.ContainsFunc(menus[0].items, func(item menuItem) bool { return item.word == first }) {
			menus[0].items = append(menus[0].items, menuItem{first, c.summary})
		}
		if !nested {
			continue
		}
		i := slices.IndexFunc(menus, func(m menu) bool { return m.parent == first })
		if i < 0 {
			i, menus = len(menus), append(menus, menu{parent: first})
		}
		menus[i].items = append(menus[i].items, menuItem{second, c.summary})
	}
	return menus
}

func (m menu) words() string {
	var words []string
	for _, item := range m.items {
		words = append(words, item.word)
	}
	return strings.Join(words, " ")
}
