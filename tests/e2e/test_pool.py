"""A run in a warm slot (§15) is the run that it would be without one, or is refused."""

import os
import re
import resource
import shutil
import signal
import socket
import stat

import evidence
import pytest
from conftest import ORDINARY_UID
from harness import PYTHON, wait_until
from images import Project
from kernel import descendants, state_of
from pools import Pool
from terminal import CTRL_C, Terminal
from wasm import assembled, command, compiled

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
OF_ONE_RUN = {"started_at_us", "finished_at_us", "receipt_id"}


def assert_same_but_for_idle(warm, cold):
    assert warm.attestation["idle_uj"] > 0
    assert (warm.status, warm.stdout) == (cold.status, cold.stdout)
    assert (
        len({re.sub(r"joulebox: .*: waiting up to .*\n", "", run.err) for run in (warm, cold)}) == 1
    )
    differing = warm.attestation.keys() | cold.attestation.keys()
    differing = {key for key in differing if warm.attestation.get(key) != cold.attestation.get(key)}
    assert differing == OF_ONE_RUN | {"idle_uj"}


def fewer_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (99, most))


LOOK = """cat; env; id; umask; ulimit -a; ls /proc/self/fd / /dev/pts; echo oops >&2
    grep -E '^(Cap|NoNew|Seccomp|SigIgn|SigBlk)' /proc/self/status
    cut -d' ' -f5,6 /proc/self/mountinfo | sort
    echo new > made; cat /etc/shadow; ls /sys/class/powercap/x; exit 7"""


def test_s15_a_warm_run_is_attested_as_the_cold_one_plus_its_idle_energy(limits_box):
    box = limits_box
    pool = Pool(box, "--rw", ".")

    options = "--env", "A=b c", "--timeout", "1m"
    keywords = {"input": b"typed\n", "umask": 0o077, "preexec_fn": fewer_files}
    warm = pool.sh(LOOK, *options, **keywords).expect(7)
    assert stat.S_IMODE((box.work / "made").stat().st_mode) == 0o600
    assert_same_but_for_idle(warm, box.sh(LOOK, "--rw", ".", *options, **keywords))
    assert warm.attestation["probes"] == ["energy_interface"]
    evidence.verify(warm.bundle, box.joulebox("key", "show").out.strip())
    assert pool.account["claimed_uj"] == warm.attestation["idle_uj"]
    assert " idle, attestation " in pool.run("true", quiet=False).ok().err


def test_s15_a_slot_is_used_once(user_box):
    pool = Pool(user_box, slots=2)
    script = "ls /tmp; touch /tmp/left; cat /proc/sys/kernel/random/boot_id"
    runs = [pool.popen("sh", "-c", script) for _ in range(6)]
    results = [run.finish().ok() for run in runs]
    assert len({result.out for result in results}) == 6
    assert not any("left" in result.out for result in results)
    account = pool.account
    assert (account["claims"], account["evictions"]) == (6, 0)
    assert account["claimed_uj"] == sum(result.attestation["idle_uj"] for result in results)


def test_limits_and_brokers_hold_in_a_slot(limits_box):
    box = limits_box
    box.write("a.txt", "open\n")
    box.write("b.key", "shut\n")
    pool = Pool(box, "--memory", "64M", "--read", "*.txt")
    assert pool.sh("cat a.txt b.key").expect(1).out == "open\n"
    hungry = pool.run(PYTHON, "-ISc", "b = b'x' * 2**27; import time; time.sleep(20)").expect(124)
    assert hungry.outcome["breach"] == "memory_bytes"
    spinning = pool.sh("while :; do :; done", "--cpu-time", "50ms").expect(124)
    assert spinning.outcome["breach"] == "cpu_time_ms"


