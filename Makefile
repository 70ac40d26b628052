# Each target installs what it needs, given Go 1.27, JDK 25, Maven 3.10 and the Python in .python-version.
#
#   make test           the tests that need only Go, plainly and under the race detector
#   make lint           linters and type checks
#   make cross          builds without cgo for each supported platform
#   make test-hadoop    the tests against real Hadoop; RUN=regexp picks some
#   make test-tensorflow  the TensorFlow example on real Hadoop; it takes RUN too
#   make test-browser   the status page in headless Chromium, which must be on PATH
#   make bench          Spindle beside Hadoop's Java client; ROWS=regexp picks some
#   make bench-more     the further comparisons in docs/performance.md
#   make cluster-up     real Hadoop on loopback; CLUSTER='-hdfs -kerberos' adds to it
#   make cluster-down   ends it
#
# HADOOP_VERSION= picks the release.

export HADOOP_VERSION

RUN ?= .
TIMEOUT ?= 60m
PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 windows/amd64

GOLANGCI_VERSION := v2.15.0
GOLANGCI_LINT ?= build/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
PYTHON_LINTERS := ruff==0.17.9 mypy==2.5.0
LINT_VENV := build/lint-venv
TENSORFLOW_VENV := build/tensorflow-venv
PYTHON ?= python$(shell cat .python-version)
PYTHON_FILES = $(shell find . -name '*.py' -not -path './build/*' -not -path './.*')

.PHONY: test lint lint-go lint-python cross test-hadoop test-tensorflow test-browser bench bench-more cluster-up cluster-down

test:
	go test ./...
	AMRM_SEEDS=20 go test -race ./...

lint: lint-go $(if $(PYTHON_FILES),lint-python)

lint-go: $(GOLANGCI_LINT)
	go vet -tags hadoop,tensorflow,browser ./...
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

build/golangci-lint-%/golangci-lint:
	GOBIN='$(abspath $(@D))' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

# TensorFlow is not installed for linting, so what comes from it has no types.
lint-python: $(LINT_VENV)/installed
	$(LINT_VENV)/bin/ruff check --cache-dir build/ruff-cache $(PYTHON_FILES)
	$(LINT_VENV)/bin/ruff format --check --cache-dir build/ruff-cache $(PYTHON_FILES)
	$(LINT_VENV)/bin/mypy --strict --ignore-missing-imports --allow-untyped-decorators --allow-subclassing-any \
		--cache-dir build/mypy-cache $(PYTHON_FILES)

$(LINT_VENV)/installed: Makefile
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check $(PYTHON_LINTERS)
	touch $@

cross:
	for p in $(PLATFORMS); do CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go build ./... || exit; done

# One package at a time, so that one cluster runs at a time.
test-hadoop:
	go test -tags hadoop -p 1 -count 1 -v -timeout $(TIMEOUT) -run '$(value RUN)' $(TESTFLAGS) ./interop/...

test-tensorflow: $(TENSORFLOW_VENV)/installed
	TENSORFLOW_PYTHON='$(abspath $(TENSORFLOW_VENV))/bin/python' go test -tags hadoop,tensorflow -count 1 -v \
		-timeout $(TIMEOUT) -run '$(value RUN)' $(TESTFLAGS) ./interop/tensorflow

# Importing TensorFlow once compiles the modules that are used, in place of all.
$(TENSORFLOW_VENV)/installed: examples/tensorflow/requirements.txt .python-version
	@$(PYTHON) -c '' || { echo 'TensorFlow needs the Python in .python-version: install $(PYTHON), or set PYTHON to its path.' >&2; exit 1; }
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	$(@D)/bin/python -c 'import tensorflow'
	touch $@

bench bench-more:
	@mkdir -p build
	go run -tags hadoop ./interop/bench $(if $(findstring more,$@),-more) -rows '$(value ROWS)' -o build/$@.tsv $(BENCHFLAGS)

test-browser:
	go test -tags browser -count 1 -run Browser ./monitor/statuspage

cluster-up:
	@mkdir -p build
	go run -tags hadoop ./interop/cmd/cluster $(CLUSTER) up build/cluster

cluster-down:
	@mkdir -p build
	go run -tags hadoop ./interop/cmd/cluster down build/cluster
