# The tests that need AMD's runtime, Python or a browser skip without them. .ci/run installs those.
export CGO_ENABLED ?= 0
FUZZTIME ?= 10s
FUZZED ?= .

.PHONY: build test race lint commits golden kernels bench fuzz

build:
	go build -o rocspm .

test:
	go test ./...

race:
	CGO_ENABLED=1 go test -race -timeout 30m ./...

lint:
	go vet ./...
	golangci-lint run

# Checks that every commit since the last release builds.
commits:
	.ci/commits

# Rewrites the golden files. Read the diff before you commit it.
golden:
	go test ./cmd -run TestGolden -update

# Compiles the kernels of 'rocspm doctor --verify' again. ROCSPM_TEST_LLVM names the compiler, as in .ci/run.
kernels:
	.ci/kernels

# Runs the benchmarks. CASES chooses among them, as in: make bench CASES="convert report"
bench:
	go run ./internal/bench $(CASES)

fuzz:
	git grep -o '^func Fuzz[A-Za-z0-9]*' -- $(FUZZED) | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "./$${file%/*}" || exit; \
	done