def test_s15_a_run_with_other_terms_is_refused_and_told_what_differs(user_box):
    box = user_box
    assert "no pool is served" in box.run("--pool", "true").expect(125).err
    pool = Pool(box, "--memory", "64M", "--read", "/var/empty")
    for options, cwd, words in [
        (["--memory", "32M"], box.work, "memory_bytes is 67108864 in the pool and 33554432 in"),
        (["--net", "example.com:443"], box.work, 'outbound has "example.com:443" only in the run'),
        (["--explain"], box.work, "explain is none in the pool and true in the run"),
        ([], box.home, f'cwd is "{box.work}" in the pool and "{box.home}" in the run'),
    ]:
        assert words in pool.run(*options, "true", cwd=cwd).expect(125).err
    less = box.run("--pool", "--memory", "64M", "true").expect(125)
    assert "/var/empty" in less.err and "only in the pool" in less.err
    for wrapper, words in [
        ("nice", "the priority"),
        ("ionice -c3", "the priority"),
        ("choom -n 999 --", "the OOM score"),
        ("setarch -R", "the personality"),
        ("prlimit --fsize=9999999", "ulimit -f"),
        ("prlimit --rttime=9999999", "ulimit -R"),
    ]:
        assert f"differ in {words}" in pool.run("true", wrapper=wrapper.split()).expect(125).err
    assert pool.run("true", wrapper=["unshare", "-Uc"]).expect(125).err.count("only its owner")
    assert (pool.account["warmed"], pool.account["claims"]) == (1, 0)
    pool.run("true").ok()
    pool.stop().ok()
    assert "no pool is served" in pool.run("true").expect(125).err


def test_what_no_slot_can_serve_is_refused(user_box):
    for words, status, reason in [
        (["pool", "serve", "--tier", "S0"], 1, "has no jail to keep warm"),
        (["run", "--pool", "--tier", "S1", "true"], 125, "has no jail to keep warm"),
        (["pool", "serve", "--slots", "65"], 2, "a number from 1 to 64"),
        (["pool", "serve", "--slots", "0"], 2, "a number from 1 to 64"),
        (["pool", "serve", "--bundle", "b"], 2, "--bundle"),
        (["pool", "serve", "missing"], 1, "missing"),
        (["pool", "drain"], 2, "expected serve or status"),
    ]:
        assert reason in user_box.joulebox(*words).expect(status).err
    Pool(user_box)
    assert "served already" in user_box.joulebox("pool", "serve").expect(1).err


def test_files_are_what_they_are_at_the_claim(box):
    box.write("data/in", "old\n")
    box.write("named", "old\n")
    options = "--read", "data", "--read", "named", "--read", "late"
    pool = Pool(box, *options, slots=2)
    pool.full()
    box.write("data/in", "edited\n")
    assert pool.sh("cat data/in").ok().out == "edited\n"
    assert pool.full()["evictions"] == 0
    box.write("draft", "replaced\n").rename(box.work / "named")
    assert pool.sh("cat named").ok().out == "replaced\n"
    assert pool.full()["evictions"] == 2
    shutil.rmtree(box.work / "data")
    box.write("data/in", "made anew\n")
    assert pool.sh("cat data/in").ok().out == "made anew\n"
    pool.full()
    box.write("late", "came\n")
    assert pool.sh("cat late").ok().out == "came\n"


def test_a_grant_that_is_named_through_another_link_is_refused(user_box):
    folder = user_box.write("../home/far/file", "text").parent
    (user_box.work / "link").symlink_to(folder.resolve())
    pool = Pool(user_box, "--read", folder.resolve())
    refused = user_box.run("--pool", "--read", "link", "cat", "link/file").expect(125)
    assert f"differ in {user_box.work}/link" in refused.err
    assert pool.run("cat", folder.resolve() / "file").ok().out == "text"


def test_a_working_directory_that_was_made_anew_is_the_new_one(box):
    folder = box.write("in/old").parent
    pool = Pool(box, "--read", box.work, cwd=folder)
    folder.rename(box.work / "aside")
    box.write("in/new")
    assert pool.run("ls", cwd=folder).ok().out == "new\n"


def test_a_carve_out_that_was_made_anew_is_still_hidden(box):
    box.write("private/key", "old")
    pool = Pool(box, "--read", ".", "--deny", "private")
    shutil.rmtree(box.work / "private")
    box.write("private/key", "new")
    script = "ls private || stat private/key || cat private/key"
    assert_same_but_for_idle(pool.sh(script), box.sh(script, *pool.options))
    assert pool.account["evictions"] == 1


@as_root
def test_what_the_host_has_mounted_since_is_seen(make_box):
    box = make_box(0)
    (box.work / "disk").mkdir()
    # Some of these fall within a warming.
    script = """"$0" pool serve --slots 2 --rw . 2> ../said &
        until grep -qs . ../said; do sleep .01; done
        for n in $(seq 12); do
            sleep .0$((10 + n)); mount -t tmpfs none disk; echo $n > disk/f
            "$0" run --quiet --pool --rw . cat disk/f
        done
        kill $!; wait"""
    result = box.host("unshare", "-m", "sh", "-c", script, box.binary).ok()
    assert result.out.split() == [str(n) for n in range(1, 13)], result.err


