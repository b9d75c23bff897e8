"""Durable runs at S5 (§13): a process that goes on after a suspension, in a real guest."""

import json
import os
import signal
import socket
import stat
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import durables
import pytest
from durables import Run, refused, started
from evidence import content_id
from guest_host import host_file
from harness import PYTHON, REPOSITORY, host_id, read_line, wait_until
from mcp_client import Client
from terminal import Terminal

pytestmark = pytest.mark.slow

S5 = ["--tier", "S5", "--allow-emulation", "--memory", "64M"]
LASTING = [*S5, "--cpu-time", "1h", "--timeout", "1h", "--energy", "1000000J"]
SUSPENDED = 128 + signal.SIGTSTP
PATIENCE = 300

# It answers each line with what only the same process, with the same files, could say.
COUNTER = """
import mmap, os, queue, signal, socket, sqlite3, sys, tempfile, threading, time
secret = os.urandom(8).hex()
log = open("log", "w", buffering=1)
gone = tempfile.TemporaryFile(dir=".", buffering=0)
closed = os.open("closed", os.O_RDWR | os.O_CREAT, 0o444)
with open("mapped", "w+b") as file:
    file.truncate(4096)
    mapped = mmap.mmap(file.fileno(), 4096)
base = sqlite3.connect("base", isolation_level=None)
base.execute("create table seen(line)")
server = socket.socket(socket.AF_UNIX)
server.bind("socket")
server.listen()
open("/tmp/scratch", "w").write(secret)
number = os.stat("log").st_ino
ticks, heard = queue.SimpleQueue(), queue.SimpleQueue()
threading.Thread(target=lambda: [heard.put(ticks.get()) for _ in iter(int, 1)], daemon=True).start()
signal.signal(signal.SIGALRM, lambda *_: ticks.put(time.time()))
signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
for count, line in enumerate(sys.stdin, 1):
    now = time.time()
    while heard.get() < now:
        pass
    log.write(line)
    gone.write(line.encode())
    os.write(closed, line.encode())
    mapped.write(line.encode())
    base.execute("insert into seen values (?)", [line])
    socket.socket(socket.AF_UNIX).connect("socket")
    assert open("/tmp/scratch").read() == secret and os.stat("log").st_ino == number
    kept = os.pread(gone.fileno(), 99, 0).decode().replace("\\n", "")
    print(count, secret, kept, os.urandom(8).hex(), time.time(), flush=True)
signal.setitimer(signal.ITIMER_REAL, 0)
sys.exit(7)
"""

ECHO = 'n=0; while read line; do n=$((n+1)); echo "$n $line"; done'


@pytest.fixture
def one_box(make_box, binary, user_box):
    return make_box(JOULEBOX_CONFIG=host_file(binary, user_box.uid))


def talk(run, *words):
    return run.spawn(*words, stdin=subprocess.PIPE, bufsize=0)


def ask(process, line):
    process.stdin.write(line.encode() + b"\n")
    return line_of(process).split()


def line_of(process):
    try:
        return read_line(process.stdout.fileno(), PATIENCE)
    except AssertionError as error:
        raise AssertionError(process.finish()) from error


def suspend(run, process):
    snapshot = run.suspend("--json", timeout=PATIENCE).ok().json["snapshot"]
    assert "memory" in snapshot
    return snapshot, process.finish().expect(SUSPENDED)


def stop_without_snapshot(run, process):
    process.send_signal(signal.SIGSTOP)  # its Supervisor is in another session
    asker = run.spawn("suspend")
    wait_until((run.folder / "memory").exists, PATIENCE)
    asker.kill()
    process.kill()
    process.wait()
    return run.folder / "memory"


def with_facts(memory, **changes):
    start = len(memory) - 8 - int.from_bytes(memory[-8:], "little")
    facts = json.dumps(json.loads(memory[start:-8]) | changes).encode()
    return memory[:start] + facts + len(facts).to_bytes(8, "little")


def table_that_opens(path):
    """The start of an image, as a monitor that was taken over could write it."""
    table, names = bytes(4), path.split("/")
    for number, name in enumerate(names, 1):
        last = number == len(names)
        mode = stat.S_IFREG if last else stat.S_IFDIR
        table += struct.pack("6I3Q32x", number, number - 1, mode, len(name), last, 0, 1, number, 0)
        table += name.encode()
    return table + struct.pack("3I80x", 40, os.O_RDWR, 1)


