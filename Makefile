# Each target does its own set-up: system packages, .venv and the build.

LLVM ?= /usr/lib/llvm-22
BIN := .venv/bin
BUILD := build/cmake
PIP := $(BIN)/python -m pip --disable-pip-version-check
CXX_FILES := $(shell find lib python/native test/unit test/libfuzzer -name '*.cpp' -o -name '*.h')
C_FILES := $(wildcard test/fuzz/*.c)
BUILD_INPUTS := $(CXX_FILES) $(shell find lib cmake test/unit -name '*.td' -o -name '*.cmake' -o -name CMakeLists.txt) \
                CMakeLists.txt pyproject.toml

.PHONY: demo test lint format wheel install packages clean
.NOTPARALLEL:

demo: install
	@$(BIN)/python -m examples.demo

test: install
	@echo "==> C++ unit tests"
	@$(BUILD)/test/unit/anytile-unit-tests --gtest_brief=1
	@echo "==> lit tests"
	@PATH="$(CURDIR)/$(BIN):$(LLVM)/bin:$$PATH" $(BIN)/lit -sv test/lit
	@echo "==> Python tests"
	@$(BIN)/pytest -q -n auto

lint: install
	@$(LLVM)/bin/clang-format --dry-run --Werror $(CXX_FILES) $(C_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@echo "==> clang-tidy"
	@printf '%s\n' $(filter %.cpp,$(CXX_FILES)) | xargs -n 1 -P "$$(nproc)" $(LLVM)/bin/clang-tidy --quiet -p $(BUILD)
	@$(LLVM)/bin/clang-tidy --quiet $(C_FILES) --

format: .venv/.ready
	@$(LLVM)/bin/clang-format -i $(CXX_FILES) $(C_FILES)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet

wheel: .venv/.ready
	$(PIP) wheel -v --no-build-isolation --no-deps -w dist .

install: .venv/.installed

.venv/.installed: .venv/.ready $(BUILD_INPUTS)
	@echo "==> Building anytile"
	$(PIP) install -v --no-build-isolation --no-deps -C cmake.define.ANYTILE_TESTS=ON -e .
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
