"""Fleets on one host (§16): items, output, failures, interruptions."""

import json
import os
import pty
import select
import signal

import fleets
import pytest
from evidence import content_id, receipt_of
from fleets import MARKING, await_journal, command, ran
from harness import host_id, wait_until
from images import Project, base, layer


def test_s16_each_item_has_its_own_sandbox_and_bundle_under_one_root(box):
    items = ["slow", "b", "c", "b", "e"]
    script = '[ $1 != slow ] || sleep 0.1; ls /tmp; touch /tmp/left; echo $1; echo "e$1" >&2'
    words = command(box, items, "--jobs", "3", "--json", "sh", "-c", script, "sh", "{}")
    result = box.joulebox(*words).ok()
    out = box.work / "out"
    found = fleets.check(out, host_id(box))
    assert [entry["item"] for entry in found] == items
    assert result.json == json.loads((out / "fleet.json").read_bytes())
    assert sorted(os.listdir(out)) == ["fleet.json", "items.jsonl", "job.json", "output"]
    for number, entry in enumerate(found, 1):
        printed = (out / f"output/{number}.stdout").read_bytes()
        assert printed == f"{entry['item']}\n".encode()
        assert (out / f"output/{number}.stderr").read_bytes() == b"e" + printed
        assert entry["bundle"]["attestation"]["core"]["io"]["stdout"] == content_id(printed)
    receipts = [receipt_of(entry["bundle"]) for entry in found]
    energy = sum(receipt["total"]["estimated_uj"] for receipt in receipts)
    assert result.json["core"]["sums"] == {"completed": 5, "estimated_uj": energy}
    assert len({receipt["nonce"] for receipt in receipts}) == 5
    assert box.joulebox("log", "verify", "--json").ok().json["lines"] == 5


# Reports what it finds, leaves all that it can, and stays until its partner has done so too.
TRACES = """
import ctypes, json, os, socket, sys, time
me, partner = sys.argv[1].split()
files = [f"{folder}/left" for folder in ("/tmp", "/dev/shm", os.environ["HOME"])]
shmget = ctypes.CDLL(None).shmget
def look():
    loopback = next(line for line in open("/proc/net/dev") if "lo:" in line)
    return {
        "files": any(map(os.path.exists, files)),
        "segment": shmget(7, 1, 0) >= 0,
        "name": "@left" in open("/proc/net/unix").read(),
        "packets": loopback.split()[2] != "0",
    }
def meet(step):
    open(f"marks/{me}.{step}", "w").close()
    while not os.path.exists(f"marks/{partner}.{step}"):
        time.sleep(0.01)
while me > partner and not os.path.exists(f"marks/{partner}.left"):
    time.sleep(0.01)
before = look()
for path in files:
    open(path, "w").close()
shmget(7, 1, 0o1666)
named = socket.socket(socket.AF_UNIX)
named.bind("\\0left")
socket.socket(type=socket.SOCK_DGRAM).sendto(b"", ("127.0.0.1", 9))
meet("left")
spaces = ["cgroup", "ipc", "mnt", "net", "pid", "user", "uts"]
print(json.dumps({
    "before": before,
    "after": look(),
    "processes": sum(map(str.isdigit, os.listdir("/proc"))),
    "spaces": [os.readlink(f"/proc/self/ns/{name}") for name in spaces],
}))
meet("seen")
"""


def test_s16_an_item_finds_nothing_of_one_before_it_or_beside_it(box):
    items = ["a b", "b a", "c d", "d c"]
    program = ["/usr/bin/python3", "-ISc", TRACES, "{}"]
    options = ["--jobs", "2", "--rw", "marks", "--timeout", "2m"]
    box.joulebox(*command(box, items, *options, "--", *program)).ok()
    seen = [json.loads((box.work / f"out/output/{n}.stdout").read_bytes()) for n in range(1, 5)]
    for item in seen:
        assert not any(item["before"].values()) and all(item["after"].values())
        assert item["processes"] == 2
    for one, other in (seen[:2], seen[2:]):
        assert not set(one["spaces"]) & set(other["spaces"])


