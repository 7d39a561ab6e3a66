.PHONY: test-deps-inspector chromium lint-inspector format-inspector inspector-picture

INSPECTOR_TOOLS := tests/inspector/node_modules/.bin
INSPECTOR_SOURCES := host/inspector tests/inspector
PRETTIER := $(INSPECTOR_TOOLS)/prettier --print-width 110 --log-level warn

test: test-deps-inspector chromium
lint: lint-inspector

test-deps-inspector:
	cd tests/inspector && npm ci

# The browser that the inspector is tested in: $CHROMIUM, or the one on PATH, or else Debian's.
chromium:
	scripts/debian-tool "$${CHROMIUM:-chromium}" chromium

lint-inspector: test-deps-inspector
	$(PRETTIER) --check $(INSPECTOR_SOURCES)
	$(INSPECTOR_TOOLS)/eslint --config tests/inspector/eslint.config.js $(INSPECTOR_SOURCES)
	$(INSPECTOR_TOOLS)/tsc --project tests/inspector/tsconfig.page.json
	$(INSPECTOR_TOOLS)/tsc --project tests/inspector

format-inspector: test-deps-inspector
	$(PRETTIER) --write $(INSPECTOR_SOURCES)

inspector-picture: test-deps-inspector chromium
	cargo build --locked
	FLATRUN=$(abspath $(FLATRUN)) node tests/inspector/picture.js docs/inspector.png
	pngquant --force --strip --ext .png docs/inspector.png
