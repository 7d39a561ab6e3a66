.PHONY: postgres faults

test bench: postgres

# The server that the tests and the benchmark start: the one on PATH, or else Debian's, which is not on PATH.
postgres:
	scripts/debian-tool "$(firstword $(wildcard /usr/lib/postgresql/*/bin/initdb) initdb)" postgresql
	scripts/debian-tool openssl openssl
	PATH=$$PATH:/usr/sbin scripts/debian-tool pgbouncer pgbouncer

faults: ROUNDS = 20
faults: guests postgres
	FLATRUN_FAULTS=$(ROUNDS) cargo test --locked --test e2e -- --nocapture cluster::faults
