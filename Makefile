GUEST_CARGO := scripts/guest-cargo
WASM := wasm32-unknown-unknown
FLATRUN := $(or $(CARGO_TARGET_DIR),target)/debug/flatrun

.PHONY: test check demo bench bench-steps lint lint-host

# The MCP suite comes last, so that a machine with too old a Node.js for it still runs all the rest.
test: guests test-tools test-deps-acp check-builtins test-guests vendor-sdks
	rm -rf "$(REQUESTS)" && mkdir -p "$(REQUESTS)"
	FLATRUN_REQUESTS="$(REQUESTS)" scripts/nextest
	cargo test --locked --doc
	$(VENDORS)/bin/python -B tests/vendors/check_requests.py "$(REQUESTS)"
	$(MAKE) --assume-old=test-deps-mcp mcp-conformance

# The quick tests and the host's lints. .config/nextest.toml says which tests those are.
check: lint-host
	FLATRUN_SEEDS=0..40 scripts/nextest --profile quick --lib --bins --test kernel

# The git-stats pipeline on this repository's own history, in a fresh store.
demo: export FLATRUN_CONFIG := guests/git-stats/flatrun.toml
demo: guests
	cargo build --locked
	rm -rf guests/git-stats/.flatrun
	scripts/git-log-lines | $(FLATRUN) send history --file - > /dev/null
	$(FLATRUN) send history report

bench: guests test-deps-packages-js test-deps-packages-python
	cargo bench --locked --features bench --bench costs

# The workloads by which docs/performance.md compares flatrun with other engines.
bench-steps: guests
	cargo build --locked --release
	scripts/bench-steps $(or $(CARGO_TARGET_DIR),target)/release/flatrun

lint: lint-host lint-guests lint-acp lint-tools
	cargo clippy --locked -p flatrun --no-default-features -- -D warnings
	scripts/lint-scripts

lint-host:
	cargo fmt --all --check
	scripts/module-cycles
	cargo clippy --locked --all-targets --all-features -- -D warnings

.PHONY: guests test-tools builtins check-builtins test-guests lint-guests

# Core modules, in guests/target/wasm32-unknown-unknown/release. The host wraps them as it loads them.
guests:
	$(GUEST_CARGO) build --locked --release --target $(WASM)

# Stock WASI commands and the reference MCP server, which the host's tests run.
test-tools:
	scripts/test-tools

builtins:
	scripts/builtins build
	scripts/js-runtime build
	scripts/python-glue build

check-builtins:
	scripts/builtins check
	scripts/js-runtime check
	scripts/python-glue check

test-guests:
	$(GUEST_CARGO) test --locked

# Some code is only for wasm, and the tests are only native.
lint-guests:
	$(GUEST_CARGO) fmt --all --check
	$(GUEST_CARGO) clippy --locked --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --target $(WASM) -- -D warnings

.PHONY: test-deps-acp lint-acp lint-tools

# The official ACP client, which drives `flatrun acp` in the end-to-end tests.
test-deps-acp:
	cd tests/acp && npm ci

lint-acp: test-deps-acp
	cd tests/acp && npm run lint

# The C, Go and JavaScript that the tests of plugins and MCP run.
lint-tools: export PATH := $(CURDIR)/.toolchain/go/bin:$(PATH)
lint-tools: test-tools test-deps-acp
	$(or $(WASI_CC),clang-16 --target=wasm32-wasi) -fsyntax-only -Wall -Wextra -Werror tests/guests/commands/command.c
	test -z "$$(gofmt -l tests/guests/commands)"
	GOOS=wasip1 GOARCH=wasm go vet tests/guests/commands/command.go
	tests/acp/node_modules/.bin/eslint --config tests/acp/eslint.config.js tests/support/mcp-server.cjs

include $(wildcard make/*.mk)