def test_an_item_is_one_argument_and_never_shell_text(user_box):
    items = ["a b", "$(touch x); `id` 'q\" *", "{}", " -n ", "ü\x1b[31m", b"\xff\xfd", "x" * 65536]
    result = user_box.joulebox(*command(user_box, items, "printf", "{}<%s><%s>", "{}", "{}")).ok()
    assert "line 4 of the list ends in white space" in result.err
    for number, item in enumerate(map(os.fsencode, items), 1):
        printed = (user_box.work / f"out/output/{number}.stdout").read_bytes()
        assert printed == b"{}<%s><%s>" % (item, item)
    assert fleets.entries(user_box.work / "out")[5]["item"] == {"hex": "fffd"}
    proof = user_box.joulebox("fleet", "prove", "out", b"\xff\xfd").ok().stdout
    user_box.joulebox("fleet", "verify", "-", "--item", b"\xff\xfd", input=proof).ok()


def test_a_list_from_windows_or_a_pipe_gives_the_same_items(user_box):
    words = ["fleet", "run", "--items", "-", "--out", "out", "true", "{}"]
    user_box.joulebox(*words, input=b"\xef\xbb\xbfa\r\n\r\n \t\r\n\nb").ok()
    assert [entry["item"] for entry in fleets.entries(user_box.work / "out")] == ["a", "b"]
    assert "nothing ran now" in user_box.joulebox(*words, input=b"a\nb\n").ok().err


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"\n\r\n", "no items"),
        (b"a\nb\0c\n", "line 2 has a zero byte"),
        (b"a\rb\r", "carriage return"),
        ("a\n".encode("utf-16"), "UTF-16"),
        (b"a\n" + b"x" * 65537, "line 2 is longer than 65536"),
    ],
    ids=["empty", "zero", "cr", "utf-16", "long"],
)
def test_a_bad_list_is_refused_before_anything_runs(user_box, text, reason):
    words = command(user_box, [], *MARKING)
    user_box.write("list", text)
    assert reason in user_box.joulebox(*words).expect(1).err
    assert not ran(user_box)
    user_box.joulebox(*command(user_box, ["a"], *MARKING)).ok()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["sh", "-c", "echo {}"], "one whole argument"),
        (["{}"], "name a program"),
        (["--jobs", "0", "true", "{}"], "whole number"),
        (["--jobs", "99999", "true", "{}"], "ask for fewer"),
        (["--engine", "pbs", "true", "{}"], "local or slurm"),
        (["--batch", "2", "true", "{}"], "needs --engine slurm"),
        (["--engine", "slurm", "--sbatch", "job.sh", "true", "{}"], "one long option"),
        (["--engine", "slurm", "--sbatch=--array=1-3", "true", "{}"], "drop --array"),
        (["--engine", "slurm", "--sbatch=--clusters=b", "true", "{}"], "SLURM_CLUSTERS"),
        (["--read", "{}", "cat", "{}"], "all items have the same grants"),
        (["--out", "other", "true", "{}"], "given twice"),
        (["--bundle", "b", "true", "{}"], "for a single run"),
    ],
)
def test_mistakes_in_the_command_line(user_box, words, reason):
    assert reason in user_box.joulebox(*command(user_box, ["a"], *words)).expect(2).err
    assert not (user_box.work / "out").exists()


def test_a_failed_item_is_committed_too_and_named(user_box):
    script = "case $1 in bad) echo why >&2; exit 3;; esac"
    words = command(user_box, ["ok", "bad"], "sh", "-c", script, "sh", "{}")
    result = user_box.joulebox(*words).expect(1)
    assert "item 2 (bad) failed (exit 3): see out/output/2.stderr" in result.err
    assert user_box.joulebox("fleet", "verify", "out", "--json").ok().json["completed"] == 1
    assert (
        "item 2" in user_box.joulebox("fleet", "verify", "out", "--require-completed").expect(1).err
    )
    assert "1 not completed" in user_box.joulebox(*words).expect(1).err


