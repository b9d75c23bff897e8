"""The tests of a cold run once more, with every unit in a warm slot: one case of each test.

TEST_POOL=1 does the same for any other test, and for all of its cases.
"""

import pytest
from cases import expect_a_sample_to_pass

pytestmark = pytest.mark.slow

SHARED = "run", "streams", "signals", "terminal", "disguise", "exec_rules", "net_listen", "explain"


def test_s15_a_slot_holds_all_that_a_cold_jail_does():
    expect_a_sample_to_pass(SHARED, TEST_POOL="1")
