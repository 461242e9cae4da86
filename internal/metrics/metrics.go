// Package metrics gives a report to Prometheus. Its labels are bounded: capture
// points, finding IDs and fixed words, and never a host, a queue pair or a file.
package metrics

import (
	"io"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

const namespace = "roce_pcap"

// Collector serves the latest report of one run.
type Collector struct {
	latest func() *report.Report

	mu sync.Mutex
	// highest keeps counters from falling when a later frame revises a count, which Prometheus would take for a restart.
	highest map[string]float64
}

// NewCollector returns a collector that calls latest at each scrape. latest
// returns nil while there is no report, and otherwise one that no longer changes.
func NewCollector(latest func() *report.Report) *Collector {
	return &Collector{latest: latest, highest: map[string]float64{}}
}

// Describe sends nothing, since the families depend on the report.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends the latest report's samples.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	r := c.latest()
	if r == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range samplesOf(r) {
		var names, values []string
		for i := 0; i < len(s.labels); i += 2 {
			names, values = append(names, s.labels[i]), append(values, human.Safe(s.labels[i+1]))
		}
		kind := prometheus.GaugeValue
		if strings.HasSuffix(s.name, "_total") {
			series := s.name + "\n" + strings.Join(values, "\n")
			kind, s.value = prometheus.CounterValue, max(s.value, c.highest[series])
			c.highest[series] = s.value
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+s.name, s.help, names, nil), kind, s.value, values...)
	}
}

// Write writes a report as node_exporter's textfile collector reads it.
func Write(w io.Writer, r *report.Report) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(func() *report.Report { return r }))
	families, err := registry.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
