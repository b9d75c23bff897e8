"""`replay` does again what a journal records, and names the entry at which one differs (§8)."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import evidence
import journal_vectors
import journals
import pytest
from files import snapshot
from harness import REPOSITORY
from terminal import CTRL_D, Terminal
from wasm import GUESTS, assembled, command, compiled

FIXTURE = REPOSITORY / "tests/fixtures/journal-1"


def replay(box, run, module, *options, journal="j", **keywords):
    bundle = getattr(run, "bundle_path", run)
    return box.joulebox("replay", journal, "--bundle", bundle, *options, module, **keywords)


def expect_same(box, run, module):
    again = replay(box, run, module).ok()
    assert again.stdout == run.stdout
    assert again.stderr.startswith(run.stderr + b"joulebox: replayed: ")


def entries_of(box):
    return journals.read((box.work / "j").read_bytes())


def chance(box):
    module = assembled(box, (GUESTS / "chance.wat").read_text())
    return module, box.run("--journal", "j", module, input=b"typed").expect(3)


def test_s8_a_run_replays_to_the_same_states_on_a_host_without_its_files(box, make_box, tool):
    text = os.urandom(3 << 20)  # more than the ring holds, in reads that span entries
    box.write("in/data", text)
    run = box.run("--read", "in", "--journal", "j", tool, "cat", "in/data").ok()
    shutil.rmtree(box.work / "in")
    entries, auditor = entries_of(box), make_box(box.uid)
    auditor.write("j", (box.work / "j").read_bytes())
    assert "--key" in replay(auditor, run, tool).expect(1).err
    key = ["--key", run.attestation["host_id"]]
    assert replay(auditor, run, tool, *key).ok().stdout == run.stdout == text
    states = [entry["state"] for entry in entries if entry["kind"] == "checkpoint"]
    assert replay(auditor, run, tool, *key, "--json").ok().json == {
        "attestation_id": run.report["attestation_id"],
        "checkpoints": len(states),
        "entries": len(entries),
        "fuel": run.report["usage"]["fuel"],
        "journal_root": run.attestation["journal_root"],
        "outcome": {"kind": "Completed"},
        "state": states[-1],
        "valid": True,
    }
    assert "part" in {entry["kind"] for entry in entries}


def test_s8_time_randomness_variables_folders_and_denials_are_replayed(user_box, tool):
    box = user_box
    module, run = chance(box)
    expect_same(box, run, module)
    assert replay(box, "last", module, "--quiet").ok().stdout == b""
    for args in [
        ["--read", ".", tool, "senses", "."],
        ["--no-clock", "--no-random", tool, "senses", "."],
        ["--read", ".", tool, "ls", "."],
        ["--env", "HOME", tool, "env"],
        [tool, "addresses"],
    ]:
        expect_same(box, box.run("--journal", "j", *args, input=b"xy").ok(), tool)


@pytest.mark.users_in_turn
def test_s8_a_replay_changes_no_file_key_or_log(box, tools, tool):
    kv = compiled(tools, "kv")
    box.write("old")
    for module, args in [(tool, ["put", "new"]), (tool, ["rm", "old"]), (kv, [])]:
        run = box.run("--rw", ".", "--kv", "app/", "--journal", "j", module, *args, input=b"x").ok()
        (box.work / "new").unlink(missing_ok=True)
        box.write("old")
        for file in box.state.glob("kv*"):
            shutil.rmtree(file) if file.is_dir() else file.unlink()
        before = snapshot(box.root)
        expect_same(box, run, module)
        assert snapshot(box.root) == before
    assert "kv_put" in {entry.get("name") for entry in entries_of(box)}


def test_s8_a_replay_connects_to_nothing(user_world, tool):
    box = user_world.box
    user_world.serve(7000, lambda peer: peer.sendall(peer.recv(9).upper()), "127.0.0.1")
    options = ["--net", "localhost:7000", "--journal", "j"]
    run = box.run(*options, tool, "talk", "localhost", 7000, input=b"hi").ok()
    expect_same(box, run, tool)
    assert (run.out, len(user_world.accepted)) == ("HI", 1)


@pytest.mark.parametrize(
    ("options", "verb", "status"),
    [
        ([], ["exit", 7], 7),
        ([], ["trap"], 134),
        ([], ["stray"], 134),
        ([], ["recurse"], 134),
        (["--memory", "32M"], ["grow", 33], 124),
        (["--timeout", "200ms"], ["wait"], 124),
        (["--cpu-time", "100ms"], ["sum", 10**11], 124),
        (["--energy", "200mJ"], ["sum", 10**11], 124),
    ],
    ids=["exit", "trap", "stray", "stack", "memory", "wall", "cpu", "energy"],
)
def test_s8_a_run_that_failed_or_breached_a_limit_replays(user_box, tool, options, verb, status):
    run = user_box.run("--journal", "j", *options, tool, *verb).expect(status)
    expect_same(user_box, run, tool)


@pytest.mark.parametrize(
    ("pages", "more", "limit"),
    [(1, 1600, "--data=100000000"), (1601, 0, "--data=100000000"), (1, 0, "--as=2000000000")],
    ids=["growth", "creation", "reservation"],
)
def test_s8_memory_that_a_host_fails_to_give_is_an_input(user_box, pages, more, limit):
    box, limited = user_box, ["prlimit", limit]
    body = f"(if (i32.eq (memory.grow (i32.const {more})) (i32.const -1)) (then unreachable))"
    module = assembled(box, command(body, f"(memory {pages})"))
    args = ["replay", "j", "--bundle", "last", module]
    box.run("--journal", "j", module).ok()
    if "ASAN_OPTIONS" in box.env:
        pytest.skip("a sanitizer's shadow memory does not fit under the limit")
    assert "the replay itself was stopped" in box.host(*limited, box.binary, *args).expect(1).err

    box.run("--journal", "j", module, wrapper=limited).expect(134)
    assert entries_of(box)[1]["kind"] == "no_growth"
    box.joulebox(*args).ok()
    box.host(*limited, box.binary, *args).ok()


@pytest.mark.parametrize("before", ["", "(drop (call 0))"], ids=["at-once", "after-a-call"])
def test_s8_a_replay_stops_short_of_what_killed_the_run(user_box, before):
    rest = '(import "wasi_snapshot_preview1" "sched_yield" (func (result i32))) (table 1 funcref)'
    body = f"{before} (drop (table.grow (ref.null func) (i32.const 30000000)))"
    module = assembled(user_box, command(body, rest))
    run = user_box.run("--journal", "j", "--memory", "32M", module).expect(124)
    expect_same(user_box, run, module)


def test_s8_a_killed_run_that_collects_garbage_replays(user_box):
    body = "(loop (drop (array.new_default 0 (i32.const 100))) (br 0))"
    module = assembled(user_box, command(body, "(type (array (mut i64)))"))
    run = user_box.run("--journal", "j", "--cpu-time", "100ms", module).expect(124)
    expect_same(user_box, run, module)


def test_s8_a_run_that_is_stopped_within_a_write_replays(box, tool):
    box.write("data", "first\n" + os.urandom(1 << 19).hex())
    for stop in (lambda p: p.send_signal(signal.SIGTERM), lambda p: p.stdout.close()):
        process = box.popen("--read", "data", "--journal", "j", tool, "cat", "data")
        process.line()
        stop(process)
        if process.stdout.closed:
            process.stdout = None
        run = process.finish()
        printed = replay(box, run, tool).ok().stdout
        assert evidence.content_id(printed) == run.attestation["io"]["stdout"]


def test_floats_collected_objects_and_several_memories_replay(user_box):
    rest = "(type (array (mut i64))) (memory 1) (memory 1)"
    body = """
        (local i32)
        (f32.store 1 (i32.const 0) (f32.div (f32.const 0) (f32.const 0)))
        (drop (memory.grow 1 (i32.const 1)))
        (loop (drop (array.new 0 (i64.const 5) (i32.const 1000)))
          (br_if 0 (i32.lt_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))) (i32.const 500))))
    """
    module = assembled(user_box, command(body, rest))
    expect_same(user_box, user_box.run("--journal", "j", module).ok(), module)


def test_merged_withheld_and_terminal_output_replay(user_box, tool):
    box = user_box
    run = box.run("--journal", "j", tool, stderr=subprocess.STDOUT).ok()
    assert set(run.attestation["io"]) == {"merged"}
    assert replay(box, run, tool).ok().out == "hello\n"

    compute = {"devices": ["Cpu"], "energy_budget_uj": 10**12, "cpu_time_ms": 60000}
    grants = box.write("g.json", json.dumps({"compute": compute | {"memory_bytes": 2**28}}))
    expect_same(box, box.run("--grants", grants, "--journal", "j", tool).ok(), tool)

    with contextlib.closing(Terminal(box.uid)) as terminal:
        process = box.popen("--journal", "j", tool, "echo", **terminal.session)
        terminal.type("typed\n" + CTRL_D)
        assert replay(box, process.finish().ok(), tool).ok().out == "typed\n"


def test_s8_the_first_entry_that_differs_in_a_changed_or_cut_journal_is_named(box):
    module, run = chance(box)
    data, entries = (box.work / "j").read_bytes(), entries_of(box)
    box.joulebox("verify", run.bundle_path, "--journal", "j").ok()
    third, fourth, last = (journals.offset(entries, index) for index in (2, 3, -1))

    def flipped(at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    for changed, entry, words in [
        (flipped(fourth - 33), 3, "was changed"),
        (flipped(third + 4), 3, "was changed"),
        (flipped(len(data) - 1), len(entries), "was changed"),
        (data[:third] + data[fourth:], 3, "was changed"),
        (data[: third + 9], 3, "was cut"),
        (data[:last], len(entries), "was cut"),
        (data + b"\0", len(entries), "more follows"),
    ]:
        box.write("bad", changed)
        refusal = replay(box, run, module, "--json", journal="bad").expect(1)
        assert (refusal.json["entry"], refusal.json["valid"]) == (entry, False)
        checked = box.joulebox("verify", run.bundle_path, "--journal", "bad").expect(1)
        for result in (refusal, checked):
            assert f"entry {entry}, at byte" in result.err
            assert words in result.err


def test_s8_a_journal_that_was_hashed_anew_prints_nothing_and_is_found_out(user_box):
    box = user_box
    module, run = chance(box)
    entries = entries_of(box)
    for index, change, entry, words in [
        (2, {"writes": [{"address": 72, "hex": "00"}]}, 7, "it records the state"),
        (2, {"writes": [{"address": 65536, "hex": "00"}]}, 3, "outside the module's memory"),
        (2, {"arguments": [72, 9]}, 3, "other arguments"),
        (3, {"name": "fd_\x1b[2J"}, 4, "but the module calls fd_read"),
        (3, {"fuel": 1}, 4, "at fuel 1,"),
        (0, {"unit_id": journals.state()}, 1, "another unit"),
    ]:
        changed = [*entries[:index], entries[index] | change, *entries[index + 1 :]]
        box.write("bad", journals.write(changed))
        refusal = replay(box, run, module, journal="bad").expect(1)
        assert (refusal.stdout, "\x1b" in refusal.err) == (b"", False)
        assert f"entry {entry}: " in refusal.err
        assert words in refusal.err
        box.joulebox("verify", run.bundle_path, "--journal", "bad").expect(1)


def test_s8_a_journal_without_its_periodic_checkpoints_is_found_out(user_box, tool):
    run = user_box.run("--journal", "j", tool, "sum", 5 * 10**6).ok()
    *entries, last, end = entries_of(user_box)
    kept = [entry for entry in entries if entry["kind"] != "checkpoint"]
    user_box.write("bad", journals.write([*kept, last, end]))
    refusal = replay(user_box, run, tool, "--json", journal="bad").expect(1)
    assert refusal.json["entry"] == journals.first(entries, "checkpoint") + 1
    assert "the module still runs" in refusal.err


def test_s8_a_journal_that_does_not_replay_invalidates_the_attestation(user_box):
    box = user_box
    module, run = chance(box)
    seed = bytes.fromhex(json.loads((box.state / "key.json").read_text())["seed_hex"])
    entries = entries_of(box)
    false_state = [*entries[:-2], entries[-2] | {"state": journals.state()}, entries[-1]]
    nothing = evidence.content_id(b"")
    for journal, claims, words in [
        (entries, {}, None),
        (false_state, {}, "diverges at entry 7"),
        (entries, {"outcome": {"kind": "Completed"}}, "another outcome"),
        (entries, {"io": {"stdout": nothing, "stderr": nothing}}, "other output"),
    ]:
        data = box.write("j", journals.write(journal)).read_bytes()
        core = run.attestation | claims | {"journal_root": journals.root(data)}
        sealed = box.write("sealed.json", json.dumps(evidence.reseal(run.bundle, core, seed)))
        box.joulebox("verify", sealed, "--journal", "j").ok()
        result = replay(box, sealed, module).expect(1 if words else 0)
        assert not words or ("the attestation is invalid" in result.err and words in result.err)


def test_the_wrong_journal_module_or_bundle_is_named(user_box, tool):
    box = user_box
    module, earlier = chance(box)
    module, run = chance(box)
    box.write("empty")
    box.host("mkfifo", "fifo").ok()
    for result, words in [
        (replay(box, earlier, module), "it is of another run"),
        (replay(box, run, tool), "is not the module that ran"),
        (replay(box, box.run(tool), tool), "attests no journal"),
        (box.joulebox("verify", "last", "--journal", "j"), "attests no journal"),
        (replay(box, run, module, journal="absent"), "absent: cannot be opened"),
        (replay(box, run, module, journal="fifo"), "not a regular file"),
        (replay(box, run, module, journal="empty"), "does not begin as"),
        (replay(box, run, module, journal=module), "does not begin as"),
    ]:
        assert words in result.expect(1).err
    assert "--bundle" in box.joulebox("replay", "j", module).expect(2).err


def test_a_journal_of_version_1_still_replays(user_box):
    box = user_box
    for file in FIXTURE.iterdir():
        box.write(file.name, file.read_bytes())
    key = json.loads((FIXTURE / "run.json").read_text())["attestation"]["core"]["host_id"]
    result = replay(box, "run.json", "chance.wasm", "--key", key, journal="run.journal").ok()
    assert result.stdout[16:] == b"version 1\n"


def test_the_vectors_are_accepted_and_refused(user_box):
    box = user_box
    vectors = json.loads((REPOSITORY / "conformance/journals.json").read_text())
    assert vectors == journal_vectors.vectors()
    seed = json.loads((REPOSITORY / "conformance/bundles.json").read_text())["test_seed_hex"]
    bundle = json.loads((FIXTURE / "run.json").read_text())
    for vector in vectors["valid"] + vectors["invalid"]:
        data = box.write("j", bytes.fromhex(vector["hex"])).read_bytes()
        root = vector.get("journal_root", journals.root(data))
        core = bundle["attestation"]["core"] | {"journal_root": root}
        box.write("run.json", json.dumps(evidence.reseal(bundle, core, bytes.fromhex(seed))))
        result = box.joulebox("verify", "run.json", "--key", core["host_id"], "--journal", "j")
        if "entries" in vector:
            result.ok()
            assert journals.write(vector["entries"]) == data
        else:
            assert vector["reason"] in result.expect(1).err, vector["name"]
            tagged = data.startswith(journals.TAG)
            assert not tagged or f"entry {vector['entry']}, at byte" in result.err
