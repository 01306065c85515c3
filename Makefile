# `make reproduce` and `make test` do their own set-up: in .venv, or in the environment of
# environment.yml if that is active.
PYTHON ?= python$(shell cat .python-version)
ifeq ($(notdir $(lastword $(CONDA_PREFIX))),lgei)
ENV := $(CONDA_PREFIX)
else
ENV := $(CURDIR)/.venv
# Under conda these would make pip replace conda's builds.
PINS := -c constraints.txt
endif
export PATH := $(ENV)/bin:$(PATH)
# ENV may contain spaces, so commands quote it and targets escape it.
BIN := "$(ENV)/bin"
ENV_TARGET := $(subst $() ,\ ,$(ENV))
STUDY_ENV := $(ENV_TARGET)/.lgei-study
DEV_ENV := $(ENV_TARGET)/.lgei-dev

export LGEI_DATA ?= data/public

# The study's variables are described in docs/study.md.
PARAMETERS = $(if $(CASTS),-p casts=$(CASTS)) $(if $(SEED),-p seed=$(SEED)) \
	$(if $(DATA),-p "data=$(DATA)") $(if $(RESULTS),-p "results=$(RESULTS)") \
	$(if $(SCHEDULER),-p "scheduler=$(SCHEDULER)") $(if $(SET),--set "$(SET)")
GIVEN_VARIABLES = $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
STUDY_VARIABLES = CASTS SEED SET DATA RESULTS SCHEDULER
UNKNOWN_VARIABLES = $(filter-out $(STUDY_VARIABLES) PYTHON LGEI_%,$(GIVEN_VARIABLES))
PARAMETERS += $(if $(UNKNOWN_VARIABLES),\
	$(error $(UNKNOWN_VARIABLES) is unknown; the study takes $(STUDY_VARIABLES)))
# A notebook's kernel has no terminal, so LGEI_PROGRESS names the one for its progress bar.
RUNNER = LGEI_PROGRESS=$$(test -t 2 && tty <&2 || true) $(BIN)/python -m lgei.study.run_notebooks

.PHONY: reproduce table1 all real tracking notebooks data models bench bench-live lab clean
.PHONY: reidentification test lint test-code test-notebooks test-browser

# A manifest labels no activities, so DATA= skips notebook 05.
reproduce: $(STUDY_ENV)
	@$(RUNNER) 01 02 03 04 $(if $(DATA),,05) $(PARAMETERS)

table1: $(STUDY_ENV)
	@$(RUNNER) 04 -p ablations=false $(PARAMETERS)

all: $(STUDY_ENV)
	@$(RUNNER) 01 02 03 04 $(if $(DATA),,05 06 07) $(PARAMETERS)

real: $(STUDY_ENV)
	@$(RUNNER) 08 $(PARAMETERS)
	@$(RUNNER) 04 -p ablations=false -p "motion=$(LGEI_DATA)/motion" $(PARAMETERS)
	@$(RUNNER) 05 -p "motion=$(LGEI_DATA)/motion" $(PARAMETERS)

tracking: $(STUDY_ENV)
	@$(BIN)/python -m lgei.study.tracking_sites

# Regenerates the quick profiles' stored outputs, which nbval compares against.
notebooks: $(STUDY_ENV)
	@$(RUNNER) --refresh 01 02 03 04 05 06 07 08 09

data: $(STUDY_ENV)
	$(BIN)/python -m lgei.study.downloads "$(LGEI_DATA)"

models: $(STUDY_ENV)
	$(BIN)/python -m lgei.training.train_gait
	$(BIN)/python -m lgei.training.train_activity

reidentification: $(STUDY_ENV)
	$(BIN)/python -m lgei.study.reidentification

bench-live: $(DEV_ENV)
	$(BIN)/python -m benchmarks.live $(ONLY)

bench: $(DEV_ENV)
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf .cache

$(ENV_TARGET)/bin/python:
	@command -v $(PYTHON) >/dev/null || { echo "error: $(PYTHON) is not on PATH; install it," \
		"use environment.yml, or name one with PYTHON=" >&2; exit 1; }
	$(PYTHON) -m venv "$(ENV)"

$(STUDY_ENV): pyproject.toml constraints.txt | $(ENV_TARGET)/bin/python
	$(BIN)/python -m pip install --quiet $(PINS) -e '.[study]'
	touch "$@"

$(DEV_ENV): pyproject.toml constraints.txt | $(ENV_TARGET)/bin/python
	$(BIN)/python -m pip install --quiet $(PINS) -e '.[study,cluster,dev]'
	touch "$@" $(STUDY_ENV)

test: lint test-code test-notebooks

lint: $(DEV_ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-code: $(DEV_ENV)
	$(BIN)/pytest -q -n 2 --dist loadfile

test-notebooks: $(DEV_ENV)
	$(BIN)/pytest -q -n 2 --dist loadscope --nbval --nbval-sanitize-with notebooks/nbval.cfg notebooks

test-browser: $(DEV_ENV)
	$(BIN)/pytest -q -m browser

lab: $(STUDY_ENV)
	$(BIN)/jupyter lab --config=notebooks/jupyter_config.py
