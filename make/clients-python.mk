.PHONY: test-deps-client-python test-client-python lint-client-python bench-worker

PYTHON_CLIENT := clients/python

test: test-client-python
lint: lint-client-python

test-deps-client-python: $(PYTHON_CLIENT)/.venv/requirements.txt

$(PYTHON_CLIENT)/.venv/requirements.txt: $(PYTHON_CLIENT)/tests/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	cp $< $@

# The Python client and its workers, against the binary.
test-client-python: test-deps-client-python
	cargo build --locked
	cd $(PYTHON_CLIENT) && FLATRUN=$(abspath $(FLATRUN)) .venv/bin/python -B -m pytest --quiet

lint-client-python: test-deps-client-python
	cd $(PYTHON_CLIENT) && .venv/bin/ruff check --quiet --no-cache
	cd $(PYTHON_CLIENT) && .venv/bin/ruff format --quiet --no-cache --diff
	cd $(PYTHON_CLIENT) && .venv/bin/mypy --cache-dir .venv/mypy-cache

bench-worker:
	cargo build --locked --release
	scripts/bench-worker $(or $(CARGO_TARGET_DIR),target)/release/flatrun
