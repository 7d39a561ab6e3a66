.PHONY: test-deps-packages-js lint-interpreters

test: test-deps-packages-js
lint: lint-interpreters

# The npm packages that the tests run both inside a program and under Node.js.
test-deps-packages-js:
	cd tests/packages/js && npm ci --ignore-scripts --no-audit --no-fund --loglevel error

# The Rust of the JavaScript interpreter and bundler. `make builtins` takes a warning in their C for an error.
lint-interpreters:
	set -e; for crate in js bundler; do \
		manifest="$(CURDIR)/interpreters/$$crate/Cargo.toml"; \
		$(GUEST_CARGO) fmt --all --check --manifest-path "$$manifest"; \
		$(GUEST_CARGO) clippy --locked --target $(WASM) --target-dir target \
			--manifest-path "$$manifest" -- -D warnings; \
	done
