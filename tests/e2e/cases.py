"""Chooses among the cases of each test."""

import os
import subprocess
import sys
import zlib

import pytest
from harness import REPOSITORY


def by_test(items):
    tests = {}
    for item in items:
        tests.setdefault(item.nodeid.partition("[")[0], []).append(item)
    return tests.values()


def sample(items, most):
    """`most` cases of each test, the same every time, and 8 times as many of a seeded one."""
    kept = set()
    for group in by_test(sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode()))):
        seeded = "seed" in group[0].fixturenames
        kept.update(group[: most * (8 if seeded else 1) or None])
    return [item for item in items if item in kept]


def expect_a_sample_to_pass(files, *options, **variables):
    """Runs one case of each quick test in these files, in a pytest with these variables."""
    done = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"),
            *("-m", "not slow", *options),
            *(f"tests/e2e/test_{name}.py" for name in files),
        ],
        cwd=REPOSITORY,
        env=os.environ | {"TEST_CASES": "1", "TEST_SLOWNESS": "3"} | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout[-20000:])
    assert done.returncode == 0


def mark_repeats_slow(items):
    """Leaves each case of a `users_in_turn` test quick for one user, and slow for the other.

    Root gets the host's cgroups, since only root is sure to have any. Otherwise the users
    alternate from case to case, and swap between the two places of `storage_box`.
    """
    for group in by_test(item for item in items if item.get_closest_marker("users_in_turn")):
        numbers = {}
        for item in group:
            params = dict(item.callspec.params)
            user, place = params.pop("uid"), params.pop("storage_box", None)
            if "limits_box" in params:
                roots_turn = params["limits_box"] == "host-cgroups"
            else:
                number = numbers.setdefault(repr(params), len(numbers))
                roots_turn = (number + (place == "/var/tmp")) % 2 == 1
            if roots_turn != (user == "root"):
                item.add_marker(pytest.mark.slow)
