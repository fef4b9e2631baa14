# What needs several clients. The Makefile at the top includes this, after their own rules.

.PHONY: test-clients

# RUN picks scenarios, as python/restart does. KEDID names a daemon that is already built, with a kedi beside it.
test-clients: export KEDID_BINARY = $(abspath $(or $(KEDID),bin/kedid))
test-clients: export KEDID_PYTHON = $(abspath $(PYTHON_CLIENT))/bin/python
test-clients: $(PYTHON_CLIENT)/installed $(TS_TESTS) $(TS_SUPPORT) $(if $(KEDID),,build)
	go build -o .tools/scenarios/ ./sdk/scenarios/driver
	go test -tags clients -count=1 -parallel=4 $(if $(RUN),-run 'TestScenarios/$(RUN)',./examples/support) ./sdk/scenarios
