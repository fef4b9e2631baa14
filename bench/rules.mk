# The benchmarks. The Makefile at the top includes this.

BENCH_NODE_VERSION := 24
# The Vercel AI SDK needs Node.js 22 or later.
BENCH_NODE ?= $(if $(shell node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null && echo yes),\
	$(shell command -v node),.tools/node-$(BENCH_NODE_VERSION)/bin/node)

.PHONY: bench bench-live bench-overload bench-growth

# ARGS are more flags, such as --only=kedid.
bench: build .tools/peers/installed bench/peers/node_modules/.package-lock.json $(BENCH_NODE)
	bin/kedi setup
	$(GO_RUN) ./bench compare --node $(BENCH_NODE) --python .tools/peers/bin/python $(ARGS)

bench-live bench-overload: bench-%: build
	$(GO_RUN) ./bench $* $(ARGS)

bench-growth:
	go test ./bench -run '^$$' -bench Growth -benchtime 15x $(ARGS)

.tools/peers/installed: bench/peers/requirements.txt
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

bench/peers/node_modules/.package-lock.json: bench/peers/package-lock.json
	npm ci --prefix bench/peers --ignore-scripts --no-audit --no-fund --loglevel=error

.tools/node-$(BENCH_NODE_VERSION)/bin/node:
	@command -v micromamba >/dev/null || { echo 'install Node.js 22 or later, or micromamba' >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(abspath $(@D)/..)" --channel conda-forge nodejs=$(BENCH_NODE_VERSION)
