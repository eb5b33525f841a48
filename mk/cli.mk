# The program and its policy reader.

# Makes the certificates for the tests of an https upstream.
tool.openssl := apt:openssl conda:openssl

tools test-rust: tool-openssl

# The test of the manual runs its commands in this.
SHELL_SCRIPTS += crates/cli/tests/cli/manual/prelude.bash

.PHONY: reference
reference: rust-target-wasm32-wasip1
	CUPO_REWRITE_REFERENCE=1 cargo test $(CARGO_FLAGS) --workspace --test cli manual::fields
