.PHONY: test-deps-client-js test-client-js lint-client-js client-js-types format-client-js support-chat

CLIENT_JS_TOOLS := $(CURDIR)/clients/js/node_modules/.bin
CLIENT_JS_SOURCES := clients/js examples/support-chat
CLIENT_JS_PRETTIER := $(CLIENT_JS_TOOLS)/prettier --print-width 110 --log-level warn
CLIENT_JS_FORMATTED := package.json $(CLIENT_JS_SOURCES) '!clients/js/types' '!clients/js/README.md'

test: test-client-js
lint: lint-client-js

test-deps-client-js:
	cd clients/js && npm ci --ignore-scripts --no-audit --no-fund --loglevel error

# The client, the worker, AG-UI and examples/support-chat, against the binary. The check before them
# compiles the JavaScript runtime, which no test should have to wait for.
test-client-js: test-deps-client-js chromium
	cargo build --locked
	$(FLATRUN) check clients/js/tests/support/program.ts
	cd clients/js && FLATRUN=$(abspath $(FLATRUN)) npm test

lint-client-js: test-deps-client-js
	$(CLIENT_JS_PRETTIER) --check $(CLIENT_JS_FORMATTED)
	$(CLIENT_JS_TOOLS)/eslint --config clients/js/eslint.config.js --ignore-pattern clients/js/types \
		$(CLIENT_JS_SOURCES)
	set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
		$(CLIENT_JS_TOOLS)/tsc --project clients/js --outDir "$$fresh"; \
		diff -r clients/js/types "$$fresh" || { echo "Run make client-js-types." && exit 1; }
	$(CLIENT_JS_TOOLS)/tsc --project clients/js/tests
	$(CLIENT_JS_TOOLS)/tsc --project clients/js/tests/tsconfig.example.json

client-js-types: test-deps-client-js
	rm -rf clients/js/types
	$(CLIENT_JS_TOOLS)/tsc --project clients/js

format-client-js: test-deps-client-js
	$(CLIENT_JS_PRETTIER) --write $(CLIENT_JS_FORMATTED)

support-chat:
	cargo build --locked
	cd examples/support-chat && FLATRUN=$(abspath $(FLATRUN)) npm start
