# Each target does its own set-up: system packages, .venv and the build.

LLVM ?= /usr/lib/llvm-22
BIN := .venv/bin
BUILD := build/cmake
SANITIZED := build/sanitized
NEWEST_TRITON := 3.9.0
NEWEST := build/triton-$(NEWEST_TRITON)
OPENCL_RUNTIME := intel-opencl-rt==2026.2.1 intel-cmplr-lib-rt==2026.2.1 intel-cmplr-lic-rt==2026.2.1 tbb==2023.2.0 tcmlib==1.6.0
FUZZ_SECONDS ?= 3600
UNITY ?= ON
PIP := $(BIN)/python -m pip --disable-pip-version-check
PYTEST = $(BIN)/pytest -q -n auto --dist worksteal $(PYTEST_FLAGS)
PYTEST_NEWEST = PYTHONPATH="$(CURDIR)/$(NEWEST)" $(PYTEST) --second-triton
CXX_FILES := $(shell find lib python/native test/unit test/libfuzzer -name '*.cpp' -o -name '*.h')
C_FILES := $(wildcard examples/*.c test/fuzz/*.c)
BUILD_INPUTS := $(CXX_FILES) $(shell find lib cmake test/unit -name '*.td' -o -name '*.cmake' -o -name CMakeLists.txt) \
                CMakeLists.txt pyproject.toml

.PHONY: test test-all test-rest test-rest-python test-rest-newest test-rest-libraries test-libraries
.PHONY: demo sanitize fuzz lint format wheel install packages clean
.NOTPARALLEL:

demo: install
	@$(BIN)/python -m examples.demo

test: install $(NEWEST) build/opencl
	@echo "==> C++ unit tests"
	@$(BUILD)/test/unit/anytile-unit-tests --gtest_brief=1
	@echo "==> lit tests"
	@PATH="$(CURDIR)/$(BIN):$(LLVM)/bin:$$PATH" $(BIN)/lit -sv test/lit
	@echo "==> Python tests"
	@$(PYTEST) --part quick
	@echo "==> Python tests with Triton $(NEWEST_TRITON)"
	@$(PYTEST_NEWEST) --part quick

test-all: test test-rest

test-rest: test-rest-python test-rest-newest test-rest-libraries

test-rest-python: install build/opencl
	@echo "==> The other Python tests"
	@$(PYTEST) --part rest

test-rest-newest: install $(NEWEST)
	@echo "==> The other Python tests with Triton $(NEWEST_TRITON)"
	@$(PYTEST_NEWEST) --part rest

test-rest-libraries: install
	@echo "==> Other people's kernels"
	@$(PYTEST) test/libraries --ignore test/libraries/test_models.py

test-libraries: install
	$(PIP) install -r test/libraries/requirements.txt
	$(BIN)/pytest -q test/libraries

build/triton-%: | .venv/.ready
	$(PIP) install --no-deps --upgrade --target $@.new triton==$*
	@mv $@.new $@

build/opencl: | .venv/.ready
	$(PIP) install --no-deps --ignore-installed --prefix $@.new $(OPENCL_RUNTIME)
	@mv $@.new $@

sanitize: packages
	cmake -S . -B $(SANITIZED) -G Ninja -DCMAKE_BUILD_TYPE=Release -DANYTILE_SANITIZE=ON -DANYTILE_TESTS=ON
	cmake --build $(SANITIZED)
	$(SANITIZED)/test/unit/anytile-unit-tests --gtest_brief=1

fuzz: install sanitize
	PYTHONPATH=test $(BIN)/python -m libfuzzer.seeds $(SANITIZED)/corpus
	cd $(SANITIZED) && ASAN_SYMBOLIZER_PATH=$(LLVM)/bin/llvm-symbolizer test/libfuzzer/anytile-fuzzer corpus \
	  -max_len=12000 -len_control=0 -timeout=60 -rss_limit_mb=6000 -max_total_time=$(FUZZ_SECONDS)

# The headers that examples/exported.c includes.
build/exported: examples/kernels.py .venv/.installed
	@mkdir -p $@
	$(BIN)/anytile export $< --kernel matmul --signature '*fp32, *fp32, *fp32, i32, i32, i32' \
	  --constant ROWS=24 --constant COLUMNS=40 --constant DEPTH=16 -o $@/matmul.o
	$(BIN)/anytile export $< --kernel softmax --signature '*fp32, *fp32' --constant WIDTH=80 -o $@/softmax.o
	@touch $@

lint: install build/exported
	@$(LLVM)/bin/clang-format --dry-run --Werror $(CXX_FILES) $(C_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@echo "==> clang-tidy"
	@$(LLVM)/bin/run-clang-tidy -clang-tidy-binary $(LLVM)/bin/clang-tidy -quiet -p $(BUILD) '/Unity/|\.cpp$$'
	@$(LLVM)/bin/clang-tidy --quiet $(C_FILES) -- -isystem build/exported

format: .venv/.ready
	@$(LLVM)/bin/clang-format -i $(CXX_FILES) $(C_FILES)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

wheel:
	scripts/build-wheel.sh

install: .venv/.installed

.venv/.installed: .venv/.ready $(BUILD_INPUTS)
	@echo "==> Building anytile"
	$(PIP) install -v --no-build-isolation --no-deps -e . \
	  -C cmake.define.ANYTILE_TESTS=ON -C cmake.define.ANYTILE_ASSERTIONS=ON -C cmake.define.CMAKE_UNITY_BUILD=$(UNITY)
	@touch $@

.venv/.ready: requirements-dev.txt | packages
	@echo "==> Making .venv"
	test -x $(BIN)/python || python3 -m venv .venv
	$(PIP) install --upgrade 'pip>=23.1'
	$(PIP) install -r requirements-dev.txt
	@touch $@

packages:
	@scripts/install-packages.sh

clean:
	rm -rf build dist .venv/.installed
