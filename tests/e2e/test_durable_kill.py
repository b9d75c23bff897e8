"""Durable runs (§13) under kills, and under commands that come at once."""

import itertools
import os
import shutil
import signal
import subprocess

import pytest
from durables import Run, files_of, refused, started
from harness import wait_until
from holders import stub

FILL = "mkdir d; echo one > d/a; ln -s d/a l"
# A copy of a mounted disk lacks all that is still in the page cache, as after a power failure.
POWER_FAILURES = """
export JOULEBOX_HOME=$PWD/disk/state
mkdir disk; truncate -s 16M image; mkfs.ext4 -q image; mount -o loop image disk || exit 77
durable() { "$0" durable "$@"; }
fail() {
    cp image copy; umount disk; mv copy image; mount -o loop image disk
    durable verify w >&2
}
durable start w; fail
durable exec w sh -c 'mkdir d; echo one > d/a; ln -s d/a l'; fail; durable exec w cat l
durable suspend w; fail; durable resume w; fail; durable exec w cat l
durable suspend w; durable export w disk/archive; durable remove w
durable import w disk/archive; fail; durable resume w; durable exec w cat l
durable exec w sh -c 'echo two >> l'; fail; durable exec w cat l
"$0" log verify >&2
"""


@pytest.fixture(scope="session")
def killer(tools):
    return stub(tools, "die_changing")


def each_step(box, killer, **more):
    """Gives the variables that kill a command at its first change, its second, and so on."""
    sanitizer = box.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    for step in itertools.count(1):
        yield {"LD_PRELOAD": killer, "ASAN_OPTIONS": sanitizer, "DIE_AT": str(step)} | more


def filled(box):
    run = started(box)
    run.sh(FILL).ok()
    return run, files_of(run.workspace())


def waiting(run, then="true"):
    """An exec that has begun, and goes on when it is given a line."""
    script = f"echo up; read line; {then}"
    process = run.spawn("exec", "--quiet", "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.line() == "up\n"
    return process


def leftovers(box):
    folders = box.state / "durable", box.root / "state.workspaces"
    return [path.name for folder in folders for path in folder.glob("*")]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["suspend", "resume"])
def test_s13_a_killed_change_happened_or_did_not(user_box, killer, command):
    run, _ = filled(user_box)
    happened = set()
    for env in each_step(user_box, killer):
        (run.workspace() / "step").write_text(env["DIE_AT"])
        files = files_of(run.workspace())
        if command == "resume":
            run.suspend(env=env | {"DIE_AT": "0"}).ok()
        status = getattr(run, command)(env=env).status
        suspended = run.verify("--json").ok().json["state"] == "suspended"
        happened.add((status, suspended == (command == "suspend")))
        if suspended:
            run.resume(env=env | {"DIE_AT": "0"}).ok()
        assert files_of(run.workspace()) == files
        if status != -signal.SIGKILL:
            break
    assert happened == {(-signal.SIGKILL, False), (-signal.SIGKILL, True), (0, True)}


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"DIE_BOTH": "1"}], ids=["one", "both"])
def test_s13_a_killed_exec_that_ran_is_in_the_record(user_box, killer, more):
    run, _ = filled(user_box)
    seen = set()
    for env in each_step(user_box, killer, **more):
        before = run.kinds()
        result = run.sh(f"touch ran-{env['DIE_AT']}", env=env)
        run.sh("cat l").ok()
        kinds = run.kinds()
        assert kinds[: len(before)] == before
        added = tuple(kinds[len(before) : -1])
        ran = (run.workspace() / f"ran-{env['DIE_AT']}").exists()
        assert len(added) == 1 if ran else len(added) <= 1
        assert result.status or (ran and added == ("Executed",))
        seen.add((bool(result.status), added))
        if not result.status and "struck" not in result.err:
            break
    assert seen >= {(True, ()), (True, ("Interrupted",)), (True, ("Executed",))}
    run.verify().ok()
    user_box.joulebox("log", "verify").ok()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["start", "import_", "remove"])
