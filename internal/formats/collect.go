package formats

import (
	"fmt"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// collection gathers a file's readings by host.
type collection struct {
	byHost   map[string]*collector
	order    []*collector
	readings int
	// time is that of a date line that came before any host was named.
	time time.Time
	// silent lists the hosts that did not answer.
	silent []string
}

func (c *collection) host(name string) *collector {
	if c.byHost[name] == nil {
		c.byHost[name] = &collector{all: c, Dump: counters.Dump{Host: name}, slots: map[counters.Key]slot{}}
		c.order = append(c.order, c.byHost[name])
	}
	return c.byHost[name]
}

// dumps returns the hosts that have counters. What came before the only host was named is that host's too.
func (c *collection) dumps(file string) []counters.Dump {
	hosts := slices.DeleteFunc(c.order, func(h *collector) bool {
		return !h.certain || len(h.Readings)+len(h.Sparse)+len(h.Drops)+len(h.Bonds) == 0
	})
	if len(hosts) == 2 && hosts[0].Host == "" {
		hosts[0].absorb(hosts[1])
		hosts = hosts[:1]
	}
	var dumps []counters.Dump
	for _, h := range hosts {
		h.File = file
		if len(dumps) == 0 {
			h.Silent = slices.DeleteFunc(c.silent, func(name string) bool { return c.byHost[name] != nil && c.byHost[name].certain })
		}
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
	overlong int
	unread   []int // line numbers
}

// slot is where a key was last seen.
type slot struct {
	index, block, repeats int
	again                 bool
}

// add keeps a reading. A key seen before is a later reading of the same counter, unless
// nothing names its device or it came in the same block, a list whose names repeat.
func (c *collector) add(r counters.Reading, block int) {
	if len(r.Device)+len(r.Queue)+len(r.Set)+len(r.Name) > maxName {
		c.overlong++
		return
	}
	base := r.Key
	if s, seen := c.slots[base]; seen && (r.Device == "" || block != noBlock && block == s.block) {
		s.repeats++
		r.Repeat, c.slots[base] = s.repeats, s
	} else if seen {
		c.slots[base] = slot{s.index, block, 0, s.again}
	}
	if s, seen := c.slots[r.Key]; seen {
		old := &c.Readings[s.index]
		if r.Time.IsZero() || !r.Time.Before(old.Time) {
			*old, r = r, *old
		}
		if !s.again {
			s.again, c.Earlier = true, append(c.Earlier, r)
			c.slots[r.Key] = s
		}
		return
	}
	if c.all.readings++; c.all.readings <= MaxReadings {
		c.slots[r.Key] = slot{index: len(c.Readings), block: block}
		c.Readings = append(c.Readings, r)
	}
}

// noBlock is the block of a reading whose key is complete.
const noBlock = -1

// keep adds a reading that cannot be anything else, and whose key is complete.
func (c *collector) keep(r counters.Reading) {
	c.certain = true
	c.add(r, noBlock)
}

func (c *collector) absorb(other *collector) {
	c.Host, c.Recorded = other.Host, other.Recorded
	c.Ports, c.Notes = append(c.Ports, other.Ports...), append(c.Notes, other.Notes...)
	c.Sparse, c.Bonds, c.Drops = append(c.Sparse, other.Sparse...), append(c.Bonds, other.Bonds...), append(c.Drops, other.Drops...)
	c.Settings, c.Earlier = append(c.Settings, other.Settings...), append(c.Earlier, other.Earlier...)
	c.Failed, c.Unterminated, c.unread = c.Failed+other.Failed, other.Unterminated, append(c.unread, other.unread...)
	c.all.readings -= len(other.Readings)
	for _, r := range other.Readings {
		c.add(r, noBlock)
	}
}

func (c *collector) finish() counters.Dump {
	for i := range c.Readings {
		if r := &c.Readings[i]; r.Time.IsZero() {
			r.Time = c.all.time
		}
	}
	c.Unread = len(c.unread) + c.overlong
	if len(c.Silent) > 0 {
		c.Notes = append(c.Notes, "no answer from "+human.List(c.Silent, 5))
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
