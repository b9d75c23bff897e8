"""The key, the sequence and the log, as runs use them: at once, killed, and out of space."""

import json
import random
import resource
import stat
import time

import pytest
from evidence import receipt_of
from files import names


def logged(box):
    """The records of a log that verifies, whose numbers therefore rise."""
    box.joulebox("log", "verify").ok()
    entries = box.joulebox("log", "--all", "--json").ok().json
    numbers = [entry["sequence"] for entry in entries]
    assert numbers == sorted(set(numbers))
    return entries


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({"JOULEBOX_HOME": "deep/er"}, "deep/er"),
        ({"XDG_STATE_HOME": "xdg"}, "xdg/joulebox"),
        ({}, ".local/state/joulebox"),
    ],
    ids=["JOULEBOX_HOME", "XDG_STATE_HOME", "HOME"],
)
def test_the_first_run_makes_a_private_folder_and_key(box, variables, folder):
    box.env |= {"JOULEBOX_HOME": None} | {name: box.home / to for name, to in variables.items()}
    box.run("true", umask=0).ok()
    state = box.home / folder
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert not any(path.stat().st_mode & 0o077 for path in state.iterdir())
    assert names(state) == ["key.json", "runs.jsonl", "sequence.json"]
    assert len(logged(box)) == 1


def test_s6_1_fifty_first_runs_at_once_share_one_key_and_no_number(box):
    processes = [box.popen("echo", str(number)) for number in range(50)]
    runs = [process.finish().ok() for process in processes]
    assert [run.out for run in runs] == [f"{number}\n" for number in range(50)]
    assert len({run.attestation["host_id"] for run in runs}) == 1
    sealed = {receipt_of(run.bundle)["sequence"]: run.report["attestation_id"] for run in runs}
    assert len(sealed) == 50
    assert {entry["sequence"]: entry["attestation_id"] for entry in logged(box)} == sealed


@pytest.mark.users_in_turn
def test_s6_1_kills_at_any_moment_lose_no_finished_run(box):
    started = time.monotonic()
    finished = [box.run("true").ok()]
    span, chance = time.monotonic() - started, random.Random(1)
    for _ in range(10):
        for _ in range(4):
            process = box.popen("true")
            time.sleep(chance.uniform(0, span))
            process.kill()
            process.finish()
        finished.append(box.run("true").ok())
    ids = {entry["attestation_id"] for entry in logged(box)}
    assert {run.report["attestation_id"] for run in finished} <= ids


@pytest.mark.parametrize("lost_bytes", [1, 50, 2000])
def test_s6_1_a_torn_record_is_set_aside_and_its_number_is_not_used_again(box, lost_bytes):
    first, torn = box.run("true").ok(), box.run("true").ok()
    log = box.state / "runs.jsonl"
    remains = log.read_bytes()[:-lost_bytes]
    log.write_bytes(remains)
    after = box.run("true").ok()
    assert receipt_of(after.bundle)["sequence"] > receipt_of(torn.bundle)["sequence"]
    ids = [entry["attestation_id"] for entry in logged(box)]
    assert ids == [run.report["attestation_id"] for run in (first, after)]
    [kept] = box.state.glob("torn-*")
    assert kept.read_bytes() == remains.partition(b"\n")[2]


def test_a_run_that_fills_the_disk_fails_with_123_and_the_log_survives(box):
    (box.work / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=256k tmpfs disk || exit
        export JOULEBOX_HOME=$PWD/disk/state
        "$0" run --quiet true; echo $?
        "$0" run --bundle full.json --rw disk sh -c 'cat /dev/zero > disk/fill; true' "$1"; echo $?
        rm disk/fill
        "$0" run --quiet true; echo $?
        "$0" verify full.json >&2; echo $?
        "$0" log verify
    """
    longer_than_a_page = "x" * 70_000
    result = box.host("unshare", "-Urm", "sh", "-c", script, box.binary, longer_than_a_page).ok()
    assert result.out.startswith("0\n123\n0\n0\nvalid: 2 runs"), result
    assert any(line.startswith("joulebox:") and "space" in line for line in result.err.splitlines())


def test_a_limit_on_file_size_gives_123_and_the_log_survives(box):
    box.run("true", "x" * 100_000).ok()
    log = box.state / "runs.jsonl"
    before = log.read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100,) * 2)

    result = box.joulebox("run", "--quiet", "echo", "ran", preexec_fn=limit).expect(123)
    assert result.out == "ran\n"
    assert "runs.jsonl" in result.err
    assert log.read_bytes() == before
    box.run("true").ok()
    assert len(logged(box)) == 2


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda state: (state / "key.json").write_text("{}"), "key.json"),
        (lambda state: (state / "key.json").chmod(0o644), "key.json"),
        (lambda state: state.chmod(0o777), "chmod 700"),
    ],
    ids=["damaged-key", "open-key", "open-folder"],
)
def test_a_store_that_cannot_be_trusted_stops_the_run_before_it_starts(box, damage, named):
    box.run("true").ok()
    damage(box.state)
    result = box.run("echo", "ran").expect(125)
    assert result.stdout == b""
    assert named in result.err
    [record] = (box.state / "runs.jsonl").read_bytes().splitlines()
    assert json.loads(record)["bundle"]["unit"]["entrypoint"]["argv"] == ["true"]
