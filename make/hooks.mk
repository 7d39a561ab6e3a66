.PHONY: test-deps-hooks lint-hooks

test: test-deps-hooks
lint: lint-hooks

# The vendors' own libraries, with which the host's tests sign webhooks.
test-deps-hooks:
	cd tests/hooks && npm ci --ignore-scripts --no-audit --no-fund --loglevel error

lint-hooks: test-deps-hooks test-deps-acp
	tests/acp/node_modules/.bin/eslint --config tests/acp/eslint.config.js tests/hooks/*.js
