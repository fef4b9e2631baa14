# The Python client. The Makefile at the top includes this.

PYTHON_CLIENT := .tools/python-sdk
PYTHON_PINS += sdk/python/requirements.txt
.tools/venv/installed: sdk/python/requirements.txt

# Fills the folder that follows it.
GENERATE_PYTHON = $(TOOLS)/buf build proto --exclude-source-info --as-file-descriptor-set --output - | \
	.tools/venv/bin/python sdk/python/generate.py

.PHONY: python-sdk test-python wheel generate-python lint-generated-python

python-sdk: $(PYTHON_CLIENT)/installed

# KEDID names a daemon that is already built.
test-python: $(PYTHON_CLIENT)/installed wheel $(if $(KEDID),,build)
	KEDID="$(abspath $(or $(KEDID),bin/kedid))" KEDID_WHEEL="$$(ls $(CURDIR)/dist/python/kedid-*.whl)" \
		$(PYTHON_CLIENT)/bin/pytest --quiet -p no:cacheprovider sdk/python

wheel: $(PYTHON_CLIENT)/installed
	rm -rf dist/python
	$(PYTHON_CLIENT)/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist/python sdk/python/

generate: generate-python
generate-python: $(TOOLS)/buf protodeps
	$(GENERATE_PYTHON) sdk/python/src/kedid

lint-generated: lint-generated-python
lint-generated-python: $(TOOLS)/buf protodeps
	rm -rf .tools/fresh-python
	cp -R sdk/python/src/kedid .tools/fresh-python
	$(GENERATE_PYTHON) .tools/fresh-python
	@diff -r -x __pycache__ sdk/python/src/kedid .tools/fresh-python || { echo 'sdk/python is out of date: run `make generate`' >&2; exit 1; }

$(PYTHON_CLIENT)/installed: sdk/python/pyproject.toml sdk/python/requirements.txt
	$(PYTHON) -m venv $(PYTHON_CLIENT)
	$(PYTHON_CLIENT)/bin/pip install --quiet --disable-pip-version-check $(addprefix --constraint ,$(PYTHON_PINS)) \
		--editable sdk/python/ mcp opentelemetry-api pytest pytest-timeout
	touch $@
