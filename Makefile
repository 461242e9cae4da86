# libpcap gives filter expressions and a second RDMA sniffer. It is used if its header is there.
HAVE_PCAP := $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && echo '\#include <pcap.h>' | $(CC) -E - >/dev/null 2>&1 && echo libpcap)
TAGS      ?= $(HAVE_PCAP)
FUZZTIME  ?= 10s

.PHONY: build test test-race lint lint-js test-root test-lab test-slurm test-browser test-dist fuzz bench dist clean

build:
	go build -tags '$(TAGS)' -o bin/ ./cmd/...

test:
	go test -tags '$(TAGS)' ./...

# The packages in which goroutines share memory.
test-race:
	go test -race -short ./internal/pipeline ./internal/sniffer/... ./internal/collect ./internal/watch ./capture/... ./internal/topology
	go test -race -run 'Shard|Block' ./analyze ./decode
	go test -race -run 'Repeatable|Interrupt|PointsOnOneInterface|FileThatShrinks' ./internal/compare

lint-js:
	cd internal/htmlview && npm ci --ignore-scripts --no-audit --no-fund && npm run -s lint

lint:
	go vet ./...
	go vet -tags 'libpcap root lab slurm browser dist' ./...
	CGO_ENABLED=0 GOOS=darwin go vet ./...
	CGO_ENABLED=0 GOOS=windows go vet ./...
	golangci-lint run ./...

# End-to-end tests. docs/development.md says what each needs.
test-root test-lab test-slurm test-browser test-dist: test-%:
	go test -count=1 -p 1 -timeout 30m -tags $* ./e2e/...

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# It measures the build that the README installs.
bench:
	CGO_ENABLED=0 go build -o bin/ ./cmd/...
	go run ./internal/bench $(BENCHFLAGS) bin/roce-pcap

dist:
	scripts/dist.sh

clean:
	rm -rf bin dist
