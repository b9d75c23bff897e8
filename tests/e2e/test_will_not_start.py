"""Hosts that forbid a step of the set-up, as containers and security policies do."""

import errno
import re

import pytest
from kernel import NAMESPACES, call_number, cgroups_of

MARKER = "--rw", ".", "sh", "-c", ": >ran"
REMEDY = re.compile(r"^joulebox: .*: .*\b(allow|set|use|raise|give) ", re.MULTILINE)

STEPS = [
    "sethostname",
    "mount",
    "fsopen",
    "fsconfig",
    "fsmount",
    "open_tree",
    "move_mount",
    "mount_setattr",
    "pivot_root",
    "umount2",
    "landlock_create_ruleset",
    "landlock_add_rule",
    "landlock_restrict_self",
    "capset",
    "prctl",
    "close_range",
    "execveat",
    "setsid",
    "seccomp",
]


@pytest.fixture
def without(probe):
    """The wrapper under which a call fails."""
    return lambda name, error, bits=0: [probe("without"), call_number(name), error, bits]


def assert_refused(box, wrapper, *options):
    process = box.popen(*options, *MARKER, wrapper=wrapper)
    result = process.finish().expect(125)
    assert REMEDY.search(result.err), result.err
    assert result.err.count("\n") == 1
    assert not (box.work / "ran").exists()
    assert not result.bundle_path.exists()
    log = box.state / "runs.jsonl"
    assert not log.exists() or log.read_bytes() == b""
    assert cgroups_of([process.pid]) == []
    return result.err


def assert_runs(box, wrapper, *options):
    box.run(*options, *MARKER, wrapper=wrapper).ok()
    assert (box.work / "ran").exists()
    box.joulebox("verify", "last").ok()


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS], ids=errno.errorcode.get)
@pytest.mark.parametrize("name", STEPS)
def test_a_failed_step_refuses_the_run(box, without, name, error):
    assert_refused(box, without(name, error))


@pytest.mark.parametrize("tier", ["S1", "S2"])
def test_a_failure_to_apply_landlock_refuses_the_run(limits_box, without, tier):
    """Where init traces the first process, the sweeps of faults cannot reach this step."""
    wrapper = without("landlock_restrict_self", errno.EPERM)
    assert "Landlock" in assert_refused(limits_box, wrapper, "--tier", tier)
    assert_runs(limits_box, without("acct", errno.EPERM), "--tier", tier)


@pytest.mark.parametrize(
    ("name", "namespace"),
    [("clone", "user"), ("clone", "pid"), *(("unshare", kind) for kind in ("net", "cgroup"))],
)
def test_a_forbidden_namespace_refuses_the_run(box, without, name, namespace):
    assert "namespace" in assert_refused(box, without(name, errno.EPERM, NAMESPACES[namespace]))


def test_a_host_out_of_namespaces_names_the_setting(user_box, without):
    wrapper = without("clone", errno.ENOSPC, NAMESPACES["user"])
    assert "user.max_" in assert_refused(user_box, wrapper)


def test_s5_1_without_cgroups_or_ptrace_the_run_is_refused(make_box, uid, without):
    # In a sanitized build, the leak check needs ptrace too.
    box = make_box(uid, JOULEBOX_CGROUP="none", LSAN_OPTIONS="detect_leaks=0")
    assert "allow ptrace" in assert_refused(box, without("ptrace", errno.EPERM))


@pytest.mark.parametrize("value", ["/no/such/group", "/usr"])
def test_a_cgroup_that_is_none_refuses_the_run(make_box, value):
    box = make_box(JOULEBOX_CGROUP=value)
    assert f"JOULEBOX_CGROUP={value}" in box.run(*MARKER).expect(125).err
    assert not (box.work / "ran").exists()


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS], ids=errno.errorcode.get)
def test_a_host_without_clone3_runs_the_unit(limits_box, without, error):
    assert_runs(limits_box, without("clone3", error))


def test_s5_1_cpu_time_is_counted_without_clone3(box, without, probe):
    wrapper = without("clone3", errno.ENOSYS)
    result = box.run("--cpu-time", "100ms", probe("load"), "pair", 3000, wrapper=wrapper)
    assert result.expect(124).outcome["breach"] == "cpu_time_ms"


def test_a_filter_on_a_call_that_is_not_needed_changes_nothing(box, without):
    assert_runs(box, without("acct", errno.EPERM))