def bundles(run):
    cores = [json.loads(line)["core"] for line in run.lines()]
    return [core["bundle"] for core in cores if core["kind"] == "Executed"]


def test_s13_a_process_goes_on_where_it_stopped_also_on_another_host(guest_box, make_box):
    run = started(guest_box, *LASTING)
    process = talk(run, "exec", PYTHON, "-ISc", COUNTER)
    count, secret, *_ = ask(process, "a")
    assert count == "1"
    suspend(run, process)
    assert not run.workspace().exists() and not (run.folder / "memory").exists()
    refused(run.sh("true"), "resume it first", status=125)

    earlier, before = run.objects(), time.time()
    process = talk(run, "resume")
    *same, _, now = ask(process, "b")
    assert same == ["2", secret, "ab"] and before <= float(now) <= time.time()
    snapshot, _ = suspend(run, process)
    assert len(earlier.keys() & run.objects().keys()) > len(earlier) / 4

    other = make_box(guest_box.uid, JOULEBOX_CONFIG=guest_box.env["JOULEBOX_CONFIG"])
    other.joulebox("key", "trust", host_id(guest_box)).ok()
    archive = guest_box.work / "archive"
    run.export(archive, timeout=PATIENCE).ok()
    moved = Run(other)
    with archive.open("rb") as stream:
        moved.import_("-", *LASTING, stdin=stream, timeout=PATIENCE).ok()
    drawn = set()
    for each in (run, moved):
        result = talk(each, "resume").finish(b"c\n", PATIENCE).expect(7)
        *same, random, _ = result.out.split()
        assert same == ["3", secret, "abc"]
        drawn.add(random)
    assert len(drawn) == 2
    for name in ("log", "closed", "mapped"):
        assert (moved.workspace() / name).read_bytes().rstrip(b"\0") == b"a\nb\nc\n"

    interval = ["Executed", "Suspended", "Resumed"]
    assert moved.kinds() == ["Started", *interval, *interval, "Executed"]
    facts = moved.verify("--json").ok().json
    found = durables.verify(moved.record.read_bytes(), host_id(guest_box), host_id(other))
    assert found == (facts["head"], facts["energy"]["total_uj"])
    cores = [bundle["attestation"]["core"] for bundle in bundles(moved)]
    assert [core["outcome"].get("breach") for core in cores] == ["cancelled", "cancelled", None]
    ids = [each["attestation_id"] for each in moved.facts()["segments"] if "attestation_id" in each]
    engine = other.joulebox("show", "--json", ids[-1]).ok().json["profile"]["engine"]
    assert (engine["start"], engine["memory_id"]) == ("resumed", snapshot["memory"])
    limits = [bundle["unit"]["grants"]["compute"] for bundle in bundles(moved)]
    for attestation, had, left in zip(ids, limits, limits[1:], strict=False):
        usage = guest_box.joulebox("show", "--json", attestation).ok().json["usage"]
        assert left["cpu_time_ms"] == had["cpu_time_ms"] - usage["cpu_us"] // 1000 - 1
        assert left["wall_time_ms"] == had["wall_time_ms"] - usage["wall_us"] // 1000 - 1
        assert left["energy_budget_uj"] < had["energy_budget_uj"]


def test_s13_a_busy_process_loses_and_repeats_nothing(one_box):
    run = started(one_box, *LASTING)
    script = "i=0; while [ ! -e stop ]; do i=$((i+1)); echo $i; echo $i >&3; : > last; done 3> log"
    with (one_box.work / "out").open("wb") as out:
        words = "exec", "sh", "-c", script
        for _ in range(3):
            size = os.fstat(out.fileno()).st_size
            process = run.spawn(*words, stdout=out)
            wait_until(lambda: os.fstat(out.fileno()).st_size > size + 200, PATIENCE)  # noqa: B023
            if len(run.kinds()) < 6:
                suspend(run, process)
            words = ("resume",)
        (run.workspace() / "stop").touch()
        process.finish(timeout=PATIENCE).ok()
    printed = (one_box.work / "out").read_text()
    assert printed.split() == [str(i + 1) for i in range(printed.count("\n"))]
    assert (run.workspace() / "log").read_text() == printed


