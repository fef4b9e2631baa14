# The TypeScript client. The Makefile at the top includes this. Needs Node.js 20 or later.

TS := sdk/typescript
TS_BIN := $(TS)/node_modules/.bin
TS_INSTALLED := $(TS)/node_modules/.package-lock.json
TS_CLIENT := $(TS)/dist/index.js
TS_TESTS := $(TS)/build/driver.js
TS_SUPPORT := examples/support/dist/caller.js
NPM_CI := npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error --prefix
GENERATE_TS = $(TOOLS)/buf generate --template $(TS)/buf.gen.yaml

.PHONY: test-typescript tarball support-example lint-typescript generate-typescript lint-generated-typescript

# KEDID names a daemon that is already built.
test-typescript: $(TS_TESTS) tarball $(if $(KEDID),,build)
	KEDID="$(abspath $(or $(KEDID),bin/kedid))" KEDID_TARBALL="$$(ls $(CURDIR)/dist/typescript/kedid-*.tgz)" \
		node --test --test-reporter=spec --test-concurrency=2 --test-timeout=240000 $(TS)/build/*.test.js

tarball: $(TS_CLIENT)
	rm -rf dist/typescript && mkdir -p dist/typescript
	npm pack --ignore-scripts --loglevel=error --pack-destination dist/typescript ./$(TS)

support-example: $(TS_SUPPORT)

# ESLint reads the whole repository. tsc checks the types of the client and of the example as it builds them.
lint: lint-typescript
lint-typescript: $(TS_CLIENT) $(TS_SUPPORT)
	$(TS_BIN)/eslint --max-warnings=0 --config $(TS)/eslint.config.js .
	$(TS_BIN)/prettier --check --log-level=warn --config $(TS)/package.json --ignore-path $(TS)/.prettierignore $(TS) 'examples/support/*.ts'

generate: generate-typescript
generate-typescript: $(TOOLS)/buf protodeps $(TS_INSTALLED)
	$(GENERATE_TS)

lint-generated: lint-generated-typescript
lint-generated-typescript: $(TOOLS)/buf protodeps $(TS_INSTALLED)
	rm -rf .tools/fresh-typescript
	$(GENERATE_TS) --output .tools/fresh-typescript
	@diff -r $(TS)/src/gen .tools/fresh-typescript/$(TS)/src/gen || { echo '$(TS) is out of date: run `make generate`' >&2; exit 1; }

$(TS_INSTALLED): $(TS)/package-lock.json
	$(NPM_CI) $(TS)

$(TS_CLIENT): $(TS_INSTALLED) $(TS)/tsconfig.json $(shell find $(TS)/src -name '*.ts')
	rm -rf $(@D)
	$(TS_BIN)/tsc --project $(TS)

$(TS_TESTS): $(TS_CLIENT) $(wildcard $(TS)/test/*)
	rm -rf $(@D)
	$(TS_BIN)/tsc --project $(TS)/test

examples/support/node_modules/.package-lock.json: examples/support/package-lock.json
	$(NPM_CI) examples/support

$(TS_SUPPORT): $(TS_CLIENT) examples/support/node_modules/.package-lock.json examples/support/caller.ts
	npm run --silent --prefix examples/support build
