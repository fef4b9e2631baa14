# The console in a real browser. Needs Node.js 20 or later.

CHROMIUM ?= $(shell command -v chromium || command -v chromium-browser || command -v google-chrome)
CONSOLE_TOOLS := .tools/console/node_modules
PLAYWRIGHT_VERSION := 1.64.1

.PHONY: test-console

# With SCREENSHOTS=DIR it also saves a picture of each page there.
test-console: $(CONSOLE_TOOLS)
	@command -v "$(CHROMIUM)" >/dev/null || { echo 'install Chromium, or give its path as CHROMIUM' >&2; exit 1; }
	NODE_PATH="$(abspath $<)" CHROMIUM="$$(command -v "$(CHROMIUM)")" SCREENSHOTS="$(abspath $(SCREENSHOTS))" \
		go test -tags browser -count=1 -v -run TestInABrowser ./internal/console

$(CONSOLE_TOOLS): internal/console/rules.mk
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock playwright-core@$(PLAYWRIGHT_VERSION)
	touch $@
