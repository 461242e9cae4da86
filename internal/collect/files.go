package collect

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
)

const (
	hostField   = "{host}"
	deviceField = "{device}"
)

// Match finds the captures that a pattern names, by host and device. {host}
// stands for the host given or, if that is empty, for any. The files that only
// a * or ? tells apart are the parts of one capture.
func Match(pattern, host string) ([]fleet.Origin, error) {
	pattern = filepath.Clean(pattern)
	if host != "" {
		pattern = strings.ReplaceAll(pattern, hostField, host)
	}
	files, err := filepath.Glob(strings.NewReplacer(hostField, "*", deviceField, "*", "[", "[[]").Replace(pattern))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	fields, err := fieldsOf(filepath.ToSlash(pattern))
	if err != nil {
		return nil, fmt.Errorf("%q is not a usable pattern", pattern)
	}
	var found []fleet.Origin
	for _, file := range files {
		if match := fields.FindStringSubmatch(filepath.ToSlash(file)); match != nil {
			field := func(name string) string {
				if i := fields.SubexpIndex(name); i >= 0 {
					return match[i]
				}
				return ""
			}
			found = append(found, fleet.Origin{Host: cmp.Or(host, field("host")), Device: field("device"), Captures: []string{file}})
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no capture matches %s", pattern)
	}
	return joinParts(found), nil
}

// fieldsOf turns a pattern into an expression that picks out the host and the device.
func fieldsOf(pattern string) (*regexp.Regexp, error) {
	device := `[^/]+`
	if strings.Contains(pattern, hostField) || strings.Contains(pattern, "*") {
		// Where more than the device varies, it is taken to be one word, with a port or a VLAN at most.
		device = `[A-Za-z]\w*(?:[-.]\d{1,4})?`
	}
	expression := strings.NewReplacer(
		regexp.QuoteMeta(hostField), `(?P<host>[^/]+?)`, regexp.QuoteMeta(deviceField), `(?P<device>`+device+`)`,
		`\*`, `[^/]*`, `\?`, `[^/]`,
	).Replace(regexp.QuoteMeta(pattern))
	return regexp.Compile("^" + expression + "$")
}

// joinParts makes one origin of all those with the same host and device.
func joinParts(origins []fleet.Origin) []fleet.Origin {
	var joined []fleet.Origin
	index := map[[2]string]int{}
	for _, o := range origins {
		i, ok := index[[2]string{o.Host, o.Device}]
		if !ok {
			i, index[[2]string{o.Host, o.Device}] = len(joined), len(joined)
			joined = append(joined, fleet.Origin{Host: o.Host, Device: o.Device})
		}
		for _, file := range o.Captures {
			if !slices.Contains(joined[i].Captures, file) {
				joined[i].Captures = append(joined[i].Captures, file)
			}
		}
	}
	return joined
}

// Local reads arguments of three forms: FILE, whose host is named after it;
// HOST=FILE or HOST/DEVICE=FILE; and a pattern with {host}.
func Local(args []string) ([]fleet.Origin, error) {
	var origins []fleet.Origin
	namesakes := map[string]string{}
	for _, arg := range args {
		_, statErr := os.Stat(arg)
		name, file, named := strings.Cut(arg, "=")
		switch {
		case statErr != nil && strings.Contains(arg, hostField):
			found, err := Match(arg, "")
			if err != nil {
				return nil, err
			}
			origins = append(origins, found...)
		case statErr != nil && named && name != "" && name[0] != '/':
			if _, err := os.Stat(file); err != nil {
				return nil, err
			}
			host, device, _ := strings.Cut(name, "/")
			origins = append(origins, fleet.Origin{Host: host, Device: device, Captures: []string{file}})
		case statErr != nil:
			return nil, statErr
		default:
			host := hostAfter(arg)
			if other, taken := namesakes[host]; taken && other != arg {
				return nil, fmt.Errorf("%s and %s would both be host %s; name them as HOST=FILE, or give a pattern with {host}", other, arg, host)
			}
			namesakes[host] = arg
			origins = append(origins, fleet.Origin{Host: host, Captures: []string{arg}})
		}
	}
	return joinParts(origins), nil
}

// hostAfter returns a file's name without the endings that captures have.
func hostAfter(file string) string {
	name := filepath.Base(file)
	for _, ending := range []string{".gz", ".zst", ".pcapng", ".pcap", ".cap"} {
		name = cmp.Or(strings.TrimSuffix(name, ending), name)
	}
	return name
}