@as_root
@pytest.mark.parametrize(
    ("grant", "flag", "attempt"),
    [("--rw .", "ro", "touch disk/new"), ("--read disk", "noexec", "disk/tool")],
)
def test_what_the_host_has_remounted_since_is_held(make_box, grant, flag, attempt):
    box = make_box(0)
    (box.work / "disk").mkdir()
    script = f"""mount -t tmpfs none disk; cp /bin/true disk/tool
        "$0" pool serve --slots 1 {grant} 2> ../said &
        until grep -qs . ../said; do sleep .01; done
        try() {{ "$0" run --quiet --pool {grant} sh -c '{attempt} && echo did || echo could not'; }}
        try
        until "$0" pool status | grep -q '1 ready'; do sleep .01; done
        mount -o remount,bind,{flag} disk; try
        kill $!; wait"""
    result = box.host("unshare", "-m", "sh", "-c", script, box.binary).ok()
    assert result.out == "did\ncould not\n", result.err


def test_a_key_that_was_made_since_is_hidden(box):
    env = {"JOULEBOX_HOME": str(box.work / "first"), "XDG_STATE_HOME": str(box.work)}
    pool = Pool(box, "--read", ".", env=env)
    box.joulebox("key", "init", env={"JOULEBOX_HOME": str(box.work / "joulebox")}).ok()
    box.write("open/file")
    assert pool.sh("find . -type f", env=env).out == "./open/file\n"
    assert all(any((box.work / name).glob("*key*")) for name in ("first", "joulebox"))


def test_a_slot_that_has_died_is_replaced(user_box):
    pool = Pool(user_box)
    (init,) = wait_until(lambda: len(found := descendants(pool.server.pid)) == 1 and found)
    os.kill(init, signal.SIGKILL)
    wait_until(lambda: pool.account["evictions"] == 1)
    pool.run("true").ok()


def test_the_unit_ends_with_its_client_and_outlives_its_pool(box):
    pool = Pool(box)
    run = pool.popen("sh", "-c", "echo up; read line; echo $line", stdin=-1)
    assert run.line() == "up\n"
    pool.server.terminate()
    pool.server.finish().ok()
    assert run.finish(b"on\n").ok().out == "on\n"
    pool = Pool(box)
    (init,) = wait_until(lambda: len(found := descendants(pool.server.pid)) == 1 and found)
    run = pool.popen("sh", "-c", "echo up; sleep 99")
    assert run.line() == "up\n"
    unit = descendants(init)
    run.kill()
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in [init, *unit]))


def test_a_slot_whose_init_is_killed_ends_as_a_failure(user_box):
    pool = Pool(user_box)
    (init,) = wait_until(lambda: len(found := descendants(pool.server.pid)) == 1 and found)
    run = pool.popen("sh", "-c", "echo up; sleep 99")
    assert run.line() == "up\n"
    os.kill(init, signal.SIGKILL)
    assert run.finish().expect(137).outcome == {"kind": "Failed", "signal": 9}


def converse(pool, patience=10):
    terminal = Terminal(pool.box.uid)
    # It ends on a builtin, since a shell can lose a Ctrl-C that comes while it starts a program.
    script = 'tty; stty size; read line; echo "got $line"; read line'
    run = pool.popen("sh", "-c", script, **terminal.session)
    terminal.expect(r"/dev/pts/0\s+24 80", patience)
    terminal.type("keys\n")
    terminal.expect("got keys", patience)
    terminal.type(CTRL_C)
    assert run.finish().outcome == {"kind": "Terminated", "breach": "cancelled"}
    terminal.close()


def test_a_slot_gets_the_callers_terminal_and_signals(box):
    pool = Pool(box)
    converse(pool)
    run = pool.popen("sh", "-c", "trap 'echo told; exit 3' TERM; echo up; sleep 99 & wait")
    assert run.line() == "up\n"
    run.terminate()
    assert run.finish().expect(3).out == "told\n"


DIAL = """import socket, sys
s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
s.connect("socket")
print(len(s.recv(99999)), flush=True)"""


def test_only_the_owner_reaches_the_socket(user_box):
    box = user_box
    pool = Pool(box, umask=0)
    assert stat.S_IMODE((pool.folder / "socket").stat().st_mode) == 0o600
    assert stat.S_IMODE(pool.folder.stat().st_mode) == 0o700
    dial = f"import os; os.chdir('{pool.folder}')\n{DIAL}"
    assert "FileNotFoundError" in box.python(dial, "--rw", box.root).expect(1).err
    bare = box.python("import socket; socket.socket(socket.AF_UNIX)", "--tier", "S1").expect(1)
    assert "PermissionError" in bare.err
    pool.folder.chmod(0o755)
    assert "open to other users" in pool.run("true").expect(125).err
    pool.folder.chmod(0o700)
    pool.run("true").ok()


