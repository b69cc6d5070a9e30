# A thin front for CMake. Plain `make` only builds; a target that calls $(packages) first installs
# those that are missing, on Debian or Ubuntu.
BUILD ?= build
JOBS ?= $(shell nproc)
PYTHON ?= python3
LUA ?= lua5.4
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
URL ?= git+file://$(CURDIR)

BUILD_PACKAGES = gcc libc6-dev cmake pkg-config liblua5.4-dev libopenblas-dev libcjson-dev \
                 libxxhash-dev zlib1g-dev libedit-dev libpcre2-dev libutf8proc-dev \
                 libcsv-dev libdeflate-dev libjpeg-dev libstb-dev libsndfile1-dev
MPI_PACKAGES = libopenmpi-dev openmpi-bin
TEST_PACKAGES = lua5.4 lua-busted libcmocka-dev $(MPI_PACKAGES) locales
LINT_PACKAGES = clang-format clang-tidy libomp-dev lua-check libcmocka-dev $(MPI_PACKAGES)
FUZZ_PACKAGES = clang libclang-rt-dev
NEON_PACKAGES = gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
FASHION_MNIST = /usr/share/datasets/fashion-mnist

packages = .ci/install-packages $(BUILD_PACKAGES)
configure = cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
compile = cmake --build $(BUILD) --parallel $(JOBS)
# The sanitizers of GCC 12 and Clang 14 cannot start where addresses are as random as newer kernels
# make them. A container may forbid the remedy.
fixed_addresses = $(shell setarch -R true 2>/dev/null && echo setarch -R)
MAKEFLAGS += --no-print-directory
export MOONLET_BUILD = $(BUILD)

.PHONY: all packages demo rock test test-peers test-sanitize test-neon test-rock test-install
.PHONY: test-threads
.PHONY: soak bench docs lint format clean

all:
	$(configure)
	$(compile)

packages:
	$(packages)

rock:
	mkdir -p $(BUILD)
	sed 's|^source = .*|source = { url = "$(URL)" }|' moonlet-scm-1.rockspec \
	  > $(BUILD)/moonlet-scm-1.rockspec
	cd $(BUILD) && luarocks --lua-version 5.4 pack moonlet-scm-1.rockspec

demo:
	$(packages) dataset-fashion-mnist
	$(configure)
	$(compile) --target moonlet
	$(BUILD)/moonlet models/fashion_mnist.lua $(FASHION_MNIST)

test:
	$(packages) $(TEST_PACKAGES)
	$(configure) -DMOONLET_TESTS=ON
	$(compile)
	cd $(BUILD) && ctest --output-on-failure
	$(LUA) tests/spec/run.lua $(ARGS)

soak:
	$(packages) $(TEST_PACKAGES)
	$(configure) -DMOONLET_TESTS=ON
	$(compile)
	cd $(BUILD) && MOONLET_SOAK=1 ctest --verbose --label-regex soak
	MOONLET_SOAK=1 $(LUA) tests/spec/run.lua --tags=soak $(ARGS)
	$(MAKE) fuzz

fuzz:
	$(packages) $(TEST_PACKAGES) $(FUZZ_PACKAGES)
	cmake -S . -B $(BUILD)-fuzz --log-level=WARNING -DCMAKE_C_COMPILER=clang -DMOONLET_ISAS= \
	  -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 -DMOONLET_TESTS=ON -DMOONLET_SANITIZE=ON -DMOONLET_FUZZ=ON
	cmake --build $(BUILD)-fuzz --parallel $(JOBS) --target fuzzers
	$(fixed_addresses) tests/fuzz/run $(BUILD)-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

test-peers: all
	$(PYTHON) -m pytest tests/peers $(ARGS)

# The specs run in the program, which has the sanitizers' library; stock Lua must preload it.
test-sanitize:
	ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=32 \
	MOONLET_PRELOAD=$$($(CC) -print-file-name=libasan.so) \
	$(fixed_addresses) $(MAKE) test BUILD=$(BUILD)-sanitize LUA=$(BUILD)-sanitize/moonlet \
	  CMAKE_FLAGS="$(CMAKE_FLAGS) -DMOONLET_SANITIZE=ON"

# Plain C alone builds fastest.
test-threads:
	$(packages) $(TEST_PACKAGES)
	cmake -S . -B $(BUILD)-threads --log-level=WARNING $(CMAKE_FLAGS) -DMOONLET_ISAS= -DMOONLET_TESTS=ON \
	  -DCMAKE_BUILD_TYPE=None "-DCMAKE_C_FLAGS=-O1 -g1 -fsanitize=thread"
	cmake --build $(BUILD)-threads --parallel $(JOBS) --target kernel_threads lua_threads
	cd $(BUILD)-threads && $(fixed_addresses) ctest --output-on-failure --tests-regex '_threads$$'

test-neon:
	$(packages) $(NEON_PACKAGES)
	.ci/test-neon $(BUILD)-neon $(JOBS)

test-rock:
	$(packages) lua5.4 luarocks git zip unzip ccache
	$(MAKE) rock
	.ci/test-rock $(BUILD)

test-install: all
	$(packages) g++
	.ci/test-install $(BUILD)

bench:
	$(packages) libcmocka-dev $(MPI_PACKAGES)
	$(configure) -DMOONLET_TESTS=ON
	$(compile) --target moonlet bench_steps bench_nntrainer bench_quant
	$(PYTHON) tests/bench/run.py $(ARGS)

docs: all
	$(BUILD)/moonlet docs/reference.lua > $(BUILD)/reference.md
	cp $(BUILD)/reference.md docs/reference.md
	$(BUILD)/moonlet docs/definitions.lua > $(BUILD)/definitions.lua
	cp $(BUILD)/definitions.lua library/moonlet.lua

# StyLua, Ruff and lua-language-server are not in Debian: .ci/run shows how to get them.
lint:
	$(packages) $(LINT_PACKAGES)
	$(configure) -DMOONLET_TESTS=ON
	$(compile) --target moonlet
	.ci/lint $(BUILD) $(JOBS)

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i
	git ls-files -co --exclude-standard '*.lua' ':!library' | xargs .ci/stylua
	ruff check --quiet --select I --fix . && ruff format --quiet .

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-threads $(BUILD)-neon $(BUILD)-fuzz build-rock
