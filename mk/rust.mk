# The Rust workspace: formatting, lints and tests, natively and as wasm.

tool.node := conda:nodejs apt:nodejs

.PHONY: lint-rust test-rust test-core-wasm
tools: tool-node rust-target-wasm32-wasip1
test-ready: test-build
lint: lint-rust
test-ready: test-core-wasm

# With the modules of `make run`, so that a fault in building those shows here.
lint-rust: rust-component-rustfmt rust-component-clippy rust-target-wasm32-wasip1
	cargo fmt --all --check
	CUPO_QUICK_MODULES=1 cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings
	cargo clippy $(CARGO_FLAGS) -p cupo-filter -p cupo-floor --target wasm32-wasip1 -- -D warnings

# The programs and examples too, because the black-box tests run some from other packages.
test-build: rust-target-wasm32-wasip1
	cargo build $(CARGO_FLAGS) --workspace --bins --tests --examples

# An area whose Rust tests start a tool adds it to these prerequisites.
test-rust: test-build
	cargo test $(CARGO_FLAGS) --workspace --no-fail-fast

# The other suites start Envoy, Redis, Node or a browser. `--workspace` shares one build with test-rust.
RUST_ONLY_SUITES := core edge openapi policy protocol replay service shared_data
check: lint-rust
	$(BUILD_FOR_TESTS)
	cargo test $(CARGO_FLAGS) --workspace --no-fail-fast --lib $(RUST_ONLY_SUITES:%=--test %)

# The core ships as 32-bit wasm, where sizes and overflows differ from the host's.
test-core-wasm: tool-node rust-target-wasm32-wasip1
	cargo test $(CARGO_FLAGS) -p cupo-core -p cupo-shared-data --target wasm32-wasip1 --tests
