GUEST_CARGO := scripts/guest-cargo
WASM := wasm32-unknown-unknown

.PHONY: guests test-guests lint-guests

# Core modules, in guests/target/wasm32-unknown-unknown/release. The host wraps them as it loads them.
guests:
	$(GUEST_CARGO) build --locked --release --target $(WASM)

test-guests:
	$(GUEST_CARGO) test --locked

# Some code is only for wasm, and the tests are only native.
lint-guests:
	$(GUEST_CARGO) fmt --all --check
	$(GUEST_CARGO) clippy --locked --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --target $(WASM) -- -D warnings
