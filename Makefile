# A thin wrapper around CMake. Each target installs the packages that it needs.
JOBS ?= $(shell nproc)
PYTHON ?= /usr/bin/python3
BUILD ?= build
CMAKE_OPTIONS ?=
MAKEFLAGS += --no-print-directory

# $(call compile,FOLDER,OPTIONS)
compile = cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_OPTIONS) && cmake --build $(1) -j $(JOBS)
# $(call run_tests,FOLDER,ARGUMENTS)
run_tests = KYMOPROF_BUILD=$(abspath $(1)) $(PYTHON) -m pytest $(2) $(PYTEST_OPTIONS)
# $(call run_halves,FOLDER,ARGUMENTS), which leaves the result in the shell's $status
run_halves = $(call run_tests,$(1),$(2) --half=1) >$(1)/half.log 2>&1 & half=$$!; \
	$(call run_tests,$(1),$(2) --half=2); status=$$?; wait $$half || status=1; cat $(1)/half.log
# $(call pack,COMPRESSION_LEVEL)
pack = cmake --build $(BUILD) -j $(JOBS) --target portable && scripts/dist.sh $(BUILD) $(1)
REPORTERS = $(foreach name,spec ./tests/tally.js,--test-reporter=$(name) --test-reporter-destination=stdout)
FOR_AARCH64 = -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DKYMOPROF_SYSROOT=$(abspath build/tools/aarch64) \
	-DOPENCL_INCLUDE_DIR=$(abspath build/tools/aarch64/opencl) \
	-DKYMOPROF_TARGETS=$(abspath $(BUILD))/lib/kymoprof/targets
FOR_WINDOWS = -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_SYSTEM_PROCESSOR=x86_64 \
	-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc
# Tests are chosen by the markers that pyproject.toml explains.
OWN_TARGETS = real or slow or pytorch or wild
QUICK = not ($(OWN_TARGETS) or fuzzer)
SANITIZED = not ($(OWN_TARGETS) or measures)
BY_CLANG = -DKYMOPROF_TESTS=ON -DKYMOPROF_WERROR=ON -DCMAKE_C_COMPILER=clang
MEMORY_CHECKS = $(BY_CLANG) -DKYMOPROF_SANITIZE=address,undefined

.PHONY: all aarch64 windows windows-build cross-builds dist demo test test-real test-slow test-pytorch test-viewer test-sanitized bench gpu-kit lint format clean test-build \
	test-all test-wild test-wild-short fuzz fuzz-build test-threads sanitized-build test-sanitized-reading test-sanitized-recording

all:
	@scripts/setup.sh build
	@$(call compile,$(BUILD))

# Adds the remote recorder for aarch64 hosts.
aarch64:
	@scripts/setup.sh build aarch64
	@$(call compile,$(BUILD)/aarch64,$(FOR_AARCH64))

windows-build:
	@scripts/setup.sh build windows
	@$(call compile,$(BUILD)/windows,$(FOR_WINDOWS) $(WINDOWS_OPTIONS))

# The Windows build includes the remote recorders, without their symbolic links.
windows: all windows-build
	@rm -rf $(BUILD)/windows/lib/kymoprof/targets
	@cp -RL $(BUILD)/lib/kymoprof/targets $(BUILD)/windows/lib/kymoprof

# The .deb, the tarball and the zip for Windows, in build/dist.
dist:
	@scripts/setup.sh build aarch64 dist
	@$(MAKE) all aarch64 windows
	@$(call pack,9)

demo:
	@scripts/setup.sh demo
	@$(MAKE) all
	$(BUILD)/bin/kymoprof record -f -o $(BUILD)/demo.kymo -- $(BUILD)/examples/heat
	$(BUILD)/bin/kymoprof stats $(BUILD)/demo.kymo
	$(BUILD)/bin/kymoprof record -f -o $(BUILD)/demo-device.kymo -- $(BUILD)/examples/waves
	$(BUILD)/bin/kymoprof stats $(BUILD)/demo-device.kymo
	$(BUILD)/bin/kymoprof stats -r gpu-trace -n 20 $(BUILD)/demo-device.kymo
	@echo "See them in a browser: $(BUILD)/bin/kymoprof view $(BUILD)/demo-device.kymo"

test-build:
	@scripts/setup.sh build demo test
	@$(call compile,$(BUILD),-DKYMOPROF_TESTS=ON)

