"""The tests of S2 once more, with every unit in a guest at S5: one case of each test.

TEST_TIER=S5 does the same for any other test, and for all of its cases.
"""

import os

import pytest
from cases import expect_a_sample_to_pass
from guest_host import vm_settings

pytestmark = pytest.mark.slow

# For each file, the tests that cannot hold at S5, by words of their names.
SHARED = {
    "run": [],
    "streams": [],
    "signals": [
        "limits_hold_while_a_cancelled_unit",  # its limit is less than a guest's start
        "that_has_stopped_itself",  # it looks for the unit among the host's processes
    ],
    "terminal": ["dies_with_a_killed_supervisor"],  # it is about the lower tiers
    "environment": [],
    "calls": [],
    "limits": [  # each of these has a limit that is less than a guest's start
        "cpu_time",
        "wall_time",
        "energy_budget",
        "estimate_is_plausible",
        "while_nobody_reads",
        "starves_a_task",
    ],
    "exec_rules": [
        "reads_nothing_for_the_unit",  # a guest can execute only what it can read
        "keeps_no_hashes",  # the guest's own are kept
    ],
    "disguise": [],
    "storage_modes": [],
    "storage_mounts": [],
    "storage_patterns": [],
    "net_grants": [],
    "net_listen": [],
    "credential_custody": [
        "nowhere_but_in_the_helper",  # it reads the unit's process
        "evidence_is_the_same",  # it compares with a plan at S2
        "helper_is_found",  # its installation has no monitor
        "stalled_helper",  # it is slow
    ],
}


def test_s2_2_s5_holds_all_that_s2_does(binary):
    vm_settings(binary, os.geteuid())
    left_out = [f"(test_{name}.py and {word})" for name in SHARED for word in SHARED[name]]
    expect_a_sample_to_pass(SHARED, "-k", f"not ({' or '.join(left_out)})", TEST_TIER="S5")
