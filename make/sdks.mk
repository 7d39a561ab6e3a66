.PHONY: conformance jco test-go lint-sdks c-bindings go-worlds

test: conformance jco test-go
lint: lint-sdks

# One program in each language, built as a user would. `guests` and `test-tools` get the compilers.
conformance: guests test-tools
	cargo build --locked
	scripts/conformance

# A program that is built with a stock toolchain, and no SDK of ours.
jco:
	scripts/jco

# The parts of the Go SDK that need no host.
test-go: test-tools
	PATH="$(CURDIR)/.toolchain/go/bin:$$PATH" go -C guest-sdk/go test ./...

lint-sdks: conformance
	scripts/c-bindings check
	scripts/go-worlds check
	scripts/lint-sdks

c-bindings:
	scripts/c-bindings build

go-worlds:
	scripts/go-worlds build
