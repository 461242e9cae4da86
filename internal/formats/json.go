package formats

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// joined is a host's lines with nothing between them. JSON needs no line
// breaks, and without them a document that a terminal wrapped is whole again.
type joined struct {
	text   string
	starts []int // of each line, and then the end
}

func join(lines []line) *joined {
	var text strings.Builder
	starts := make([]int, 0, len(lines)+1)
	for _, l := range lines {
		starts = append(starts, text.Len())
		text.WriteString(l.text)
	}
	return &joined{text.String(), append(starts, text.Len())}
}

var jsonStart = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*"`)

// jsonValues reads the JSON documents that start on the current line, if any do.
func (p *parser) jsonValues(text string) (bool, error) {
	if text[0] != '{' && text[0] != '[' {
		return false, nil
	}
	if p.json == nil {
		p.json = join(p.lines)
	}
	offset := p.json.starts[p.next-1]
	found := false
	for offset < p.json.starts[p.next] && jsonStart.MatchString(p.json.text[offset:]) {
		found = true
		decoder := json.NewDecoder(strings.NewReader(p.json.text[offset:]))
		decoder.UseNumber() // counters pass what a float holds exactly
		var document any
		if err := decoder.Decode(&document); err != nil {
			return true, p.damagedJSON(offset, err)
		}
		end := offset + int(decoder.InputOffset())
		if o, _ := document.(object); o["format"] != counters.SnapshotFormat {
			p.jsonDocument(document)
		} else if err := p.snapshot([]byte(p.json.text[offset:end])); err != nil {
			return true, err
		}
		offset = end
		p.next = sort.SearchInts(p.json.starts, offset)
	}
	return found, nil
}

// damagedJSON refuses the file, unless a stream merely ends inside its last document.
func (p *parser) damagedJSON(offset int, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at := min(max(sort.SearchInts(p.json.starts, offset+int(syntax.Offset)), 1), len(p.lines))
		return fmt.Errorf("line %d: damaged JSON: %w", p.lines[at-1].number, err)
	}
	if p.all.readings == 0 {
		return fmt.Errorf("the JSON that starts on line %d is cut short", p.line().number)
	}
	p.unread()
	p.next = len(p.lines)
	return nil
}

type object = map[string]any

func (p *parser) jsonDocument(document any) {
	items, ok := document.([]any)
	if !ok {
		items = []any{document}
	}
	for _, item := range items {
		o, _ := item.(object)
		if o["findings"] != nil { // a report of ours is no dump
			continue
		}
		for _, format := range p.formats {
			if format.JSON != nil && format.JSON(p, o) {
				p.file.note(format)
				break
			}
		}
	}
}

// scalar returns a number or string as text.
func scalar(value any) string {
	switch v := value.(type) {
	case json.Number:
		return v.String()
	case string:
		return strings.TrimSpace(v)
	}
	return ""
}

// clip cuts a name to just over maxName, so that its counters are left out at little cost.
func clip(name string) string { return name[:min(len(name), maxName+1)] }

// maxDepth bounds the nesting that is followed. OpenConfig's deepest counters lie under ten levels.
const maxDepth = 16

// eachValue visits, in order of path, the leaves under value that can be counters.
func eachValue(value any, path []string, visit func(path []string, cell string)) {
	if o, ok := value.(object); ok && len(path) < maxDepth {
		for _, name := range slices.Sorted(maps.Keys(o)) {
			eachValue(o[name], append(path, clip(name)), visit)
		}
	} else if _, _, ok := parseValue(scalar(value)); ok && len(path) > 0 {
		visit(path, scalar(value))
	}
}
