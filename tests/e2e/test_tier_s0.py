"""S0, and what it shares with S1: a tree that is held without a PID namespace."""

import errno
import json
import os
import pty
import signal
import socket

import pytest
from harness import PYTHON, read_line, wait_until
from kernel import NAMESPACES, call_number, cgroups_of, descendants, state_of

both = pytest.mark.parametrize("tier", ["S0", "S1"])

# A child in a session of its own, whose parent has gone, and which keeps forking for ten seconds.
SCATTER = """
import os, time
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
    print(os.getpid(), flush=True)
    for _ in range(1000):
        os.waitpid(os.fork() or os._exit(0), 0)
        time.sleep(0.01)
else:
    os.read(0, 1)
"""


def test_s7_9_s0_names_all_that_it_leaves_open_and_has_no_mechanism(storage_box):
    box = storage_box
    box.write(
        "job.py",
        "import os, socket, sys\nopen('out', 'w').write(os.environ['HOME'])\n"
        "socket.create_connection(('127.0.0.1', int(sys.argv[1])))\n",
    )
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = box.run("--tier", "S0", PYTHON, "job.py", server.getsockname()[1]).ok()
    assert (box.work / "out").read_text() == str(box.home)
    attestation, grants = result.attestation, result.unit["grants"]
    assert (attestation["tier"], attestation["profile"]) == ("S0", "sandbox.attestation/1")
    assert "mechanism" not in attestation
    assert all("/**" in grants["storage"][mode] for mode in ("read", "write", "delete"))
    assert (grants["network"]["outbound"], grants["network"]["inbound"]) == (["*:*"], True)
    assert str(box.work / "job.py") in json.dumps(result.unit["entrypoint"]["inputs"])
    for command in (
        ("verify", "last"),
        ("show", "last"),
        ("show", "--json", "last"),
        ("log", "verify"),
    ):
        box.joulebox(*command).ok()
    assert "mechanism" not in box.joulebox("plan", "--json", "--tier", "S0", "true").ok().json


def test_s0_needs_no_landlock(user_box, probe):
    wrapper = probe("without"), call_number("landlock_create_ruleset"), errno.ENOSYS, 0
    user_box.run("--tier", "S0", "true", wrapper=wrapper).ok()
    assert "Landlock" in user_box.run("--tier", "S1", "true", wrapper=wrapper).expect(125).err


@both
def test_no_user_namespace_can_be_made(box, probe, tier):
    """A unit inherits the AppArmor profile that allows joulebox one."""
    clone_files = 0x400
    unshare = probe("call"), call_number("unshare")
    assert box.host(*unshare, NAMESPACES["user"]).ok().out == "ok\n"
    assert box.run("--tier", tier, *unshare, NAMESPACES["user"]).out == "EPERM\n"
    assert box.run("--tier", tier, *unshare, clone_files).ok().out == "ok\n"


def test_s1_2_s0_refuses_grants_that_deny_what_it_cannot(user_box):
    narrow = {"extends": "default", "isolation": "trusted", "process": {"exec": False}}
    user_box.write("grants.json", json.dumps(narrow))
    assert "must name all" in user_box.run("--grants", "grants.json", "true").expect(125).err
    for option in (
        ("--deny", "x"),
        ("--listen", 8080),
        ("--deny-exec", "/bin/sh"),
        ("--mount", ".:/w"),
    ):
        user_box.run("--tier", "S0", *option, "true").expect(125)


@both
def test_s5_5_exec_is_refused(box, tier):
    result = box.sh("echo first; /bin/true", "--tier", tier).expect(126)
    assert result.out == "first\n"
    assert [denial["target"] for denial in result.report["denials"]] == [
        os.path.realpath("/bin/true")
    ]


@pytest.mark.users_in_turn
@both
@pytest.mark.parametrize(
    ("limit", "load", "breach"),
    [
        ("--cpu-time 300ms", "unwaited 10000", "cpu_time_ms"),
        ("--timeout 200ms", "pair 10000", "wall_time_ms"),
        ("--memory 32M", "spread 96 10000", "memory_bytes"),
        ("--memory 32M", "shared 96 10000", "memory_bytes"),
        ("--memory 32M", "leaderless 96 10000", "memory_bytes"),
    ],
)
def test_s5_1_limits_hold_on_the_whole_tree(limits_box, probe, tier, limit, load, breach):
    result = limits_box.run("--tier", tier, *limit.split(), probe("load"), *load.split())
    assert result.expect(124).outcome["breach"] == breach


@pytest.mark.users_in_turn
@both
def test_s5_1_the_hosts_processes_count_towards_no_limit(limits_box, probe, tier):
    limits_box.spawn("sleep", 60)
    options = "--tier", tier, "--memory", "32M", probe("load")
    assert (
        limits_box.run("--max-processes", 8, *options, "processes", 20).ok().out
        == "7 EAGAIN\ndone\n"
    )
    assert limits_box.run(*options, "forked", 12, 200).ok().out == "done\n"


@pytest.mark.users_in_turn
@both
@pytest.mark.parametrize("end", ["exit", "cancel", "kill joulebox", "kill init", "kill both"])
def test_nothing_survives_and_nothing_else_is_touched(limits_box, tier, end):
    box = limits_box
    other = box.spawn("sleep", 60)
    reader, writer = os.pipe()
    run = box.popen("--tier", tier, PYTHON, "-ISc", SCATTER, stdin=reader)
    stray = int(run.line())
    tree = descendants(run.pid)
    assert stray in tree
    if end == "exit":
        os.write(writer, b"x")
    if end == "cancel":
        run.send_signal(signal.SIGTERM)
    if end == "kill both":
        os.kill(tree[0], signal.SIGSTOP)
    if end in ("kill joulebox", "kill both"):
        run.kill()
    if end in ("kill init", "kill both"):
        os.kill(tree[0], signal.SIGKILL)
    run.wait(5)
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in tree), 5)
    assert other.poll() is None
    wait_until(lambda: box.run("true").ok() and not cgroups_of([run.pid]))
    os.close(reader)
    os.close(writer)


@both
def test_a_terminal_is_relayed(box, tier):
    master, peer = pty.openpty()
    script = "test -t 1 && echo tty >/dev/tty && echo out >/dev/stdout"
    box.sh(script, "--tier", tier, stdin=peer, stdout=peer).ok()
    assert [read_line(master).strip() for _ in range(2)] == ["tty", "out"]
    os.close(master)
    os.close(peer)


@both
def test_without_ptrace_nothing_runs(make_box, probe, tier):
    user_box = make_box(LSAN_OPTIONS="detect_leaks=0")  # the leak check needs ptrace too
    wrapper = probe("without"), call_number("ptrace"), errno.EPERM, 0
    refused = user_box.sh(": >ran", "--tier", tier, "--rw", ".", wrapper=wrapper).expect(125)
    assert "allow ptrace" in refused.err
    assert not (user_box.work / "ran").exists()
