GUEST_CARGO := scripts/guest-cargo
WASM := wasm32-unknown-unknown

.PHONY: guests builtins check-builtins test-guests lint-guests

# Core modules, in guests/target/wasm32-unknown-unknown/release. The host wraps them as it loads them.
guests:
	$(GUEST_CARGO) build --locked --release --target $(WASM)

builtins:
	scripts/builtins build

check-builtins:
	scripts/builtins check

test-guests:
	$(GUEST_CARGO) test --locked

# Some code is only for wasm, and the tests are only native.
lint-guests:
	$(GUEST_CARGO) fmt --all --check
	$(GUEST_CARGO) clippy --locked --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --target $(WASM) -- -D warnings
