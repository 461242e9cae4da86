package watch

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/roce-pcap/roce-pcap/internal/metrics"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// requestPatience keeps a client that says nothing from holding a connection for the days that a watch may last.
const requestPatience = 30 * time.Second

// serveMetrics serves the latest report to Prometheus. An address with no host is on loopback.
func serveMetrics(address string, latest func() *report.Report) (url string, stop func(), err error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", nil, fmt.Errorf("--listen: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return "", nil, fmt.Errorf("--listen: %w", err)
	}
	registry, routes := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(metrics.NewCollector(latest))
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadTimeout: requestPatience, WriteTimeout: requestPatience}
	go func() { _ = server.Serve(listener) }() // it returns when stopped
	return "http://" + listener.Addr().String() + "/metrics", func() { _ = server.Close() }, nil
}
