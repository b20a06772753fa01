.PHONY: build run test test-slow lint bench fuzz

build: ## the static binary, bin/chrefresh
	CGO_ENABLED=0 go build -trimpath -o bin/chrefresh ./cmd/chrefresh

run: ## a demo with an embedded ClickHouse
	go build -o bin/chrefresh-demo ./cmd/chrefresh-demo
	@exec bin/chrefresh-demo

test: ## everything against real servers and clients, but for slow installs
	@scripts/install-test-tools
	go test -race -timeout 20m ./...

test-slow: ## dbt, JDBC, and the long runs
	@scripts/install-test-tools slow
	go test -race -timeout 40m -tags slow -run Slow ./...

lint:
	go vet -tags slow ./...
	golangci-lint run --build-tags slow
