# Other people's packages, which the tests run inside programs.
.PHONY: test-deps-packages-python

PYTHON_PACKAGES := tests/packages/python

test: test-deps-packages-python

test-deps-packages-python: $(PYTHON_PACKAGES)/.venv/requirements.txt

$(PYTHON_PACKAGES)/.venv/requirements.txt: $(PYTHON_PACKAGES)/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	cp $< $@
