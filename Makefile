# Each area keeps its rules in mk/AREA.mk, and joins the commands below with lines such as:
#
#   tool.wrk := apt:wrk        how to get a tool (see scripts/install-tool); depend on it as tool-wrk
#   tools: tool-wrk
#   lint: lint-AREA
#   SUITES += test-AREA        a suite for `make test`, which may run beside another
#   bench-AREA: tool-wrk       what `cupo-bench AREA` needs; also add AREA to BENCH_AREAS

export PATH := $(CURDIR)/.tools/bin:$(PATH)
TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
CARGO_FLAGS ?= --locked
# `--workspace` gives the libraries the features that they have in the tests' build, so none is compiled twice.
BUILD_FOR_TESTS = cargo build $(CARGO_FLAGS) --workspace --bin cupo

POLICY ?= examples/org-sliding/cupo.toml
LISTEN ?= 127.0.0.1:8080
PANEL ?= 127.0.0.1:8081
DOCS ?= 127.0.0.1:4000
DATA ?= cupo-data

.PHONY: help run demo-program embedded-wasm build tools lint check test test-build test-ready test-suites bench

help:
	@echo 'make run     a real Envoy in front of a demo API, with the panel and the docs'
	@echo 'make check   the linters and tests that need only Rust'
	@echo 'make test    every linter and every test'
	@echo 'make build   target/release/cupo'
	@echo 'make dist    the release files, in dist/'
	@echo 'make tools   Envoy and the other tools, in .tools/bin'
	@echo 'make soak    ten minutes of traffic, reloads and crashes, checked afterwards'
	@echo 'make bench   the benchmarks (make bench-AREA for one, BENCH_FLAGS=--help for options)'

# The build that is quickest to get. It is not one to measure.
run:
	@$(MAKE) --no-print-directory --jobs 2 demo-program tool-envoy
	@exec scripts/run-all "$(TARGET_DIR)/debug/cupo" $(POLICY) $(DATA) $(LISTEN) $(PANEL) $(DOCS) $(RUN_FLAGS)

demo-program: rust-target-wasm32-wasip1
	@CUPO_QUICK_MODULES=1 cargo build $(CARGO_FLAGS) -p cupo

# A head start for crates/cli/build.rs, which runs the same commands. Cargo starts that script last, when their
# link-time optimisation would leave the other cores idle.
embedded-wasm: rust-target-wasm32-wasip1
	@RUSTFLAGS='-C target-feature=+simd128' $(call build-embedded,filter)
	@unset RUSTFLAGS; $(call build-embedded,simulator)

build-embedded = cargo build --quiet $(CARGO_FLAGS) -p cupo-$1 --target wasm32-wasip1 --profile $1 \
	--target-dir "$(TARGET_DIR)/embedded"

build: rust-target-wasm32-wasip1
	cargo build $(CARGO_FLAGS) --release -p cupo

# The tools download while cargo compiles. Then come the linters, and then the suites, two at a time, since most
# spend much of their time waiting. A target's output is printed when it ends. The soak loads both cores, so it
# runs alone.
test:
	@$(MAKE) --no-print-directory --output-sync --jobs 6 test-build embedded-wasm tools
	@$(MAKE) --no-print-directory --output-sync --jobs 2 test-suites
	@$(MAKE) --no-print-directory test-soak

# Cargo reads this before MAKEFLAGS, where it would find a job server that it cannot reach, and warn.
export CARGO_MAKEFLAGS :=

tool-%:
	@scripts/install-tool $* $(tool.$*)

rust-target-%:
	@scripts/install-rust target $*

rust-component-%:
	@scripts/install-rust component $*

include $(sort $(wildcard mk/*.mk))

# test-rust is the longest, so it starts first. No suite that reads a clock runs beside a compiler.
test-suites: test-rust $(SUITES)
ifeq ($(MAKECMDGOALS),test-suites)
test-rust $(SUITES): | test-ready
endif
test-ready: lint tools

# One area at a time even under -j: benchmarks that share the machine measure each other.
bench:
	@for area in $(BENCH_AREAS); do $(MAKE) --no-print-directory bench-$$area || exit; done

.PHONY: $(BENCH_AREAS:%=bench-%)
$(BENCH_AREAS:%=bench-%): bench-%: build
	cargo build $(CARGO_FLAGS) --release -p cupo-bench
	"$(TARGET_DIR)/release/cupo-bench" $* $(BENCH_FLAGS)
