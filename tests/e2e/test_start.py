"""The start's shortcuts change nothing: a helper that mounts, a first process that loads its
filter meanwhile, and a brief run's init that is not waited for."""

import contextlib
import errno
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest
from faults import Fault, Injector
from harness import PYTHON, wait_until
from kernel import call_number, cgroups_of, descendants, state_of

CLONE_VFORK = 0x4000
HELPER = "0.2"  # the Supervisor's second child

two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="no core for a helper")
tiers = pytest.mark.parametrize("tier", ["S0", "S1", "S2"])

# The mounts; the mode of each name near the root; and what can be done with it.
TREE = """
import glob, os, sys
def opens(path, flags):
    try:
        os.close(os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY))
    except OSError as error:
        return error.errno
facts = [" ".join(line.split()[3:6]) for line in open("/proc/self/mountinfo")]
for path in glob.glob("/*") + glob.glob("/dev/*") + glob.glob("/etc/*") + sys.argv[1:]:
    mode = os.path.lexists(path) and os.lstat(path).st_mode
    facts.append(f"{path} {mode} {opens(path, os.O_RDONLY)} {opens(path, os.O_WRONLY)}")
print(*sorted(facts), sep="\\n")
"""

# As the first process of a PID namespace, runs a command and then lists the other processes.
NEVER_REAPS = """
import os, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
print(status, [name for name in os.listdir("/proc") if name.isdigit() and name != "1"])
"""


@two_cores
def test_s5_2_the_tree_is_the_same_without_a_helper(box, probe):
    hidden, kept, free = (box.write(name, "x") for name in ("hidden/a", "kept/a", "a"))
    box.run("true").ok()
    options = "--read", box.state.parent, "--rw", ".", "--deny-write", "kept", "--deny", "hidden"
    paths = hidden, kept, free, box.state / "key.json", "/w/hidden/a", "/w/kept/a", "/w/a"

    def tree(*wrapper):
        command = *options, "--mount", ".:/w", PYTHON, "-ISc", TREE, *paths
        return box.run(*command, wrapper=wrapper).ok().out

    alone = tree("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    assert f"/w/a {free.stat().st_mode} None None" in alone
    assert f"/w/hidden/a False {errno.EACCES} {errno.EACCES}" in alone
    assert tree() == alone
    assert [tree(probe("pace"), pace) for pace in ("early", "late")] == [alone, alone]
    assert tree(probe("without"), call_number("clone"), errno.EAGAIN, CLONE_VFORK) == alone
    # Beside a carve-out for reading, the broker needs setns too.
    options = options[:-2]
    assert tree(probe("without"), call_number("setns"), errno.EPERM, 0) == tree()


@two_cores
@pytest.mark.slow
@pytest.mark.parametrize("call", ["open_tree", "move_mount", "landlock_add_rule"])
def test_a_failure_of_the_helper_is_a_refusal_that_names_the_path(box, probe, call):
    injector = Injector(box, probe, "calls")
    fault = Fault(call, None, (HELPER, call_number(call), 1))

    def failed():
        """Set-up may take every branch before the helper has begun."""
        result = injector.run(fault, "run", "echo", "ran")
        return len(injector.notes.read_text().splitlines()) > 1 and result

    result = wait_until(failed, 120).expect(125)
    assert result.out == "" and os.strerror(errno.ENOMEM) in result.err
    assert result.err.startswith(("joulebox: cannot mount /", "joulebox: cannot add a Landlock"))
    assert cgroups_of([injector.pid]) == []


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines if ":\t" in line)


def has_filter(pid):
    return int(status_of(pid)["Seccomp_filters"]) > int(status_of("self")["Seccomp_filters"])


def with_stopped_helper(box, probe, *args, wrapper=()):
    """A run whose first process waits, while the helper that is to change the root is stopped."""
    process = box.popen(*args, wrapper=(*wrapper, probe("pace"), "stopped"))
    supervisor, init, helper = map(int, process.line().split())
    [first] = wait_until(lambda: descendants(init))
    wait_until(lambda: state_of(helper) == "T" and state_of(first) == state_of(init) == "S")
    return process, {"supervisor": supervisor, "init": init, "helper": helper, "first": first}


@two_cores
def test_s5_2_the_first_process_waits_for_the_finished_tree(box, probe):
    """An alias is the last to get its mount and its Landlock rule."""
    box.write("a", "granted\n")
    outside = box.write(box.root / "outside", "x")
    script = f"""cat /w/a a; ls {outside} ../../outside /proc/self/fd 2>/dev/null"""
    options = "--read", ".", "--mount", ".:/w"
    process, pids = with_stopped_helper(box, probe, *options, "sh", "-c", script)
    wait_until(lambda: has_filter(pids["first"]) and state_of(pids["first"]) == "S")
    assert status_of(pids["first"])["Name"] == "init"
    os.kill(pids["helper"], signal.SIGCONT)
    assert process.finish().out.split() == ["granted", "granted", "/proc/self/fd:", *"0123"]


