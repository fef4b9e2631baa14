# Needs Go and Python 3.11 or later. Other tools are pinned, and installed in .tools when first needed.

PYTHON ?= python3
TOOLS := .tools/bin
GOLANGCI_LINT_VERSION := 2.12.2
PYTHON_TOOLS := $(TOOLS)/buf $(TOOLS)/mypy $(TOOLS)/ruff
# mypy reads the types of the libraries that workers import.
PYTHON_PINS := scripts/requirements-tools.txt internal/engine/python/pyenv/requirements.txt

LLAMA_CPP_VERSION := 9222
LLAMA_SERVER ?= .tools/llama.cpp-$(LLAMA_CPP_VERSION)/bin/llama-server
LIVE_MODEL := .tools/live/smollm2-360m-instruct.gguf

POSTGRESQL_VERSION := 17
# Where internal/pgtest looks for a server, before .tools.
PG_CTL = $(shell command -v pg_ctl) $(wildcard $(shell pg_config --bindir 2>/dev/null)/pg_ctl /usr/lib/postgresql/*/bin/pg_ctl)

MCP_REFERENCE_VERSION := 2026.8.31
MCP_REFERENCE := .tools/mcp-reference-$(MCP_REFERENCE_VERSION)/node_modules/@modelcontextprotocol/server-everything/dist/index.js

KUBERNETES_VERSION := 1.34.3
KUBE := .tools/kube-$(KUBERNETES_VERSION)
# The Python is that of the Dockerfile.
KUBE_PACKAGES := kubernetes-server=$(KUBERNETES_VERSION) etcd=3.4.16 kubernetes-helm=4.2.0 docker-compose=5.5.1 python=3.13

RELEASED_API := proto/released.binpb

VERSION ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# With the flags of `build`, or each would compile every dependency for itself.
GO_RUN := CGO_ENABLED=0 go run -trimpath

.DELETE_ON_ERROR:
.PHONY: build demo test test-mcp test-live chaos chaos-unfenced lint lint-go lint-proto lint-python lint-generated lint-platforms \
	generate protos protodeps postgres tools clean
.PHONY: freeze-api dist test-dist test-kube test-java

build:
	CGO_ENABLED=0 go build -trimpath -o bin/ ./cmd/kedid ./cmd/kedi

dist:
	scripts/dist.sh "$(VERSION)" $(PLATFORMS)

test-dist: PLATFORMS = $(shell go env GOOS)/$(shell go env GOARCH)
test-dist: dist
	scripts/test_dist.sh "$(VERSION)"

demo:
	@$(GO_RUN) ./examples/refund $(if $(MODEL),--model $(MODEL))

# The race detector would wait a second at each exit, and the tests start hundreds of processes.
test: postgres
	GORACE=atexit_sleep_ms=10 go test -race ./...

# With no server to be had, the tests that need one are skipped, or fail if CI is set.
postgres: $(if $(strip $(PG_CTL)),,$(if $(shell command -v micromamba),.tools/postgresql/bin/pg_ctl))

.tools/postgresql/bin/pg_ctl:
	micromamba create --quiet --yes --prefix "$(abspath $(@D)/..)" --channel conda-forge postgresql=$(POSTGRESQL_VERSION)

# Three kedid processes under faults. SEED picks the faults, and the replicas' logs are kept in .tools/chaos.
CHAOS_TEST = rm -rf .tools/chaos && mkdir -p .tools/chaos && CI=true go test -count=1 -v -timeout=30m -artifacts \
	-outputdir="$(abspath .tools/chaos)" ./internal/chaos -full -seed=$(or $(SEED),1) -run
chaos: postgres
	$(CHAOS_TEST) 'TestChaos|TestTakeover'

# Builds a kedid without fencing, and passes only if the checkers object to it.
chaos-unfenced: postgres
	$(CHAOS_TEST) TestUnfenced

# Against the MCP reference server. Needs Node.js 20 or later.
test-mcp: $(MCP_REFERENCE)
	go test -race -tags mcp -count=1 -run Reference ./internal/adapters/mcp -everything "$(abspath $<)"

# The chart, against a real API server on loopback. Needs Linux and micromamba.
test-kube: $(KUBE)/installed postgres
	PATH="$(abspath $(KUBE)/bin):$$PATH" KEDI_PYTHON="$(abspath $(KUBE)/venv/bin/python)" CI=true go test -tags kube -count=1 ./deploy

# Needs Java 17 and Maven.
test-java: protos
	mvn --batch-mode --quiet --file examples/java compile
	go test -tags java -count=1 ./examples/java

# MODEL names models of your own providers. Without it, llama.cpp serves a small one over each of its APIs.
LIVE_TEST = go test -tags live -count=1 -v ./internal/live -model
ifdef MODEL
test-live:
	$(LIVE_TEST) $(MODEL)
else
test-live: $(LLAMA_SERVER) $(LIVE_MODEL)
	$(PYTHON) scripts/with_model.py $(LLAMA_SERVER) $(LIVE_MODEL) $(LIVE_TEST) openai-chat:smollm2,openai:smollm2,anthropic:smollm2 -max-tokens 100
endif

lint: lint-go lint-proto lint-python lint-generated

lint-go: $(TOOLS)/golangci-lint
	$(TOOLS)/golangci-lint run

lint-proto: $(TOOLS)/buf protodeps
	$(TOOLS)/buf lint
	$(TOOLS)/buf breaking proto --against $(RELEASED_API) --exclude-imports

# Run at each release, so that what it added to the API is kept too.
freeze-api: lint-proto
	$(TOOLS)/buf build proto --exclude-source-info --output $(RELEASED_API)

lint-python: $(TOOLS)/ruff $(TOOLS)/mypy
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

lint-generated: $(TOOLS)/buf protodeps
	rm -rf .tools/fresh
	$(TOOLS)/buf generate --output .tools/fresh
	@diff -r gen .tools/fresh/gen || { echo 'gen/ is out of date: run `make generate`' >&2; exit 1; }

# Each platform compiles every dependency anew, so by default only the packages that differ by platform are built.
CROSS ?= ./internal/engine/python/... ./internal/adapters/mcp ./cmd/kedi/internal/terminal
lint-platforms:
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build $(CROSS)
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build $(CROSS)

generate: $(TOOLS)/buf protodeps
	$(TOOLS)/buf generate

# The API with all that it imports, from which any language can generate stubs.
protos: $(TOOLS)/buf protodeps
	rm -rf dist/protos
	$(TOOLS)/buf export proto --output dist/protos

protodeps:
	go run ./internal/tools/protodeps

tools: $(PYTHON_TOOLS) $(TOOLS)/golangci-lint

clean:
	rm -rf bin dist .protodeps .tools

.tools/venv/installed: $(PYTHON_PINS)
	$(PYTHON) -m venv .tools/venv
	.tools/venv/bin/pip install --quiet --disable-pip-version-check $(addprefix --requirement ,$(PYTHON_PINS))
	touch $@

$(PYTHON_TOOLS): .tools/venv/installed
	@mkdir -p $(TOOLS)
	ln -sf ../venv/bin/$(@F) $@
	@touch $@

$(TOOLS)/golangci-lint: .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
	@mkdir -p $(TOOLS)
	ln -sf $(<:.tools/%=../%) $@

# conda-forge's build takes seconds to fetch, and compiling takes minutes.
.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint:
ifneq ($(shell command -v micromamba),)
	micromamba create --quiet --yes --prefix "$(abspath $(@D)/..)" --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION)
else
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
endif

.tools/llama.cpp-$(LLAMA_CPP_VERSION)/bin/llama-server:
	@command -v micromamba >/dev/null || { echo 'install micromamba, or set LLAMA_SERVER or OPENAI_BASE_URL' >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(@D)/..)" --channel conda-forge 'llama.cpp=$(LLAMA_CPP_VERSION)=cpu*'

$(KUBE)/bin/python3:
	micromamba create --quiet --yes --prefix "$(abspath $(KUBE))" --channel conda-forge $(KUBE_PACKAGES)

$(KUBE)/installed: internal/engine/python/pyenv/requirements.txt | $(KUBE)/bin/python3
	$(KUBE)/bin/python3 -m venv $(KUBE)/venv
	$(KUBE)/venv/bin/pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: --requirement $<
	touch $@

$(MCP_REFERENCE):
	npm install --prefix .tools/mcp-reference-$(MCP_REFERENCE_VERSION) --ignore-scripts --no-audit --no-fund --no-package-lock \
		@modelcontextprotocol/server-everything@$(MCP_REFERENCE_VERSION)

$(LIVE_MODEL): scripts/make_gguf.py | .tools/venv/installed
	@mkdir -p $(@D)
	.tools/venv/bin/python $< $@

include internal/console/rules.mk sdk/python/rules.mk sdk/typescript/rules.mk sdk/scenarios/rules.mk bench/rules.mk
