# make            builds build/wgflash and the libraries
# make setup      installs all that running them needs
# make demo       sets up, builds, and ranks a few sentences against a query
# make test       sets up, builds and tests; `make test-all` adds the full cross products, and comparisons with PyTorch
# make lint       checks format and style
# make js         builds the JavaScript package, into js/dist
# make web        builds and serves the page; `make web-build` leaves it as static files in build/web
# make windows    cross-compiles the libraries with MinGW, into build/windows
# make install    installs under PREFIX
#
# CMAKE_FLAGS, PYTEST_FLAGS and VITE_FLAGS are passed on, as in: make test PYTEST_FLAGS="-k attention"

export WGFLASH_DEPS ?= $(CURDIR)/.deps
export PATH := $(WGFLASH_DEPS)/nodejs/bin:$(PATH)
PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

configure = cmake -S . "-DWGFLASH_DEPS=$(WGFLASH_DEPS)" $(CMAKE_FLAGS) >/dev/null
compile = cmake --build $(1) --parallel $(shell getconf _NPROCESSORS_ONLN)
pytest = WGFLASH_BUILD=build WGFLASH_SANITIZED_BUILD=build/sanitized "$(WGFLASH_DEPS)/venv/bin/python" -m pytest \
	--numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: all setup demo test test-all test-builds lint js web web-build windows install clean
.NOTPARALLEL:

# The tests' programs stay out of a new build folder until `make test` asks for them.
all:
	@scripts/setup.sh build
	@$(configure) -B build $(if $(wildcard build/CMakeCache.txt),,-DWGFLASH_TESTS=OFF)
	@$(call compile,build)

setup:
	@scripts/setup.sh run

demo: setup all
	build/wgflash embed sentence-transformers/all-MiniLM-L6-v2 examples/sentences.txt \
		--query "How do I make my neural network run faster?"

test: test-builds
	@$(pytest) -m "not full" $(PYTEST_FLAGS)

test-all: test-builds
	@scripts/setup.sh oracle
	@$(pytest) $(PYTEST_FLAGS)

test-builds: web-build
	@scripts/setup.sh test
	@$(configure) -B build -DWGFLASH_TESTS=ON
	@$(call compile,build)
	@$(configure) -B build/sanitized -DWGFLASH_TESTS=ON -DWGFLASH_SANITIZE=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo
	@$(call compile,build/sanitized)

lint: js
	@scripts/setup.sh lint
	@$(configure) -B build -DWGFLASH_TESTS=ON
	@$(call compile,build) --target python_package
	@scripts/lint.sh

js:
	@scripts/setup.sh test
	@node js/scripts/build.mjs $(CMAKE_FLAGS)

web: js
	@node_modules/.bin/vite web $(VITE_FLAGS)

web-build: js
	@node_modules/.bin/vite build web --logLevel warn

windows:
	@scripts/setup.sh windows
	@$(configure) -B build/windows -DCMAKE_TOOLCHAIN_FILE=cmake/mingw.cmake -DWGFLASH_PROGRAM=OFF
	@$(call compile,build/windows)

install: setup all
	cmake --install build --prefix "$(PREFIX)"

clean:
	rm -rf build
