.PHONY: check-install lint-templates

# Installs the last commit from git and from its packages, and uses each. It compiles the host three times.
check-install: test-tools
	scripts/check-install

lint: lint-templates

# With rustfmt's defaults, which are what a new project has.
lint-templates:
	rustfmt --check --edition 2024 --config-path /dev/null guest-sdk/rust/templates/*/src/lib.rs
