# The long runs of docs/testing.md. `make test` does a little of each.
.PHONY: simulate break-laws crash fuzz fixtures strace

test crash: strace

strace:
	scripts/debian-tool strace strace

SEEDS ?= 0..20000
ROUNDS ?= 500
CASES ?= 0..20000

# The kernel alone, optimised but with its overflow checks, in a folder where it rebuilds nothing else.
KERNEL_TEST := CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=true CARGO_PROFILE_RELEASE_LTO=thin \
	cargo test --locked --release --target-dir target/simulate -p flatrun-kernel --test kernel --

simulate:
	FLATRUN_SEEDS=$(SEEDS) $(KERNEL_TEST) --nocapture the_laws_hold

break-laws:
	scripts/break-laws

crash: guests
	FLATRUN_KILLS=$(ROUNDS) cargo test --locked --test e2e -- --nocapture --include-ignored proof::

fuzz: guests
	FLATRUN_FUZZ=$(CASES) FLATRUN_SEEDS=$(CASES) $(KERNEL_TEST) fuzz any_outcome
	FLATRUN_FUZZ=$(CASES) cargo test --locked --lib --bins --test e2e fuzz

# FIXTURE names the version, and DATABASE_URL an empty database. The folder of one that is released is never made again.
fixtures: guests
	cargo build --locked
	scripts/make-fixtures $(FLATRUN) tests/fixtures/$(or $(FIXTURE),$(error give a version, as in FIXTURE=0.1))
