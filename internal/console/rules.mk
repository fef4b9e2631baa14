# The console in a real browser, and the lint of its scripts. Both need Node.js 20 or later.

CHROMIUM ?= $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)
CONSOLE_TOOLS := .tools/console/node_modules
CONSOLE_PACKAGES := playwright-core@1.64.1 eslint@9.39.5 @eslint/js@9.39.5 globals@17.15.1

.PHONY: test-console lint-console

# With SCREENSHOTS=DIR it also saves a picture of each page there.
test-console: $(CONSOLE_TOOLS)
	@command -v "$(CHROMIUM)" >/dev/null || { echo 'install Chromium, or give its path as CHROMIUM' >&2; exit 1; }
	NODE_PATH="$(abspath $<)" CHROMIUM="$$(command -v "$(CHROMIUM)")" SCREENSHOTS="$(abspath $(SCREENSHOTS))" \
		go test -tags browser -count=1 -v -run TestInABrowser ./internal/console

lint-console: $(CONSOLE_TOOLS)
	cd internal/console && NODE_PATH="$(abspath $<)" "$(abspath $<)/.bin/eslint" --max-warnings 0

$(CONSOLE_TOOLS): internal/console/rules.mk
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock $(CONSOLE_PACKAGES)
	touch $@