test: test-build
ifdef PYTEST_OPTIONS
	$(call run_tests,$(BUILD),-m "$(QUICK)")
else
	$(call run_halves,$(BUILD),-m "$(QUICK) and (reading or unhurried)"); \
	$(call run_tests,$(BUILD),-m "$(QUICK) and not (reading or unhurried)") && exit $$status
endif

cross-builds:
	@$(MAKE) aarch64 windows-build WINDOWS_OPTIONS=-DKYMOPROF_TESTS=ON

# Slower tests, on other people's programs.
test-real:
	@scripts/setup.sh real kit wine dist
	@$(MAKE) test-build cross-builds windows
	@if [ -d build/tools/sources/civetweb ]; then $(call pack,1); fi
	$(call run_tests,$(BUILD),-m real)

# Not part of CI, which has no time for them.
test-slow:
	@scripts/setup.sh real slow
	@$(MAKE) test-build dist
	$(call run_tests,$(BUILD),-m slow)

# Not part of CI, as PyTorch takes 2 GB.
test-pytorch: test-build
	@scripts/setup.sh pytorch
	@$(MAKE) dist
	$(call run_tests,$(BUILD),-m pytorch)

# Runs other people's programs with and without kymoprof. WILD=sshd selects by name, like pytest -k.
test-wild: test-build
	@scripts/setup.sh wild
	$(call run_tests,$(BUILD),tests/wild -m wild -k "$(WILD)")

test-wild-short: test-build
	@scripts/setup.sh wild-short
	$(call run_tests,$(BUILD),tests/wild -m short)

test-viewer: test-build
	@scripts/setup.sh real
	cd web && KYMOPROF_BUILD=$(abspath $(BUILD)) node --test --test-concurrency=2 $(REPORTERS) $(NODE_TEST_OPTIONS) tests/*.test.js

sanitized-build:
	@scripts/setup.sh build demo test lint
	@$(call compile,$(BUILD)/sanitized,$(MEMORY_CHECKS))

test-sanitized: sanitized-build
	$(call run_tests,$(BUILD)/sanitized,-m "$(SANITIZED)")

# CI has time for all tests that read files, and for one case of most tests that record.
test-sanitized-reading: sanitized-build
	$(call run_halves,$(BUILD)/sanitized,-m "$(SANITIZED) and reading"); exit $$status

test-sanitized-recording: sanitized-build
	$(call run_tests,$(BUILD)/sanitized,--one-case -m "$(SANITIZED) and not (reading or lengthy)")

# Not part of CI, which runs only the rings' test under ThreadSanitizer.
test-threads:
	@scripts/setup.sh build demo test lint
	@$(call compile,$(BUILD)/thread,$(BY_CLANG) -DKYMOPROF_SANITIZE=thread)
	$(call run_tests,$(BUILD)/thread,--one-case -m "$(SANITIZED) and threaded")

# All the tests that CI has no time for.
test-all: test-sanitized test-threads test-slow test-pytorch test-wild fuzz

fuzz-build:
	@scripts/setup.sh build demo test lint
	@cmake -S . -B $(BUILD)/fuzz --log-level=WARNING $(MEMORY_CHECKS),fuzzer-no-link
	@cmake --build $(BUILD)/fuzz -j $(JOBS) --target fuzzers

fuzz: test-build fuzz-build
	KYMOPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) tests/fuzz/run.py $(FUZZ)

bench:
	@scripts/setup.sh real bench
	@$(MAKE) test-build
	$(PYTHON) bench/run.py --build $(BUILD) $(BENCH)

gpu-kit: test-build
	@scripts/setup.sh kit
	@scripts/gpu_kit.sh $(BUILD) $(BUILD)/gpu-kit

# The linter needs only the compile commands.
lint:
	@scripts/setup.sh build demo test lint windows
	@cmake -S . -B $(BUILD)/lint --log-level=WARNING -DKYMOPROF_TESTS=ON
	@cmake -S . -B $(BUILD)/lint/windows --log-level=WARNING -DKYMOPROF_TESTS=ON $(FOR_WINDOWS)
	scripts/lint.sh $(BUILD)/lint

format:
	@scripts/setup.sh lint
	scripts/lint.sh --fix

clean:
	rm -rf $(BUILD)