def test_a_command_that_cannot_start_stops_early_and_can_be_corrected(user_box):
    items = [str(number) for number in range(5000)]
    result = user_box.joulebox(*command(user_box, items, "no-such-program", "{}")).expect(1)
    assert "no-such-program" in result.err
    assert not (user_box.work / "out/fleet.json").exists()
    user_box.joulebox(*command(user_box, ["a"], "true", "{}")).ok()


def test_items_cannot_reach_the_fleets_folder_under_a_wider_grant(box):
    script = "touch beside && ! cat out/job.json && ! touch out/fleet.json && ! mv out moved"
    box.joulebox(*command(box, ["a"], "--rw", ".", "sh", "-c", script, "sh", "{}")).ok()
    assert (box.work / "beside").exists()
    box.joulebox("fleet", "verify", "out").ok()


def test_a_folder_that_is_not_this_fleets_is_left_alone(user_box):
    box = user_box
    words = command(box, ["a"], "true", "{}")
    mine = box.write("out/unfinished/essay", "mine")
    assert "other files" in box.joulebox(*words).expect(1).err
    mine.unlink()
    box.joulebox(*words).ok()
    record = (box.work / "out/fleet.json").read_bytes()
    for items, other, reason in [
        (["b"], ["true", "{}"], "other items"),
        (["a"], ["echo", "{}"], "another command"),
        (["a"], ["--memory", "1G", "true", "{}"], "other grants"),
        (["a"], ["--rw", "out/x", "true", "{}"], "kept from the items"),
    ]:
        assert reason in box.joulebox(*command(box, items, *other)).expect(1).err
    assert (box.work / "out/fleet.json").read_bytes() == record
    (box.work / "out/fleet.json").unlink()
    assert "other items" in box.joulebox(*command(box, ["b"], "true", "{}")).expect(1).err
    assert fleets.entries(box.work / "out")[0]["item"] == "a"


def test_a_fleet_runs_in_one_environment_and_one_image(user_box):
    project = Project(user_box)
    words = command(user_box, ["/etc/os-release"], "--environment", ".", "cat", "{}")
    user_box.joulebox(*words).ok()
    assert (user_box.work / "out/output/1.stdout").read_text() == "ID=sample\n"
    project.layout.tag(project.layout.image(base(), layer(), layer()))
    assert "another environment" in user_box.joulebox(*words).expect(1).err


def stop_midway(box, items, number):
    """Starts a fleet, and signals it once the items before the held one are finished."""
    words = command(box, items, "--jobs", "1", *MARKING)
    process = box.spawn(box.binary, *words)
    journal = await_journal(box, items.index("held"))
    wait_until(lambda: "held" in ran(box))
    assert "another fleet is running" in box.joulebox(*words).expect(1).err
    process.send_signal(number)
    result = process.finish()
    box.write("marks/go")
    return words, journal, result


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["int", "kill"])
def test_it_resumes_without_redoing_finished_items(box, number):
    words, _, stopped = stop_midway(box, ["a", "b", "held", "c"], number)
    if number == signal.SIGINT:
        assert "2 of 4 items are finished" in stopped.expect(1).err
    assert "not finished" in box.joulebox("fleet", "verify", "out").expect(1).err
    assert "going on after 2 of 4" in box.joulebox(*words).ok().err
    assert ran(box) == ["a", "b", "held", "held", "c"]
    fleets.check(box.work / "out", host_id(box))
    box.joulebox("fleet", "verify", "out", "--require-completed").ok()


