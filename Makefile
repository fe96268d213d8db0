VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test up lint bench pins

demo: .venv/.base
	$(BIN)/modstream demo

# Many tests only wait, so three processes suit even two cores. Each has its own Kafka and Redis.
test: .venv/.full
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

up: .venv/.full
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m deploy.local \
		sh -c 'modstream topics create && exec honcho --env /dev/null start'

lint: .venv/.full
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.full
	$(BIN)/python -m benchmarks.speed "$(or $(DATA),$(error give the data folder: make bench DATA=FOLDER))" $(ARGS)

pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version $(VERSION) \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/pip: .python-version
	@$(PYTHON) -V 2>&1 | grep -qF 'Python $(VERSION).' || \
		{ echo 'modstream needs Python $(VERSION): install it, or give its path as make PYTHON=PATH' >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

# Each of these files records an install, which is repeated when the dependencies change.
.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/.full: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,torch]'
	@touch .venv/.base $@
