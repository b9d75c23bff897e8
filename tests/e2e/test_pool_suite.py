"""The tests of a cold run once more, with every unit in a warm slot: one case of each test.

TEST_POOL=1 does the same for any other test, and for all of its cases.
"""

import os
import subprocess
import sys

import pytest
from harness import REPOSITORY

pytestmark = pytest.mark.slow

SHARED = "run", "streams", "signals", "terminal", "disguise", "exec_rules", "net_listen", "explain"


def test_s15_a_slot_holds_all_that_a_cold_jail_does():
    done = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"),
            *("-m", "not slow"),
            *(f"tests/e2e/test_{name}.py" for name in SHARED),
        ],
        cwd=REPOSITORY,
        env=os.environ | {"TEST_POOL": "1", "TEST_CASES": "1", "TEST_SLOWNESS": "3"},
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout[-20000:])
    assert done.returncode == 0
