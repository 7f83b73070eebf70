PYTHON ?= python3
BIN := .venv/bin

# The file name reaches the shell through the environment, so spaces, quotes and $ stay as typed.
override INPUT := $(value INPUT)
export INPUT

# .venv has its own ROS; a sourced installation must not mix with it.
unexport PYTHONPATH AMENT_PREFIX_PATH LD_LIBRARY_PATH RMW_IMPLEMENTATION

.PHONY: demo test

demo: .venv/installed
	$(BIN)/uie demo $${INPUT:+--input "$$INPUT"}

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

.venv/installed: setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[ros,dev]'
	touch $@