def test_s13_a_killed_birth_or_end_leaves_a_whole_run_or_none(user_box, killer, command):
    run, files = filled(user_box)
    run.suspend().ok()
    run.export("work.run").ok()
    run.remove().ok()
    for env in each_step(user_box, killer):
        if command == "remove":
            run.start().ok()
        status = getattr(run, command)(*["work.run"] * (command == "import_"), env=env).status
        if run.folder.exists():
            facts = run.verify("--json").ok().json
            assert run.workspace().is_dir() or facts["snapshot"]["files"] == files
        else:
            assert status or command == "remove"
            run.start().ok()
        run.remove().ok()
        assert not leftovers(user_box)
        if status != -signal.SIGKILL:
            break
    assert status == 0 and int(env["DIE_AT"]) > 5


def test_a_killed_export_leaves_no_part_of_an_archive(user_box, killer):
    run, _ = filled(user_box)
    run.suspend().ok()
    env = next(each_step(user_box, killer))
    assert run.export("work.run", env=env).status == -signal.SIGKILL
    assert not list(user_box.work.iterdir())
    run.export("x" * 255).ok()


def test_s13_nothing_is_acknowledged_until_its_files_are_synced(user_box, killer):
    run = started(user_box)
    failing = next(each_step(user_box, killer)) | {"DIE_AT": "0", "DISK_FAILS": "1"}
    refused(run.sh("echo kept > file", env=failing), "not yet in the record", status=123)
    assert run.kinds() == ["Started"]
    assert run.sh("cat file").ok().out == "kept\n"
    refused(run.suspend(env=failing), "stays active")
    assert run.kinds() == ["Started", "Executed", "Executed"] and not run.objects()


@pytest.mark.slow
def test_s13_what_was_acknowledged_outlasts_a_power_failure(make_box):
    if os.geteuid() or not os.path.exists("/dev/loop-control") or not shutil.which("mkfs.ext4"):
        pytest.skip("a disk of the test's own needs root, a loop device and mkfs.ext4")
    box = make_box(0)
    command = "unshare", "--mount", "sh", "-ec", POWER_FAILURES, box.binary
    result = box.spawn(*command, env={"PATH": os.environ["PATH"]}).finish()
    if result.status == 77:
        pytest.skip("this host lets no loop device be mounted")
    assert result.ok().out == "one\none\none\none\ntwo\n"


def test_s13_the_exec_of_a_killed_command_is_sealed_and_recorded(box):
    run = started(box)
    process = waiting(run)
    process.kill()
    process.wait()
    run.suspend().ok()
    outcome = run.facts()["segments"][1]["outcome"]
    assert outcome == {"kind": "Terminated", "breach": "cancelled"}
    run.verify().ok()


def test_a_signal_cancels_an_exec_or_its_wait(user_box):
    run = started(user_box)
    first = waiting(run)
    second = run.spawn("exec", "touch", "second")
    wait_until(lambda: b"waiting for another" in second.stderr.readline())
    second.terminate()
    refused(second.finish(), "cancelled before it started", status=125)
    first.terminate()
    assert first.wait() == 128 + signal.SIGTERM
    assert run.kinds() == ["Started", "Executed"] and not list(run.workspace().iterdir())


def test_a_running_exec_can_be_looked_at_but_not_removed(user_box):
    run = started(user_box)
    process = waiting(run, "echo late > file")
    assert run.facts()["state"] == "running"
    run.verify().ok()
    refused(run.remove(), "an exec is running")
    refused(run.suspend(), "an exec is running")
    started(user_box, name="other").sh("true").ok()
    process.finish(b"\n").ok()
    assert run.sh("cat file").ok().out == "late\n"


def test_s13_commands_at_once_make_one_chain(user_box):
    run = Run(user_box)
    starts = [run.spawn("start") for _ in range(3)]
    assert sorted(each.finish().status for each in starts) == [0, 1, 1]
    assert len(leftovers(user_box)) == 2
    add = "exec", "sh", "-c", "n=$(cat n); echo $((n + 1)) > n"
    crowd = [(words[0], run.spawn(*words)) for words in [add, add, ["suspend"], ["resume"]] * 3]
    done = [command for command, each in crowd if each.finish().status == 0]
    kinds = run.kinds()
    for command, kind in ("exec", "Executed"), ("suspend", "Suspended"), ("resume", "Resumed"):
        assert done.count(command) == kinds.count(kind)
    run.resume()
    assert int(run.sh("cat n || echo 0").ok().out) == done.count("exec")
    run.verify().ok()