def test_s13_a_process_that_cannot_go_on_stays_suspended(one_box):
    held = one_box.write("held", "one\n")
    run = started(one_box, *LASTING, "--read", held)
    process = talk(run, "exec", "sh", "-c", f"exec 3< {held}; echo 1 > file; {ECHO}")
    assert ask(process, "a") == ["1", "a"]
    snapshot, _ = suspend(run, process)
    run.resume("--json").expect(2)

    piece = max(run.objects().values(), key=lambda path: path.stat().st_size)
    whole = piece.read_bytes()
    piece.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    refused(run.verify(), "its memory", "have changed")
    refused(run.resume(), "its memory", "have changed", status=125)
    piece.write_bytes(whole)

    held.write_text("two\n")
    refused(run.resume(), str(held), "has changed", "--without-process", status=125)
    held.unlink()
    held.write_text("one\n")

    config = json.loads(one_box.env["JOULEBOX_CONFIG"].read_text())
    del config["vm"]["modules"]
    path = one_box.write("host.json", json.dumps(config))
    elsewhere = run.resume(env={"JOULEBOX_CONFIG": path}, timeout=PATIENCE)
    refused(elsewhere, "its initrd_id was", status=125)
    assert run.facts()["snapshot"] == snapshot

    process = talk(run, "resume")
    assert ask(process, "b") == ["2", "b"]
    suspend(run, process)
    run.resume("--without-process").ok()
    assert run.sh("cat file", timeout=PATIENCE).ok().out == "1\n"
    run.verify().ok()


def test_s13_a_process_goes_on_when_it_cannot_be_saved(one_box):
    run = started(one_box, *LASTING)
    script = f"exec 3> big; truncate -s 1G big; rm big; echo 0; read x; exec 3>&-; {ECHO}"
    process = talk(run, "exec", "sh", "-c", script)
    assert line_of(process) == "0\n"
    refused(run.suspend(timeout=PATIENCE), "goes on", "open but removed")
    assert ask(process, "\na") == ["1", "a"]
    supervisor = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    one_box.host("prlimit", f"--pid={supervisor}", "--fsize=1000000:").ok()  # as a full disk
    refused(run.suspend(timeout=PATIENCE), "goes on", "cannot write")
    one_box.host("prlimit", f"--pid={supervisor}", "--fsize=unlimited:").ok()
    assert ask(process, "b") == ["2", "b"]
    suspend(run, process)
    assert talk(run, "resume").finish(b"c\n", PATIENCE).ok().out == "3 c\n"


def test_s13_a_kill_after_the_guest_has_stopped_loses_no_process(one_box):
    run = started(one_box, *LASTING)
    process = talk(run, "exec", "sh", "-c", ECHO)
    assert ask(process, "a") == ["1", "a"]
    memory = stop_without_snapshot(run, process)
    whole = memory.read_bytes()
    refused(run.sh("true"), "resume it first", status=125)
    assert talk(run, "resume").finish(b"b\n", PATIENCE).ok().out == "2 b\n"
    assert run.kinds() == ["Started", "Executed", "Suspended", "Resumed", "Executed"]
    refused(run.resume(), "not suspended")

    def resume_from(image):
        one_box.write(memory, image, 0o600)
        return run.resume(timeout=PATIENCE)

    # What follows needs a real image. One that reaches QEMU is sealed, and can be tried again.
    result = resume_from(whole.replace(b"QEVM", b"junk", 1)).expect(128 + signal.SIGABRT)
    assert "did not wake" in result.err and run.kinds()[-2:] == ["Executed", "Suspended"]
    run.resume("--without-process").ok()

    result = resume_from(table_that_opens("/home/user/exchange") + whole[-4096:])
    refused(result, "/home/user/exchange", "cannot be opened again", status=125)
    run.resume("--without-process").ok()

    assert "wall_time" in resume_from(with_facts(whole, wall_time_ms=1)).expect(124).err
    refused(run.resume(), "not suspended")


