// Package dump reads the counter dumps that people save, and recognises each by its content.
//
// A file is cleaned of what terminals, editors and mail add (text.go), dealt out to the hosts
// that it speaks for (hosts.go), and then read line by line, each format taking the lines that are its own.
package dump

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// MaxSize bounds a dump in bytes, after decompression. A host with 16 NICs makes about 3 MB.
	MaxSize = 64 << 20
	// MaxReadings bounds the distinct counters in one dump.
	MaxReadings = 500_000
	// MaxLines bounds its lines.
	MaxLines = 4_000_000
	// maxName bounds, in bytes, all that names one counter. A longer one is left out, with a note.
	maxName = 1024
)

// Formats names what [Parse] reads.
const Formats = "a snapshot, ethtool -S, rdma statistic show (text, -j or qp), grep . over sysfs, name: value lists, " +
	"SONiC PFC, queue, port and watchdog tables, NVUE RoCE counters, NX-OS priority flow control and gnmic JSON"

// ReadFile reads the dump in a file. It returns one [counters.Dump] for each host there.
func ReadFile(path string) ([]counters.Dump, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; save the counters in it with 'grep -r . %[1]s > FILE'", path)
	}
	data, err := readBounded(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return Parse(path, data)
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("over %d MiB, which is too large for a counter dump", MaxSize>>20)
	}
	return data, err
}

// Parse is [ReadFile] for a dump in memory. name is for messages.
func Parse(name string, data []byte) ([]counters.Dump, error) {
	dumps, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i := range dumps {
		dumps[i].File = name
	}
	return dumps, nil
}

func parse(data []byte) ([]counters.Dump, error) {
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if data, err = readBounded(unzipped); err != nil {
			return nil, err
		}
	}
	if isCapture(data) {
		return nil, errors.New("this is a packet capture, not a counter dump; 'analyze' reads it, with any snapshots stored in it")
	}
	if max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r"))) > MaxLines {
		return nil, fmt.Errorf("over %s lines, which is too long for a counter dump", human.Number(MaxLines))
	}
	all := &collection{byHost: map[string]*collector{}}
	for _, part := range splitHosts(cleanLines(data)) {
		p := parser{all: all, out: all.host(part.host), lines: part.lines}
		if err := p.run(); err != nil {
			return nil, err
		}
	}
	dumps := all.dumps()
	if len(dumps) == 0 {
		return nil, errors.New("no counters found; the formats read are " + Formats)
	}
	return dumps, nil
}

func isCapture(data []byte) bool {
	magics := []string{"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d"}
	isPcapng := len(data) > 12 && string(data[:4]) == "\n\r\r\n" && (data[8] == 0x4d || data[8] == 0x1a)
	return isPcapng || len(data) > 4 && slices.Contains(magics, string(data[:4]))
}

// collection gathers a file's readings by host.
type collection struct {
	byHost   map[string]*collector
	order    []*collector
	readings int
}

func (c *collection) host(name string) *collector {
	if c.byHost[name] == nil {
		c.byHost[name] = &collector{all: c, Dump: counters.Dump{Host: name}}
		c.order = append(c.order, c.byHost[name])
	}
	return c.byHost[name]
}

// dumps returns the hosts that have counters. What came before the only host was named is that host's too.
func (c *collection) dumps() []counters.Dump {
	hosts := slices.DeleteFunc(c.order, func(h *collector) bool { return !h.certain || len(h.Readings) == 0 })
	if len(hosts) == 2 && hosts[0].Host == "" {
		hosts[0].absorb(hosts[1])
		hosts = hosts[:1]
	}
	var dumps []counters.Dump
	for _, h := range hosts {
		dumps = append(dumps, h.finish())
	}
	return dumps
}

// collector gathers one host's readings.
type collector struct {
	counters.Dump
	all   *collection
	slots map[counters.Key]slot
	// certain says that some reading cannot have been a stray line of prose.
	certain  bool
	replaced int
	overlong int
	unread   []int // line numbers
}

// slot is where a key was last seen.
type slot struct{ index, block, repeats int }

// add keeps a reading. A key seen before is a later reading of the same counter, unless
// nothing names its device or it came in the same block, a list whose names repeat.
func (c *collector) add(r counters.Reading, block int) {
	if len(r.Device)+len(r.Queue)+len(r.Set)+len(r.Name) > maxName {
		c.overlong++
		return
	}
	if c.slots == nil {
		c.slots = map[counters.Key]slot{}
	}
	base := r.Key
	if s, seen := c.slots[base]; seen && (r.Device == "" || block != noBlock && block == s.block) {
		s.repeats++
		r.Repeat, c.slots[base] = s.repeats, s
	} else if seen {
		c.slots[base] = slot{s.index, block, 0}
	}
	if s, seen := c.slots[r.Key]; seen {
		old := &c.Readings[s.index]
		// A switch's telemetry is a stream, whose latest sample is the one meant.
		if old.Value != r.Value && (r.Home != counters.SwitchHome || r.Time.Equal(old.Time)) {
			c.replaced++
		}
		if r.Time.IsZero() || !r.Time.Before(old.Time) {
			*old = r
		}
		return
	}
	if c.all.readings++; c.all.readings <= MaxReadings {
		c.slots[r.Key] = slot{len(c.Readings), block, 0}
		c.Readings = append(c.Readings, r)
	}
}

// noBlock is the block of a reading whose key is complete.
const noBlock = -1

func (c *collector) absorb(other *collector) {
	c.Host, c.Recorded = other.Host, other.Recorded
	c.Ports, c.Notes = append(c.Ports, other.Ports...), append(c.Notes, other.Notes...)
	c.replaced, c.unread = c.replaced+other.replaced, append(c.unread, other.unread...)
	c.all.readings -= len(other.Readings)
	for _, r := range other.Readings {
		c.add(r, noBlock)
	}
}

func (c *collector) finish() counters.Dump {
	if c.replaced > 0 {
		c.Notes = append(c.Notes, human.Count(c.replaced, "value")+" gave way to a later reading of the same counter; "+
			"if the file holds several hosts, save each apart")
	}
	if c.overlong > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("left out %s with a name of over %d bytes", human.Count(c.overlong, "counter"), maxName))
	}
	if len(c.unread) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("%s among the counters could not be read, the first being line %d",
			human.Count(len(c.unread), "line"), c.unread[0]))
	}
	return c.Dump
}
