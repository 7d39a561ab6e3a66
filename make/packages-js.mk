.PHONY: test-deps-packages-js

test: test-deps-packages-js

# The npm packages that the tests run both inside a program and under Node.js.
test-deps-packages-js:
	cd tests/packages/js && npm ci --ignore-scripts --no-audit --no-fund --loglevel error