@two_cores
def test_s5_2_landlock_is_applied_only_once_the_helper_has_added_its_rules(box, probe):
    """The call fails here, so a first process that made it sooner would not be left to wait."""
    without = probe("without"), call_number("landlock_restrict_self"), errno.EPERM, 0
    process, pids = with_stopped_helper(box, probe, "echo", "ran", wrapper=without)
    os.kill(pids["helper"], signal.SIGCONT)
    result = process.finish().expect(125)
    assert result.out == "" and "Landlock" in result.err


@two_cores
def test_the_unit_shares_no_root_folder_or_umask_with_init(box):
    process = box.popen("sh", "-c", "umask 0123; echo set; read line || :", stdin=subprocess.PIPE)
    assert process.line() == "set\n"
    *_, init, first = descendants(process.pid)
    assert [status_of(pid)["Umask"] for pid in (init, first)] == ["0022", "0123"]
    process.finish().ok()


@two_cores
@pytest.mark.parametrize("victim", ["helper", "init", "supervisor"])
def test_s5_2_a_kill_before_the_root_is_changed_runs_nothing(box, probe, victim):
    process, pids = with_stopped_helper(box, probe, "echo", "ran")
    os.kill(pids[victim], signal.SIGKILL)
    if victim == "init":
        wait_until(lambda: state_of(pids["init"]) == "Z")
        os.kill(pids["helper"], signal.SIGCONT)
    result = process.finish()
    assert result.out == ""
    if victim != "supervisor":
        assert "of the jail was killed" in result.expect(125).err
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in pids.values()))
    assert cgroups_of([pids["supervisor"]]) == []


@contextlib.contextmanager
def primed(box, *args, **options):
    """A run whose first process has its filter, and whose Supervisor cannot lock the store."""
    box.run("true").ok()
    (box.state / "key.json").unlink()
    (box.state / "runs.jsonl").unlink()
    with open(box.state / "sequence.json", "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = box.popen(*args, **options)

        def filtered():
            with contextlib.suppress(OSError, ValueError):
                *_, first = descendants(process.pid)  # the helper may not be reaped yet
                return has_filter(first) and (int(status_of(first)["PPid"]), first)

        yield process, *wait_until(filtered)


@tiers
@pytest.mark.parametrize("swapped", [False, True])
def test_s3_a_program_swapped_while_the_key_is_loaded_is_refused(user_box, tier, swapped):
    box = user_box
    program, other = (box.write(name, Path("/bin/echo").read_bytes(), 0o755) for name in "ab")
    with primed(box, "--tier", tier, "--read", ".", program, "ran") as (process, *_):
        if swapped:
            other.rename(program)
    result = process.finish().expect(125 if swapped else 0)
    assert result.out == ("" if swapped else "ran\n")
    assert ("changed after it was hashed" in result.err) == swapped


def test_init_gives_up_its_powers_before_the_program_may_run(box):
    dac_override = 1 << 1
    with primed(box, "true") as (process, init, first):
        wait_until(lambda: int(status_of(init)["CapPrm"], 16) == dac_override)
        held = {value for name, value in status_of(first).items() if name.startswith("Cap")}
        assert held == {"0" * 16}
    process.finish().ok()


@tiers
def test_a_supervisor_that_is_killed_before_the_start_runs_nothing(box, tier):
    with primed(box, "--tier", tier, "echo", "ran") as (process, *jail):
        process.kill()
        assert process.finish().out == ""
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in jail))
    assert cgroups_of([process.pid]) == []


@tiers
def test_an_init_that_is_killed_before_the_start_is_named_as_the_cause(box, tier):
    with primed(box, "--tier", tier, "echo", "ran") as (process, *jail):
        os.kill(jail[0], signal.SIGKILL)
        wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in jail))
    result = process.finish().expect(125)
    assert result.out == "" and "of the jail was killed" in result.err
    assert cgroups_of([process.pid]) == []


def never_reaping(box):
    user = ["--map-current-user"] * (box.uid != 0)
    namespace = "unshare", *user, "--pid", "--fork", "--kill-child", "--mount-proc"
    return *namespace, PYTHON, "-ISc", NEVER_REAPS


@pytest.mark.parametrize(
    ("options", "status"), [("", 0), ("--tier S0", 0), ("--tier S1", 0), ("--memory lots", 125)]
)
def test_no_zombie_is_left_where_nobody_reaps(box, options, status):
    result = box.run(*options.split(), "true", wrapper=never_reaping(box))
    assert result.ok().out == f"{status} []\n"


@tiers
def test_s7_4_a_refusal_of_the_key_runs_nothing_and_leaves_nothing(box, tier):
    with primed(box, "--tier", tier, "echo", "ran", wrapper=never_reaping(box)) as (process, *_):
        key = box.write(box.state / "key.json", "{}", 0o600)
        os.chown(key, box.uid, -1)
    result = process.finish().ok()
    assert result.out == "125 []\n" and "key.json" in result.err
