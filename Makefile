PYTHON ?= python3
FAULTS ?= 100
SEED ?= 1
JOBS ?= 2
VENV := .venv
BIN := $(VENV)/bin
PROTO_VENV := .venv-protos
PROTO_OUT := protos
BUF := npx --yes @bufbuild/buf@1.76.0
VENDOR := services/nextspeaker_service/doors/console/static/vendor
# The console's libraries, and after them those that markdown-it has bundled, for their licences.
VENDORED := preact@11.3.0 htm@3.1.1 markdown-it@15.2.2 \
	entities@8.1.0 linkify-it@6.1.2 mdurl@2.1.0 punycode.js@2.3.1 uc.micro@3.0.0
PIP_FLAGS := --quiet --disable-pip-version-check

.DEFAULT_GOAL := help
.PHONY: help run serve web test test-live chaos bench bench-live lint format protos check-protos check-breaking released-protos pins vendor clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

run: $(VENV)/.runtime ## Install, and play the demo
	@$(BIN)/nextspeaker demo

serve: $(VENV)/.runtime ## Serve the examples on 127.0.0.1:50051
	$(BIN)/nextspeaker serve --graphs examples

web: $(VENV)/.runtime ## Play the demo in the console
	@$(BIN)/nextspeaker demo --web

test: $(VENV)/.dev ## Install, and run the tests
	$(BIN)/pytest -q -n 3

.PHONY: test-install
test-install: $(VENV)/.dev ## Follow the tutorial from a wheel and from a git URL, each in a new environment
	PIP_CONSTRAINT="$(CURDIR)/constraints.txt" $(BIN)/pytest -q -m install

test-live: $(VENV)/.dev ## Run examples against the model at OPENAI_BASE_URL
	$(BIN)/pytest -m live -s

chaos: $(VENV)/.dev ## Check the guarantees under kills, partitions and more: FAULTS on each store, JOBS rounds at once
	PYTHONPATH=tests $(BIN)/python -m support.chaos --faults $(FAULTS) --seed $(SEED) --jobs $(JOBS)

bench: $(VENV)/.dev ## Measure everything in docs/performance.md, or just PARTS="peers long"; "recall" needs DATA
	DATA="$(DATA)" PYTHONPATH=tests $(BIN)/python -u benchmarks/run.py $(PARTS)

bench-live: $(VENV)/.dev ## Count the hints of the model at OPENAI_BASE_URL, on all suites or just SUITES="clinic"
	PYTHONPATH=tests $(BIN)/python -u benchmarks/live.py $(SUITES)

lint: $(VENV)/.dev ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy examples benchmarks/*.py
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev ## Format the code
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

protos: $(PROTO_VENV)/.installed ## Generate the stubs from the .proto files, and descriptors that keep the comments
	@mkdir -p $(PROTO_OUT)/nextspeaker_protos/v1
	PATH="$(CURDIR)/$(PROTO_VENV)/bin:$$PATH" python -m grpc_tools.protoc -I protos \
		--python_out=$(PROTO_OUT) --grpc_python_out=$(PROTO_OUT) \
		--mypy_out=quiet:$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) \
		--include_source_info --descriptor_set_out=$(PROTO_OUT)/nextspeaker_protos/v1/descriptors.binpb \
		$(sort $(wildcard protos/nextspeaker_protos/v1/*.proto))

check-protos: ## Fail if the committed stubs differ from the .proto files
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(MAKE) -s protos PROTO_OUT="$$fresh" && \
		diff -r -x '*.proto' -x '__*' protos/nextspeaker_protos/v1 "$$fresh/nextspeaker_protos/v1"

check-breaking: ## Fail if the protos would break a client of the last release; needs Node.js
	$(BUF) breaking protos --against protos/released.binpb

released-protos: ## Record today's protos as the ones to stay compatible with
	$(BUF) build protos --exclude-source-info -o protos/released.binpb

pins: $(VENV)/.dev ## Pin the newest versions in constraints.txt
	$(BIN)/pip install $(PIP_FLAGS) uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate pyproject.toml -o constraints.txt

vendor: ## Fetch the console's libraries again, at the versions in this file; needs Node.js
	@set -e; packed=$$(mktemp -d); trap 'rm -rf "$$packed"' EXIT; \
	rm -rf $(VENDOR); mkdir -p $(VENDOR)/licences; \
	for package in $(VENDORED); do \
		folder="$$packed/$${package%@*}"; mkdir "$$folder"; \
		tar -xzf "$$packed/$$(cd "$$packed" && npm pack --silent $$package)" -C "$$folder" --strip-components 1; \
		cat "$$folder"/LICENSE* > $(VENDOR)/licences/$$package.txt; \
	done; \
	cp "$$packed/preact/dist/preact.mjs" $(VENDOR)/preact.js; \
	cp "$$packed/preact/hooks/dist/hooks.mjs" $(VENDOR)/preact-hooks.js; \
	cp "$$packed/htm/dist/htm.mjs" $(VENDOR)/htm.js; \
	cp "$$packed/markdown-it/dist/browser/markdown-it.esm.min.mjs" $(VENDOR)/markdown-it.js

clean: ## Remove the environments and caches
	rm -rf $(VENV) $(PROTO_VENV) dist .bench .*_cache .hypothesis

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nextspeaker needs Python 3.11+: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install $(PIP_FLAGS) -c constraints.txt -e '.[console]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install $(PIP_FLAGS) -c constraints.txt -e '.[all,dev]'
	@touch $@ $(VENV)/.runtime

$(PROTO_VENV)/.installed: protos/requirements.txt
	$(PYTHON) -m venv $(PROTO_VENV)
	$(PROTO_VENV)/bin/pip install $(PIP_FLAGS) -r $<
	@touch $@