def test_a_caller_that_stalls_or_babbles_holds_up_no_other(user_box):
    box = user_box
    pool = Pool(box)
    stall = f"{DIAL}\ns.send(sys.stdin.buffer.read())"
    caller = box.spawn(PYTHON, "-ISc", stall, cwd=pool.folder, stdin=-1)
    assert int(caller.line()) > 0
    idle_uj = pool.run("true").ok().attestation["idle_uj"]
    assert pool.account["evictions"] == 0
    caller.finish(b"x" * 9999).ok()
    wait_until(lambda: pool.account["evictions"] == 1)
    account = pool.full()
    assert (account["claims"], account["claimed_uj"]) == (1, idle_uj)


@as_root
def test_each_end_refuses_another_user(make_box, monkeypatch):
    box = make_box(ORDINARY_UID)
    pool = Pool(box)
    monkeypatch.chdir(pool.folder)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect("socket")
        message, descriptors, *_ = socket.recv_fds(line, 99999, 64)
    assert b"only its owner" in message and not descriptors
    pool.stop().ok()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as ours:
        ours.bind("socket")
        ours.listen()
        assert "served by another user" in pool.run("true").expect(125).err


def test_s15_a_module_has_slots_of_its_own(box, tools):
    tool = compiled(tools, "tool")
    box.write("tool.wasm", tool.read_bytes())
    pool = Pool(box, "--read", ".", program=["tool.wasm"])
    words = "tool.wasm", "args", "a b"
    assert_same_but_for_idle(pool.run(*words).ok(), box.run("--read", ".", *words))
    assembled(box, command(), "tool.wasm")
    assert "module is " in pool.run("tool.wasm").expect(125).err


def test_s15_a_claim_must_match_the_slots_manifest(box):
    project = Project(box)
    project.sh("true").ok()
    pool = Pool(box, "--environment", ".")
    manifest_id = box.joulebox("manifest", ".", "--json").ok().json["id"]
    assert pool.account["environment"] == manifest_id
    script = "cat /etc/os-release; env"
    assert_same_but_for_idle(pool.sh(script).ok(), box.sh(script, *pool.options))
    refusal = box.run("--pool", "true").expect(125).err
    assert f'environment is "{manifest_id}" in the pool and none in the run' in refusal


def test_s3_slots_hold_their_core(user_box):
    pool = Pool(user_box, "--tier", "S3")
    warm = pool.sh("nproc").ok()
    pool.stop().ok()
    assert_same_but_for_idle(warm, user_box.sh("nproc", "--tier", "S3", timeout=600))


S5 = "--tier", "S5", "--allow-emulation", "--memory", "256M"
PATIENT = {"timeout": 600}


@pytest.mark.slow
def test_s15_a_warm_guest_is_attested_as_a_cold_one(guest_box):
    box = guest_box
    before = box.write("in", "#!/bin/sh\necho old\n", 0o755).stat()
    pool = Pool(box, *S5, "--rw", ".", program=["./in"])  # which the guest reads ahead
    changed = box.write("in", "#!/bin/sh\necho new\n", 0o755)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    script = "cat; ./in; ulimit -n; umask; ls /tmp; tty; (: > /dev/tty); echo made > out; exit 5"
    keywords = PATIENT | {"input": b"typed\n", "umask": 0o027, "preexec_fn": fewer_files}
    warm = pool.sh(script, **keywords).expect(5)
    assert warm.out.startswith("typed\nnew\n99\n0027\n")
    assert (box.work / "out").read_text() == "made\n"
    assert pool.full()["claimed_uj"] == warm.attestation["idle_uj"]
    pool.stop().ok()
    cold = box.sh(script, *pool.options, **keywords)
    assert_same_but_for_idle(warm, cold)
    assert warm.report["usage"]["cpu_us"] < cold.report["usage"]["cpu_us"]


@pytest.mark.slow
def test_a_warm_guest_gets_the_terminal_and_ends_with_its_pool(guest_box):
    guest_box.write("a.txt", "open\n")
    pool = Pool(guest_box, *S5, "--read", "*.txt")
    converse(pool, 120)
    assert pool.sh("cat a.txt", **PATIENT).ok().out == "open\n"
    pool.full()
    pool.stop(signal.SIGKILL)
