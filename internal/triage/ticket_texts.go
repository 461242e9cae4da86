package triage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

const (
	// maxPaste is the largest log, in bytes, that is also parsed for counters and settings.
	maxPaste = 2 << 20
	// maxReadings and maxSettings bound what all texts hold together, at about 200 bytes each.
	maxReadings = 4_000_000
	maxSettings = 1_000_000
)

// texts is the state of reading a ticket's texts.
type texts struct {
	kept     bytes.Buffer
	sieve    *sieve
	readings int
	// trees gathers copies of sysfs, which have a file for each value, as grep would print them.
	trees     map[string]*bytes.Buffer
	treeNames []string
}

var errUnknownText = errors.New("text with no counters, settings or log lines of a known format")

// keeper copies what passes through it, until that is more than could be parsed.
type keeper struct {
	*Sorted
	size int64
}

func (k *keeper) Write(p []byte) (int, error) {
	if k.size += int64(len(p)); k.size <= k.limit() {
		k.kept.Write(p)
	}
	return len(p), nil
}

func (k *keeper) limit() int64 {
	if k.logs.InLog() {
		return maxPaste
	}
	return formats.MaxSize
}

func (s *Sorted) addText(e *intake.Entry, in *rules.Input, isMarked bool) error {
	content := e.Content
	if isMarked { // passing a gigabyte of plain text through the decoder would double the time
		content = formats.Decode(content)
	}
	s.kept.Reset()
	k := &keeper{Sorted: s}
	programs, err := s.logs.Read(e.Name, io.TeeReader(content, k))
	isLog := len(programs) > 0
	if isLog {
		in.Kind, in.Format, in.Of = rules.LogInput, strings.Join(programs, ", "), s.logs.Hosts()
	}
	switch {
	case err != nil: // a dump's last number may be cut
		return err
	case k.size > k.limit() && isLog:
		return nil
	case k.size > k.limit():
		return fmt.Errorf("text with no known log lines, and over %d MiB, which is too large for counters or settings", formats.MaxSize>>20)
	}
	text, err := s.kept.Bytes(), errUnknownText
	if s.sieve.mayHold(text) {
		err = s.parse(logs.WithoutNCCL(text), in)
	}
	if errors.Is(err, errUnknownText) {
		s.sieve.heldNothing(int(k.size))
	}
	if isLog && errors.Is(err, errUnknownText) {
		return nil
	}
	return err
}

// parse adds a text's counters and settings.
func (s *Sorted) parse(text []byte, in *rules.Input) error {
	file, err := formats.Parse(in.Name, text)
	if errors.Is(err, formats.ErrUnknown) || err == nil && len(file.Dumps)+len(file.Settings) == 0 {
		return errUnknownText
	} else if err != nil {
		return err
	}
	for _, dump := range file.Dumps {
		s.readings += len(dump.Readings)
	}
	if s.readings > maxReadings || len(s.settings)+len(file.Settings) > maxSettings {
		return fmt.Errorf("the inputs before it already hold the most that is read: %s or %s", human.Count(maxReadings, "counter"), human.Count(maxSettings, "setting"))
	}
	s.dumps, s.settings = append(s.dumps, file.Dumps...), append(s.settings, file.Settings...)
	for _, format := range file.Formats {
		in.Format = strings.TrimPrefix(in.Format+", "+format.Name, ", ")
	}
	if in.Kind == rules.UnreadInput {
		if in.Kind = rules.SettingsInput; len(file.Dumps) > 0 {
			in.Kind = rules.CountersInput
		}
	}
	if file.SettingsOmitted > 0 {
		return fmt.Errorf("%s came past the limit for one file", human.Count(file.SettingsOmitted, "setting"))
	}
	return nil
}

// sysfsFile matches a file in a copy of sysfs: the folder of the copy, and the rest.
var sysfsFile = regexp.MustCompile(`^(.*?)/((?:sys/(?:class|devices)/.*/)?(?:[\w.-]+/ports/\d+/(?:hw_)?counters/\w+|[\w.-]+/ecn/roce_[nr]p/[\w/]+)|hw_counters/\w+)$`)

// addToTree takes a file that holds one of sysfs's values.
func (s *Sorted) addToTree(e *intake.Entry) bool {
	const longest = 21 // a 64-bit number and a newline
	value := bytes.TrimSpace(e.Head)
	if len(e.Head) > longest || len(value) == 0 || len(bytes.Trim(value, "0123456789")) > 0 {
		return false
	}
	m := sysfsFile.FindStringSubmatch(strings.ReplaceAll(e.Name, `\`, "/"))
	if m == nil {
		return false
	}
	name := cmp.Or(m[1], ".") + "/"
	if s.trees[name] == nil {
		if s.trees == nil {
			s.trees = map[string]*bytes.Buffer{}
		}
		s.trees[name], s.treeNames = new(bytes.Buffer), append(s.treeNames, name)
	}
	fmt.Fprintf(s.trees[name], "/%s:%s\n", m[2], value)
	return true
}

func (s *Sorted) addTrees() {
	for _, name := range s.treeNames {
		in := rules.Input{Name: name, Kind: rules.UnreadInput}
		err := s.parse(s.trees[name].Bytes(), &in)
		s.list(in, err)
	}
}
