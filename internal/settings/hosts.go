package settings

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// NameHosts gives a host to the settings whose file did not name one. A known host that is part of the file's
// name or folder comes first. The other files of a folder are one host's, unless two of them state the same
// setting of one port: then the first or last word of their names tells them apart, or failing that the whole name.
func NameHosts(all []Setting, known []string) {
	isKnown := map[string]bool{}
	for _, host := range known {
		isKnown[host] = host != ""
	}
	for i := range all {
		isKnown[all[i].Host] = all[i].Host != ""
	}
	inName := map[string]string{}
	byFolder := map[string][]*Setting{}
	for i := range all {
		s := &all[i]
		if s.Host != "" {
			continue
		}
		file := filepath.ToSlash(s.File)
		if _, done := inName[file]; !done {
			inName[file] = HostIn(file, func(host string) bool { return isKnown[host] })
		}
		if s.Host = inName[file]; s.Host == "" {
			byFolder[path.Dir(file)] = append(byFolder[path.Dir(file)], s)
		}
	}
	bases := map[string]int{}
	for folder := range byFolder {
		bases[path.Base(folder)]++
	}
	for folder, group := range byFolder {
		label := path.Base(folder)
		if bases[label] > 1 {
			label = folder
		}
		nameGroup(group, label, len(byFolder) > 1)
	}
}

func nameGroup(group []*Setting, folder string, oneOfSeveral bool) {
	stem := func(file string) string {
		return strings.TrimSuffix(path.Base(filepath.ToSlash(file)), path.Ext(file))
	}
	word := func(file string, last bool) string {
		words := append(strings.FieldsFunc(stem(file), isSeparator), stem(file))
		if last {
			return words[max(len(words)-2, 0)]
		}
		return words[0]
	}
	namings := []func(file string) string{
		func(string) string { return "" },
		func(file string) string { return word(file, false) },
		func(file string) string { return word(file, true) },
		stem,
	}
	naming := func(file string) string { return path.Base(filepath.ToSlash(file)) }
	if i := slices.IndexFunc(namings, func(n func(string) string) bool { return !clashes(group, n) }); i >= 0 {
		naming = namings[i]
	}
	for _, s := range group {
		if s.Host = naming(s.File); oneOfSeveral {
			s.Host = path.Join(folder, s.Host)
		}
	}
}

// clashes reports whether a naming gives one host two files that state the same setting of one port.
func clashes(group []*Setting, naming func(file string) string) bool {
	type statement struct {
		host, place string
		isSwitch    bool
		name        Name
	}
	names, files := map[string]string{}, map[statement]string{}
	for _, s := range group {
		if s.Name == Netdev || s.Name == State || s.Name == GID || s.Name == LinkLayer { // several commands print these
			continue
		}
		if _, done := names[s.File]; !done {
			names[s.File] = naming(s.File)
		}
		key := statement{names[s.File], s.place(), s.Switch, s.Name}
		if file, seen := files[key]; seen && file != s.File {
			return true
		}
		files[key] = s.File
	}
	return false
}

func isSeparator(r rune) bool { return strings.ContainsRune("/-_. ", r) }

// HostIn returns the last, and there the longest, run of whole words in a file's name that is a known host; or "".
func HostIn(file string, isKnown func(host string) bool) string {
	for _, part := range slices.Backward(strings.Split(filepath.ToSlash(file), "/")) {
		if len(part) > 255 { // no file system has such a name
			continue
		}
		starts, best := []int{0}, ""
		for i, r := range part + "/" {
			if !isSeparator(r) {
				continue
			}
			for _, start := range starts {
				if run := part[start:i]; len(run) > len(best) && isKnown(run) {
					best = run
				}
			}
			starts = append(starts, i+1)
		}
		if best != "" {
			return best
		}
	}
	return ""
}
