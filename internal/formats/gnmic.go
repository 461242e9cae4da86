package formats

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

var gnmic = &Format{Name: "gnmic", Kind: Counters, JSON: (*parser).gnmicObject}

// maxTags bounds the tags of one event. A counter has a handful.
const maxTags = 64

// gnmicObject reads one event of "gnmic --format event", or one message of its default format.
func (p *parser) gnmicObject(o object) bool {
	if o["updates"] == nil && o["values"] == nil {
		return false
	}
	tags := map[string]string{}
	if given, ok := o["tags"].(object); ok {
		if len(given) > maxTags {
			p.unread()
			return true
		}
		for name, value := range given {
			tags[clip(name)] = clip(scalar(value))
		}
	}
	out := p.out
	if source := tags["source"] + scalar(o["source"]); source != "" {
		if host, _, err := net.SplitHostPort(source); err == nil {
			source = host
		}
		out = p.all.host(source)
	}
	when := p.time
	if ns, err := strconv.ParseInt(scalar(o["timestamp"]), 10, 64); err == nil && ns > 0 {
		when = time.Unix(0, ns).UTC()
	}
	keep := func(path []string, cell string) {
		r := p.reading(counters.Reading{Key: gnmiKey(strings.Join(path, "/"), tags), Home: counters.SwitchHome}, cell)
		r.Time = when
		out.keep(r)
	}
	eachValue(o["values"], nil, keep)
	updates, _ := o["updates"].([]any)
	for _, update := range updates {
		u, _ := update.(object)
		values, _ := u["values"].(object)
		// An update has one value, filed under its path without the keys.
		for _, name := range slices.Sorted(maps.Keys(values)) {
			eachValue(values[name], []string{clip(scalar(o["prefix"])), clip(scalar(u["Path"]))}, keep)
		}
	}
	return true
}

var (
	gnmiElement = regexp.MustCompile(`([^/\[]+)((?:\[[^\]]*\])*)`)
	gnmiKeys    = regexp.MustCompile(`\[([^=\]]+)=([^\]]*)\]`)
)

// gnmiKey names a counter after its path. The keys of the path's lists come in the path itself or as tags.
func gnmiKey(path string, tags map[string]string) counters.Key {
	keys := map[string]string{}
	for name, value := range tags {
		if !slices.Contains([]string{"source", "subscription-name", "subscription-target", "target", "format"}, name) {
			keys[withoutModule(name)] = value
		}
	}
	var name strings.Builder
	for _, element := range gnmiElement.FindAllStringSubmatch(path, -1) {
		name.WriteString("/" + withoutModule(element[1]))
		for _, key := range gnmiKeys.FindAllStringSubmatch(element[2], -1) {
			keys[withoutModule(element[1])+"_"+key[1]] = key[2]
		}
	}
	key := counters.Key{Name: name.String()}
	var others []string
	for _, tag := range slices.Sorted(maps.Keys(keys)) {
		switch {
		case key.Device == "" && strings.HasPrefix(tag, "interface_"):
			key.Device = keys[tag]
		case key.Queue == "" && strings.HasPrefix(tag, "queue_"):
			key.Queue = keys[tag]
		default:
			others = append(others, tag+"="+keys[tag])
		}
	}
	key.Set = strings.Join(others, ",")
	if key.Device == "" {
		key.Device = "switch"
	}
	return key
}

func withoutModule(element string) string { return element[strings.LastIndexByte(element, ':')+1:] }
