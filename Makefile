PYTHON ?= python3
BIN := .venv/bin
SECONDS_EACH ?= 600
PIP_BUILD = --quiet --no-build-isolation --no-deps -Cbuild-dir=build \
	-Ccmake.define.LAKEFEED_TESTS=ON -Ccmake.define.LAKEFEED_WERROR=$(if $(CI),ON,OFF) \
	-Cbuild.targets=lakefeed -Cbuild.targets=_engine

.PHONY: build demo test lint format wheel wheel-check sanitize fuzz soak bench clean

build: .venv/.build
	$(BIN)/pip install $(PIP_BUILD) --editable .

demo: build
	$(BIN)/lakefeed demo

test: build .venv/.test .venv/.old-tool .venv/.stores
	cmake --build build --target lakefeed_tests fault_injection
	build/tests/lakefeed_tests --gtest_brief=1
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: build .venv/.lint
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py

format: .venv/.lint
	$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --quiet --fix-only .
	$(BIN)/ruff format .

wheel: .venv/.build .venv/.wheel
	rm -rf build/wheel dist
	$(BIN)/pip wheel $(PIP_BUILD) --wheel-dir build/wheel .
	$(BIN)/python scripts/repair_wheel.py build/wheel/*.whl dist
	$(BIN)/python -m build --quiet --sdist --no-isolation --outdir dist

wheel-check: build wheel .venv/.test .venv/.lint .venv/.stores
	$(BIN)/pytest tests/wheel_check.py

sanitize: build/address/build.ninja build/thread/build.ninja
	for kind in address thread; do \
		cmake --build build/$$kind --target lakefeed_tests && \
		TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1" build/$$kind/tests/lakefeed_tests --gtest_brief=1 || exit; \
	done

fuzz: build/address/build.ninja
	cmake --build build/address --target fuzzers
	scripts/fuzz.sh build/address $(SECONDS_EACH) $(TARGETS)

build/%/build.ninja: | .venv/.build
	scripts/system_packages.sh clang
	cmake -S . -B build/$* -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 -DLAKEFEED_SANITIZE=$* \
		-DLAKEFEED_TESTS=ON -DLAKEFEED_PYARROW=ON -DPython_EXECUTABLE=$(abspath $(BIN)/python)

soak: build .venv/.test
	scripts/system_packages.sh bench
	cmake --build build --target fault_injection
	$(BIN)/python bench/soak.py

bench: build .venv/.test .venv/.bench .venv/.stores
	$(BIN)/python bench/loads.py --chart docs/load-speed.svg
	$(BIN)/python bench/mariadb.py
	$(BIN)/python bench/sqlserver.py
	$(BIN)/python bench/log_mode.py
	$(BIN)/python bench/sync.py
	$(BIN)/python bench/delta_engine.py
	$(BIN)/python bench/dbt_models.py
	$(BIN)/python bench/change_feed.py
	$(BIN)/python bench/streams.py
	$(BIN)/python bench/on_spark.py

clean:
	rm -rf build dist .venv

CXX_FILES = $(shell find src python tests bench examples -name '*.cc' -o -name '*.h')

.venv/.created: scripts/system_packages.sh
	scripts/system_packages.sh build
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	touch $@

# One stamp for each dependency group of pyproject.toml.
.venv/.build .venv/.test .venv/.lint .venv/.bench .venv/.wheel: .venv/.%: pyproject.toml .venv/.created
	scripts/system_packages.sh $*
	$(BIN)/pip install --quiet --group $*
	touch $@

# dbt's install takes pathspec back to a version that mypy refuses. dbt also works with the later one.
.venv/.lint: $(wildcard .venv/.test)

.venv/.stores: scripts/store_servers.sh .venv/.created
	scripts/store_servers.sh $(BIN)
	touch $@

.venv/.old-tool: pyproject.toml .venv/.created
	$(PYTHON) -m venv --without-pip .venv/share/odbc2deltalake
	$(BIN)/pip --python .venv/share/odbc2deltalake install --quiet --no-compile --group old-tool
	touch $@
