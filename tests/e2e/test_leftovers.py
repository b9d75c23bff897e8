"""However a run ends, no process, mount or cgroup stays."""

import os
import random
import signal
from pathlib import Path

import pytest
from harness import wait_until
from kernel import cgroups_of, descendants, state_of

BY_ITSELF = -1
STRAGGLERS = "setsid sleep 25 & (sleep 25 &); echo >/tmp/scratch"


def mounts():
    return Path("/proc/self/mountinfo").read_text()


@pytest.fixture
def reaped(limits_box, probe):
    """reaped(KILL_AFTER_US, STATUS, *ARGS) runs a unit until its last process has gone.

    It gives the Supervisor's pid.
    """

    def run(delay_us, statuses, *args):
        result = limits_box.run(*args, wrapper=[probe("reaper"), delay_us])
        assert result.status in statuses, (delay_us, result)
        return int(result.out)

    return run


@pytest.mark.parametrize(
    ("options", "last", "status"),
    [
        ([], "true", 0),
        ([], "kill -KILL $$", 137),
        ([], "kill -STOP $!", 0),
        (["--timeout", "100ms"], "sleep 25", 124),
        (["--memory", "16M"], "head -c 32M /dev/zero >/tmp/large; sleep 25", 124),
    ],
    ids=["exit", "crash", "stopped-child", "wall-time", "memory"],
)
def test_a_run_that_ends_leaves_nothing(limits_box, reaped, options, last, status):
    before = mounts()
    pid = reaped(BY_ITSELF, [status], "--rw", ".", *options, "sh", "-c", f"{STRAGGLERS}; {last}")
    assert cgroups_of([pid]) == []
    assert mounts() == before
    assert list(limits_box.work.iterdir()) == []


@pytest.mark.users_in_turn
def test_sigkill_at_any_moment_leaves_nothing(limits_box, reaped):
    before = mounts()
    chance = random.Random(1)
    pids = []
    for delay_us in [0, *(int(30_000 ** chance.uniform(0.55, 1)) for _ in range(60))]:
        last = chance.choice(["true", "sleep 25"])
        pids.append(reaped(delay_us, [0, 137], "--rw", ".", "sh", "-c", f"{STRAGGLERS}; {last}"))
    limits_box.run("true").ok()  # removes the groups of a run that was killed before it had an init
    assert cgroups_of(pids) == []
    assert mounts() == before
    assert list(limits_box.work.iterdir()) == []
    limits_box.joulebox("log", "verify").ok()


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
def test_after_sigkill_init_clears_up_by_itself(limits_box, stopped):
    script = f"{STRAGGLERS}; echo ready; sleep 25"
    # A process group that is orphaned cannot be stopped, so this one stays in our session.
    group = {"start_new_session": False, "preexec_fn": os.setpgrp}
    process = limits_box.popen("sh", "-c", script, **group)
    process.line()
    unit = descendants(process.pid)
    assert len(unit) >= 3
    if stopped:
        process.send_signal(signal.SIGTSTP)
        wait_until(lambda: state_of(process.pid) == "T")
    process.kill()
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in unit))
    assert cgroups_of([process.pid]) == []


def test_a_live_run_has_the_groups_that_its_profile_names(limits_box):
    methods = limits_box.joulebox("plan", "--json", "true").ok().json["profile"]["limits"]
    process = limits_box.popen("sh", "-c", "echo ready; sleep 25")
    process.line()
    groups = cgroups_of([process.pid])
    assert bool(groups) == any(method.startswith("cgroup") for method in methods.values())
    limits_box.run("true").ok()
    assert cgroups_of([process.pid]) == groups
    process.terminate()
    process.finish()
    wait_until(lambda: cgroups_of([process.pid]) == [])


def test_killing_init_ends_the_run_as_a_failure(limits_box):
    process = limits_box.popen("sh", "-c", "echo ready; sleep 25")
    process.line()
    os.kill(descendants(process.pid)[0], signal.SIGKILL)
    assert process.finish(timeout=8).expect(137).outcome == {"kind": "Failed", "signal": 9}
    assert cgroups_of([process.pid]) == []
