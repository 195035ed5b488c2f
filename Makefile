PYTHON ?= python3
VENV ?= .venv
# A folder with bsds500/, photos/ and the other sets: see docs/benchmarks.md.
DATA ?=
BIN := $(VENV)/bin
MEANSHIFT := $(BIN)/meanshift
DEMOS := demo-objects demo-infokmeans demo-modes demo-patches demo-slides demo-bag demo-search

.PHONY: demo demos $(DEMOS) test lint bench fit pictures

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

demo: $(VENV)/.installed
	$(MEANSHIFT) segment sample_images --write labels,overlay,mean -o demo-out/segment

demos: demo $(DEMOS)
$(DEMOS): $(VENV)/.installed

demo-objects:
	$(MEANSHIFT) segment sample_images --merge 0.3,0.5,0.7 --write overlay,mean -o demo-out/objects

demo-infokmeans:
	$(MEANSHIFT) infokmeans sample_images/coffee.jpg -k 5 -o demo-out/infokmeans

demo-modes:
	$(MEANSHIFT) modes docs/points.csv --plot --trace 2 -o demo-out/modes

demo-patches:
	$(MEANSHIFT) patches sample_images --words 64 -o demo-out/patches

demo-slides:
	$(MEANSHIFT) patches sample_images/coffee.jpg sample_images/astronaut.jpg \
		--support random --window 200 -o demo-out/slides

demo-bag:
	$(MEANSHIFT) bag sample_images --levels 64,16 --groups 3 --write maps -o demo-out/bag

demo-search: demo-bag
	$(MEANSHIFT) search sample_images/grass.png --in demo-out/bag/bags.npz --top 4 -o demo-out/search

test: $(VENV)/.with-dev
	$(BIN)/python -m pytest --quiet --numprocesses auto --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# EDISON builds only against numpy 1, so it has an environment of its own.
$(VENV)-edison/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'numpy<2' setuptools wheel pillow
	$(@D)/bin/pip install --quiet --no-build-isolation pymeanshift
	touch $@

BENCHMARKS ?= segment shortcuts regions objects scale commands kmeans points words
bench: $(VENV)/.with-bench $(VENV)-edison/.installed
	$(BIN)/python -m compileall -q meanshift_cli
	set -e; for name in $(BENCHMARKS); do \
		EDISON_PYTHON=$(VENV)-edison/bin/python $(BIN)/python benchmarks/$$name.py $(DATA); \
	done

fit: $(VENV)/.with-fit
	PYTHONPATH=benchmarks $(BIN)/python training/fit_merging.py $(DATA)/bsds500

pictures: $(VENV)/.installed
	$(BIN)/python docs/make_pictures.py
