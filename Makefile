PYTHON ?= python$(shell cat .python-version)
COLAB_PYTHON ?= python3.13
# The peers of `make bench` install on nothing newer.
PEER_PYTHON ?= python3.11
BIN := .venv/bin

.PHONY: demo test figure versions bench

demo: .venv/has-package
	$(BIN)/jaxrl-fa demo --figure demo.png

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 -q

# The README's first example draws the README's figure.
figure: .venv/has-package
	cd docs && awk '/^```$$/ && inside {exit} inside; /^```python$$/ {inside = 1}' ../README.md | ../$(BIN)/python -

versions:
	tests/versions.sh $(COLAB_PYTHON) $(PYTHON)

bench: .venv/has-bench .venv-statisticalrl/has-package .venv-rlberry/has-package
	$(BIN)/python benchmarks/learners.py --statisticalrl .venv-statisticalrl/bin/python
	$(BIN)/python benchmarks/peers.py --statisticalrl .venv-statisticalrl/bin/python --rlberry .venv-rlberry/bin/python
	$(BIN)/python benchmarks/every_learner.py
	$(BIN)/python benchmarks/solvers.py
	$(BIN)/python benchmarks/limits.py
	$(BIN)/python benchmarks/long_runs.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@

# statisticalrl pins its NumPy, so it gets an environment of its own.
.venv-statisticalrl/has-package:
	$(PEER_PYTHON) -m venv .venv-statisticalrl
	.venv-statisticalrl/bin/pip install -q statisticalrl==2.2507
	touch $@

# rlberry declares far more than its learners import.
.venv-rlberry/has-package:
	$(PEER_PYTHON) -m venv .venv-rlberry
	.venv-rlberry/bin/pip install -q --no-deps rlberry-scool==0.7.3 rlberry==0.7.3
	.venv-rlberry/bin/pip install -q numpy scipy pandas numba gymnasium==0.29.1 dill tqdm pyyaml matplotlib adastop
	touch $@