def test_s13_a_process_outlives_the_hosts_scratch_and_sees_a_changed_link(one_box):
    link = one_box.write("links/one", "1\n").with_name("link")
    one_box.write("links/two", "2\n")
    link.symlink_to("one")
    script = (
        "mkdir /tmp/own; echo kept > /tmp/own/file; exec 3< /tmp/own/file 4< /tmp/own; "
        f"cat {link}; read x; sleep 1.5; cat {link} - <&3; test ! -e /tmp/own"
    )
    with tempfile.NamedTemporaryFile(dir="/tmp") as granted:  # so /tmp is not the guest's
        os.fchmod(granted.fileno(), 0o644)
        run = started(one_box, *LASTING, "--read", granted.name, "--read", link.parent)
        process = talk(run, "exec", "sh", "-c", script)
        assert line_of(process) == "1\n"
        suspend(run, process)
        link.unlink()
        link.symlink_to("two")
        assert talk(run, "resume").finish(b"\n", PATIENCE).ok().out == "2\nkept\n"


def test_connections_are_reset_and_the_grants_still_hold(one_box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        port = server.getsockname()[1]
        run = started(one_box, *LASTING, "--net", f"localhost:{port}", "--deny-exec", "/usr/bin/ls")
        dial = f"exec 3<> /dev/tcp/127.0.0.1/{port}"
        script = f"{dial}; echo a >&3; cat <&3; ls; {dial}; echo b >&3; head -n1 <&3"
        process = run.spawn("exec", "bash", "-c", script)
        with server.accept()[0] as first:
            assert first.recv(2) == b"a\n"
            suspend(run, process)
            with pytest.raises(ConnectionResetError):
                first.recv(1)
        process = run.spawn("resume")
        with server.accept()[0] as second:
            assert second.recv(2) == b"b\n"
            second.sendall(b"c\n")
            result = process.finish(timeout=PATIENCE).ok()
    assert result.out == "c\n" and "Connection reset" in result.err
    assert "denied /usr/bin/ls" in result.err


def test_a_process_keeps_its_terminal(one_box):
    run = started(one_box, *LASTING)
    script = 'while read line; do echo "$line is $(stty size)"; done'
    for words, rows in ((("exec", "sh", "-c", script), 24), (("resume",), 50)):
        terminal = Terminal(one_box.uid)
        terminal.resize(rows, 80)
        modes = terminal.modes
        process = run.spawn(*words, **terminal.session)
        terminal.type("it\n")
        terminal.expect(f"it is {rows} 80", PATIENCE)
        suspend(run, process)
        assert terminal.modes == modes
        terminal.close()
    assert "piped is 50 80" in talk(run, "resume").finish(b"piped\n\x04", PATIENCE).ok().out


def test_s13_a_process_is_suspended_and_resumed_over_mcp(one_box):
    client = Client(one_box, "--durable", "w", *LASTING)
    client.call("durable_start", name="work").ok()
    run = Run(one_box)
    script = "x=kept; echo before; : > ready; until [ -e go ]; do sleep 0.2; done; echo $x"
    number = client.start("durable_exec", name="work", argv=["sh", "-c", script])
    wait_until((run.workspace() / "ready").exists, PATIENCE)
    assert "memory" in client.call("durable_suspend", name="work").ok()["snapshot"]
    stopped = client.reply(number, "durable_exec")
    assert stopped["state"] == "suspended"
    number = client.start("durable_resume", name="work")
    wait_until(lambda: run.facts()["state"] == "running", PATIENCE)
    (run.workspace() / "go").touch()
    rest = client.reply(number, "durable_resume").ok()
    assert stopped["stdout"] + rest["stdout"] == "before\nkept\n"
    client.close()


def test_a_memory_of_format_1_is_read_and_held_to_what_it_needs(one_box):
    run = started(one_box, *LASTING)
    stored = (REPOSITORY / "tests/fixtures/memory-1/memory").read_bytes()
    one_box.write(run.folder / "memory", stored, 0o600)
    refused(run.resume(timeout=PATIENCE), "its image_id was b3:AAAA", status=125)
    pieces = durables.folder(durables.entry("00000000", durables.FILE, stored, 0, 0))
    assert run.facts()["snapshot"]["memory"] == content_id(pieces)


def test_s13_a_guest_that_vouches_is_not_suspended(one_box):
    run = started(one_box, *LASTING[2:], "--tier", "S6", "--allow-software-tee")
    process = talk(run, "exec", "sh", "-c", ECHO)
    wait_until(lambda: run.facts()["state"] == "running", PATIENCE)
    refused(run.suspend(timeout=PATIENCE), "from S6 up")
    assert process.finish(b"a\n", PATIENCE).ok().out == "1 a\n"
