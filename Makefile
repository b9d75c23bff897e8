# A front for Meson. Each target first installs the packages that it lacks.

PREFIX ?= /usr/local
export PREFIX DESTDIR

# The system's Python, which has the system's packages; the one on PATH may be pyenv's.
PYTHON = /usr/bin/python3
PYTEST = $(PYTHON) -m pytest
FUZZ_SECONDS = 5
# How many cases of each end-to-end test run under the sanitizers; 0 is all.
SANITIZED_CASES = 2

# A sanitizer's own exit status is 1, which a test could take for the refusal that it expects.
SANITIZED = JOULEBOX=build-sanitize/joulebox ASAN_OPTIONS=exitcode=99 \
	UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

.PHONY: all install uninstall deb clean demo test test-slow lint cross bench
.NOTPARALLEL:

all:
	@scripts/setup build
	@scripts/build build programs

install:
	@scripts/setup build
	@scripts/install

uninstall:
	@scripts/install --remove

deb:
	@scripts/setup build deb
	@scripts/build build programs
	@packaging/deb/build build
	@scripts/return-to-owner build

clean:
	rm -rf build build-*/

demo: all
	@scripts/setup demo
	@examples/demo build/joulebox

# Any option makes Meson look again for cmocka, which may be newer than the build folder.
test:
	@scripts/setup build test
	@scripts/build build all --backend=ninja
	meson test -C build --print-errorlogs
	$(PYTEST) -m 'not slow'

test-slow:
	@scripts/setup build test sanitize guest model slurm bench deb shells
	@scripts/build build all
	@CC=clang scripts/build build-sanitize all -Db_sanitize=address,undefined -Db_lundef=false \
		-Dc_args=-fno-sanitize-recover=all
	meson test -C build-sanitize --print-errorlogs
	TEST_CASES=$(SANITIZED_CASES) $(SANITIZED) $(PYTEST) -m 'not slow' tests/e2e
	scripts/mutants
	fuzz/run build-fuzz $(FUZZ_SECONDS)
	$(PYTEST) -m slow

lint:
	@scripts/setup build test lint
	@scripts/lint

# Compiles and links for aarch64. Nothing is run.
cross:
	@scripts/setup build cross
	@scripts/build build-aarch64 all --cross-file .ci/aarch64.ini --werror

# BENCH takes the options of `python3 -m bench --help`, as in `make bench BENCH='--only startup'`.
bench:
	@scripts/setup build guest bench peers
	@scripts/build build all
	@$(PYTHON) -m bench $(BENCH)
