# Needs only Python 3.10+ and a C++20 compiler. Everything else goes into .venv and build/.
PYTHON ?= python3
SOURCE ?= .
CLANG ?= clang++
CLANG_BUILD ?= None
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export PIP_DISABLE_PIP_VERSION_CHECK := 1
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

PIP := "$(BIN)/python" -m pip
# One build folder, kept between runs, serves the editable install and the wheel.
BUILD := --no-build-isolation --config-settings=build-dir=build/core
CPP := $(shell find src -name '*.cpp' -o -name '*.h')
# Folders are listed so that adding or removing a file counts as a change.
BUILD_INPUTS := $(CPP) $(shell find src -type d) $(wildcard cmake/*) CMakeLists.txt pyproject.toml
KERNEL_TESTS := tests/test_examples.py tests/vf/test_instruction_sets.py tests/tile

.PHONY: help demo test fuzz sanitize sanitize-threads lint format bench reference wheel-check wheels clean \
  test-arm test-clang test-python check-macos

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

demo: .venv/.built .venv/.with-examples  ## Run the example kernels against NumPy
	@set -e; for example in $$(grep -L 'import torch' examples/*.py); do \
	  echo "== $$example"; "$(BIN)/python" $$example; done

test: .venv/.built .venv/.with-test  ## Run the tests; ARGS goes to pytest
	"$(BIN)/python" -m pytest -q -n $(JOBS) $(ARGS)

fuzz: .venv/.built .venv/.with-test  ## Run the fuzzers from a random seed; ARGS goes to them
	cd tests && "$(BIN)/python" -m fuzz $(ARGS)

sanitize: .venv/.with-test  ## Run the tests under AddressSanitizer and UBSan; ARGS replaces "-m pytest"
	"$(BIN)/python" tools/sanitize.py address $(ARGS)

sanitize-threads: .venv/.with-test  ## Run the tests of threads and atomics under ThreadSanitizer
	"$(BIN)/python" tools/sanitize.py thread $(ARGS)

# clang-tidy gets a configuration with one instruction set, so that it reads each file once.
lint: .venv/.with-test .venv/.with-lint  ## Run ruff, mypy, pyright, clang-format and clang-tidy
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	MYPYPATH=python "$(BIN)/mypy" --config-file= --check-untyped-defs examples
	"$(BIN)/pyright" examples
	@echo clang-format; "$(BIN)/clang-format" --dry-run --Werror $(CPP)
	"$(BIN)/cmake" -S . -B build/lint -G Ninja -DPYPTO_ISAS=baseline -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON \
	  -DPython_EXECUTABLE="$(BIN)/python" >/dev/null
	find src -name '*.cpp' | xargs -n 4 -P $(JOBS) "$(BIN)/clang-tidy" --quiet -p build/lint

format: .venv/.with-lint  ## Format the Python and the C++
	"$(BIN)/ruff" format .
	@"$(BIN)/clang-format" -i $(CPP)

bench: .venv/.built .venv/.with-bench  ## Time kernels beside torch, Numba and OpenCL; ARGS goes to the harness
	"$(BIN)/python" -m benchmarks $(ARGS)

reference: .venv/.built .venv/.with-test  ## Regenerate the type stub and docs/reference
	"$(BIN)/python" -m tools.reference

wheel-check: .venv/.built  ## Build a wheel, and try it outside the checkout without torch
	rm -rf build/wheel
	$(PIP) wheel -q --no-deps $(BUILD) --wheel-dir build/wheel .
	"$(BIN)/python" tools/check_install.py build/wheel/*.whl

wheels: .venv/.tools  ## Build manylinux wheels for x86-64 and aarch64 into dist/; needs micromamba
	$(PIP) install -q auditwheel patchelf wheel
	"$(BIN)/python" tools/wheels.py $(ARGS)

test-arm: .venv/.tools  ## Build for aarch64 and run the tests that need no torch under qemu; SOURCE may name a wheel
	"$(BIN)/python" tools/arm.py $(SOURCE)
	build/arm/venv/bin/python -m pytest -q -n $(JOBS) $(ARGS)

# $(call test-installed,FOLDER,OPTIONS OF PIP,ARGUMENTS OF PYTEST) installs SOURCE into an environment of its own.
define test-installed
	$(PYTHON) -m venv --clear $(1)
	$(1)/bin/python -m pip install -q $(2) '$(SOURCE)[test-base]'
	$(1)/bin/python -m pytest -q -n $(JOBS) $(3)
endef

test-python:  ## Run the tests that need no torch on PYTHON; SOURCE may name a wheel
	$(call test-installed,build/python,,$(ARGS))

# One build serves both, and by default it is not optimised, to keep CI short.
test-clang: export CXX = $(CLANG)
test-clang:  ## Build with CLANG, and test the kernels, those for AVX-512 through emulation
	$(call test-installed,build/clang,--config-settings=cmake.build-type=$(CLANG_BUILD) \
	  --config-settings=cmake.define.PYPTO_EMULATE_AVX512=ON,$(or $(ARGS),$(KERNEL_TESTS)))

check-macos: .venv/.tools  ## Check that the C++ compiles for macOS on Arm; needs clang 16 and its libc++
	$(PIP) install -q ziglang==0.15.2
	"$(BIN)/python" tools/check_macos.py clang++-16

clean:  ## Remove .venv and build/
	rm -rf .venv build

.venv/.tools:
	$(PYTHON) -m venv .venv
	$(PIP) install -q scikit-build-core nanobind cmake ninja tomli
	@touch $@

.venv/.built: .venv/.tools $(BUILD_INPUTS)
	@echo "Building the C++ core; the first time takes a few minutes."
	$(PIP) install -q $(BUILD) --editable .
	@touch $@

.venv/.with-%: pyproject.toml | .venv/.built
	$(PIP) install -q $(BUILD) --editable '.[$*]'
	@touch $@

.NOTPARALLEL:
