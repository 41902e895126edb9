# Every target is a Python command that you can also run directly.
# PYTHON=python3 uses an environment that you already have, and installs nothing.
PYTHON = .venv/bin/python
READY = $(if $(filter .venv/bin/python,$(PYTHON)),.venv/ready)

.PHONY: course setup pytorch test lint listing score release source wheel site demo handout gradescope gpu-test record bench

course: $(READY)
	$(PYTHON) -m jupyterlab --config=tools/jupyter_config.py $(JUPYTER_FLAGS)

setup:
	$(if $(READY),python3 tools/environment.py)
	$(PYTHON) -m autograder setup

pytorch:
	python3 tools/environment.py --pytorch

test: $(READY)
	$(PYTHON) -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(READY)
	$(PYTHON) -m ruff check . && $(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

listing: $(READY)
	$(PYTHON) -m tools.listing

score release handout gradescope: $(READY)
	$(PYTHON) -m autograder $@ $(LAB)

source: $(READY)
	$(PYTHON) -m tools.source && $(PYTHON) -m autograder release

wheel: $(READY)
	$(PYTHON) -m build

site: $(READY)
	$(if $(READY),$(PYTHON) -m pip install --quiet -c constraints.txt -e ".[site]")
	$(PYTHON) -m tools.site

demo: $(READY)
	$(PYTHON) -m autograder demo

gpu-test: $(READY)
	$(PYTHON) -m pytest -q tests/gpu -m untimed -n auto --maxprocesses 12 --maxschedchunk 1
	$(PYTHON) -m pytest -q tests/gpu -m "not untimed"

record: $(READY)
	$(PYTHON) -m pytest -q tests/gpu/test_lessons.py --record

bench: $(READY)
	$(PYTHON) -m tools.bench

.venv/ready: pyproject.toml constraints.txt
	python3 tools/environment.py