def test_an_item_that_dies_as_its_fleet_is_stopped_has_not_failed(user_box):
    """The coordinator is held, so that it learns of both at once."""
    script = "echo $1 >>marks/ran; until [ -e marks/go ]; do sleep 0.05; done; [ -e marks/well ]"
    words = command(user_box, ["a"], "--rw", "marks", "sh", "-c", script, "sh", "{}")
    process = user_box.spawn(user_box.binary, *words)
    wait_until(lambda: ran(user_box))
    process.send_signal(signal.SIGSTOP)
    user_box.write("marks/go")
    log = user_box.state / "runs.jsonl"
    wait_until(lambda: log.read_bytes().endswith(b"\n"))
    process.send_signal(signal.SIGTERM)
    process.send_signal(signal.SIGCONT)
    assert "0 of 1 items are finished" in process.finish().expect(1).err
    user_box.write("marks/well")
    user_box.joulebox(*words).ok()


def test_only_what_a_crash_damaged_is_run_again(user_box):
    box = user_box
    items = ["kept", "zeros", "output", "gone", "twin", "twin", "torn", "held"]
    words, journal, _ = stop_midway(box, items, signal.SIGKILL)
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[1] = bytes(500) + lines[1][500:]
    lines[5] = b"6" + lines[4][1:]  # a sound bundle of the same command, in another item's place
    lines[0] = bytes(34 << 20) + b"\n" + lines[0]  # longer than any line may be
    lines[6] = lines[6][:-100]
    journal.write_bytes(b"".join(lines))
    box.write("out/output/3.stdout", "")
    (box.work / "out/output/4.stdout").unlink()
    assert "3.stdout is not the output that was attested" in box.joulebox(*words).ok().err
    assert ran(box)[len(items) :] == ["zeros", "output", "gone", "twin", "torn", "held"]
    assert (box.work / "out/output/3.stdout").read_text() == "did output\n"
    box.joulebox("fleet", "verify", "out").ok()


def test_a_kill_at_any_moment_loses_no_recorded_item(user_box):
    box = user_box
    words = command(box, ["held", *(f"i{n}" for n in range(24))], "--jobs", "3", *MARKING)
    kept = []
    for lines in (0, 1, 7, 15, 24):
        process = box.spawn(box.binary, *words)
        journal = await_journal(box, lines)
        process.kill()
        process.finish()
        whole = journal.read_bytes().split(b"\n")[:-1]
        kept += [json.loads(line.partition(b" ")[2]) for line in whole]
    box.write("marks/go")
    box.joulebox(*words).ok()
    bundles = [entry["bundle"] for entry in fleets.entries(box.work / "out")]
    assert all(bundle in bundles for bundle in kept)
    box.joulebox("fleet", "verify", "out", "--require-completed").ok()


def test_output_that_could_not_be_written_leaves_the_item_unfinished(user_box):
    words = command(user_box, ["300000"], "head", "-c", "{}", "/dev/zero")
    limited = user_box.host("prlimit", "--fsize=200000", user_box.binary, *words)
    assert "its output could not be written" in limited.expect(1).err
    user_box.joulebox(*words).ok()
    assert (user_box.work / "out/output/1.stdout").stat().st_size == 300000


def test_progress_shows_on_a_terminal_while_an_item_lasts(user_box):
    ours, theirs = pty.openpty()
    words = command(user_box, ["a", "held"], "--jobs", "1", *MARKING)
    process = user_box.spawn(user_box.binary, *words, stderr=theirs)
    shown = b""
    while b"\rjoulebox: running, 1 of 2 items,  50%" not in shown:
        assert select.select([ours], [], [], 60)[0], shown
        shown += os.read(ours, 4096)
    user_box.write("marks/go")
    process.finish().ok()
    os.close(ours)
    os.close(theirs)


def test_a_list_on_a_pipe_that_does_not_block_is_waited_for(box):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    words = ["fleet", "run", "--items", "-", "--out", "out", "--json", "true", "{}"]
    with open(reader, "rb") as theirs:
        with open(writer, "wb", buffering=0) as ours:
            process = box.spawn(box.binary, *words, stdin=theirs)
            for item in (b"a\n", b"b\n"):
                ours.write(item)
                wait_until(lambda: process.poll() or not select.select([theirs], [], [], 0)[0])
        assert process.finish().ok().json["core"]["count"] == 2
