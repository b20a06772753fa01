.PHONY: build run test test-slow lint bench fuzz chaos test-long dist

FAULTS ?= 1000
SEED ?= 1
SITE ?= current
# The ClickHouse of every test that names none: 24.8, 25.5, 25.8, 26.7 or 26.11.
SERVER ?= 26.7
export CHREFRESH_TEST_SERVER = $(SERVER)
FUZZTIME ?= 1m
# A cache that two checkouts share gives one the other's paths, and so loses its nolint comments.
export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/cache

build: ## the static binary, bin/chrefresh
	CGO_ENABLED=0 go build -buildvcs=auto -trimpath -o bin/chrefresh ./cmd/chrefresh

run: ## a demo with an embedded ClickHouse; with CLUSTER=1, on two shards
	go build -o bin/chrefresh-demo ./cmd/chrefresh-demo
	@exec bin/chrefresh-demo $(if $(filter 1,$(CLUSTER)),-cluster)

test: ## the features, against real servers and clients
	@scripts/install-test-tools
	go test -race -timeout 20m $$(go list ./... | grep -Ev '/integration/(clients|crash|dashboard|statements|tools|topology|versions)')

test-slow: ## client libraries, tools, the dashboard, faults, clusters, each feature on each version, dbt, JDBC, upgrades, and the long runs
	@scripts/install-test-tools slow
	go test -race -timeout 20m ./integration/clients ./integration/tools ./integration/dashboard ./integration/statements
	go test -race -timeout 20m ./integration/topology ./integration/versions
	go test -race -timeout 20m ./integration/crash # alone, since its views must keep up with their slots
	go test -race -timeout 55m -tags slow -run '^TestSlow' ./integration/...
	go test -timeout 30m -tags slow -run '^TestSlow' ./parser # make test has the same with fewer versions, and -race

lint: .tools/golangci-lint
	go vet -tags slow ./...
	.tools/golangci-lint run --build-tags slow

.tools/golangci-lint:
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

.tools/nfpm:
	GOBIN=$(CURDIR)/.tools go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3

dist: .tools/nfpm ## archives and Debian packages, in dist/
	scripts/dist $(PLATFORMS)

bench: export CHREFRESH_BENCH_PAGE = $(CURDIR)/docs/speed.md
bench: ## writes every figure into docs/speed.md; it wants an idle machine, and some hours
	@scripts/install-test-tools slow
	go test -run '^$$' -bench . -benchtime 1x -timeout 0 ./bench
	go test -run '^$$' -bench . -benchtime 1x -timeout 0 ./bench/refresh -chart $(CURDIR)/docs/speed.svg
	CHREFRESH_TEST_SERVER=25.8 go test -run '^$$' -bench BesideTheBuiltIn -benchtime 1x -timeout 0 ./bench/refresh
	go test -run '^$$' -bench Scale -benchtime 1x ./scheduler

chaos: ## FAULTS seeded kills, freezes and partitions, on SITE: current, lts, old, old-replicas, replicas, database or shards
	go test -timeout 0 -count 1 -v ./integration/crash -run '^TestChaos$$' -faults $(FAULTS) -seed $(SEED) -site $(SITE)

test-long: ## the cuts, kills, versions and connections that CI has no time for
	go test -race -timeout 0 -count 1 -tags slow -run '^TestLong' ./integration/crash ./integration/automatic
	go test -timeout 0 -count 1 -tags slow -run '^TestLong' ./proxy

fuzz: ## each fuzz target, for FUZZTIME
	for package in ./protocol ./parser; do \
		for target in $$(go test -list '^Fuzz' $$package | grep ^Fuzz); do \
			go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done
