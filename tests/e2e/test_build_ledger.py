"""The build ledger, and `joulebox build verify` (§12)."""

import fcntl
import json
import random
import shutil
import time

import pytest
from builds import build, command, envelope_of, seed_of, statement_of
from evidence import content_id, jcs, signed
from harness import REPOSITORY, wait_until

VECTORS = json.loads((REPOSITORY / "conformance/builds.json").read_text())


def verify(box, *args, **options):
    return box.joulebox("build", "verify", *args, **options)


@pytest.fixture
def ledger(user_box):
    """Three builds, the first two of them identical."""
    for script in ("true", "true", "echo made > app"):
        build(user_box, [script], outputs=["app"] * ("app" in script)).ok()
    return user_box.state / "builds.jsonl"


def test_s12_receipts_chain_by_the_previous_builds_id(user_box, ledger):
    cores = [json.loads(line)["core"] for line in ledger.read_text().splitlines()]
    assert [core.get("prev") for core in cores] == [None, *[cores[0]["build_id"]] * 2]
    ids = [content_id(jcs(core)) for core in cores]
    assert [core.get("prev_receipt_id") for core in cores] == [None, *ids[:2]]
    verdict = verify(user_box, "--json", "--head", ids[1]).ok().json
    assert (verdict["builds"], verdict["last"]["receipt_id"]) == (3, ids[2])
    for name, number in [(ids[0], 1), (cores[0]["build_id"][:13], 2), ("last", 3)]:
        assert user_box.joulebox("build", "export", name).ok().json["core"]["number"] == number
    assert "no such build" in user_box.joulebox("build", "export", content_id(b"")).expect(1).err


def test_s12_the_ledger_shows_tampering(user_box, ledger):
    a, b, c = ledger.read_text().splitlines(keepends=True)
    other = json.dumps(
        signed(json.loads(b)["core"] | {"stopped": "x", "outcome": "Stopped"}, seed_of(user_box))
    )
    for lines, reason in [
        ([a, b.replace("Try it", "Try us"), c], "line 2: the signature"),
        ([a, c], "line 2: it is build 3, where build 2 belongs"),
        ([b, c], "line 1: it is build 2"),
        ([b, a, c], "line 1"),
        ([a, b, b, c], "line 3"),
        ([a, other + "\n", c], "line 3: it follows another build"),
        ([a, "junk\n", c], "line 2: not a build receipt"),
        ([], "ends at build 0, but once reached 3"),
        ([a, b], "ends at build 2, but once reached 3"),
    ]:
        ledger.write_text("".join(lines))
        assert reason in verify(user_box, "--json").expect(1).json["reason"]
    build(user_box, ["true"]).ok()
    assert "line 3: it is build 4" in verify(user_box).expect(1).err
    ledger.write_text(a.replace("Try it", "Try us"))
    assert "invalid" in user_box.joulebox("build", "export", "--provenance").expect(1).err


def test_a_stranger_needs_only_exported_files_and_the_key(user_box, ledger, make_box):
    stranger = make_box()
    key = ["--key", user_box.joulebox("key", "show").ok().out.strip()]
    workspace = shutil.copytree(user_box.work, stranger.work / "tree")
    last = user_box.joulebox("build", "export").ok().json["core"]
    wanted = ["--output", "tree/app", "--output", "tree", "--build-id", last["build_id"]]
    for form in ([], ["--provenance"], ["--ledger"]):
        text = user_box.joulebox("build", "export", *form).ok().out
        stranger.write("got", text.replace("\n", "\r\n"))
        assert "is not trusted" in verify(stranger, "got").expect(1).err
        shown = verify(stranger, "got", *key, *wanted, "--require-completed").ok().out
        assert f"build 3 completed 1 step, id {last['build_id']}, signed by {key[1]}" in shown
        for option, value in [("--build-id", last["prev"]), ("--head", last["prev"])]:
            verify(stranger, "got", *key, option, value).expect(1)
    a, b, c = text.encode().splitlines(keepends=True)
    head = ["--head", content_id(jcs(last))]
    verify(stranger, "-", *key, *head, input=a + b + c).ok()
    for cut in (a + b, a + c, b + c):
        verify(stranger, "-", *key, *head, input=cut).expect(1)
    (workspace / "app").write_text("swapped")
    for path in ("tree/app", "tree"):
        assert "neither an output" in verify(stranger, "got", *key, "--output", path).expect(1).err
    assert not stranger.state.exists()
    verify(stranger, "--require-completed").expect(1)


def test_builds_at_the_same_time_make_one_chain(box):
    build(box, ["true"]).ok()
    lines = [command(box, [f"touch ran{n}"], folder=f"w{n}") for n in range(6)]
    with (box.state / "builds.jsonl").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        processes = [box.spawn(*line) for line in lines]
        wait_until(lambda: len(list(box.work.glob("w*/ran*"))) == 6, timeout=60)
        assert verify(box, "--json").ok().json["builds"] == 1
    numbers = [process.finish().ok().json["core"]["number"] for process in processes]
    assert sorted(numbers) == [2, 3, 4, 5, 6, 7]
    assert verify(box, "--json").ok().json["builds"] == 7


def test_the_ledger_survives_kills(user_box, ledger):
    head = user_box.state / "builds-head.json"
    lagging = head.read_bytes()
    build(user_box, ["true"]).ok()
    head.write_bytes(lagging)
    with ledger.open("a") as file:
        file.write('{"content_sha256_hex":"to')
    assert verify(user_box, "--json").ok().json["builds"] == 4
    began = time.monotonic()
    assert build(user_box, ["true"]).ok().json["core"]["number"] == 5
    span = time.monotonic() - began
    assert len(list(user_box.state.glob("torn-*"))) == 1
    chance = random.Random(12)
    for number in range(20):
        process = user_box.spawn(*command(user_box, ["true"], folder=f"w{number}"))
        time.sleep(chance.uniform(0, span))
        process.kill()
        process.finish()
    last = build(user_box, ["true"], folder="last").ok().json["core"]["number"]
    assert verify(user_box, "--json").ok().json["builds"] == last


@pytest.mark.parametrize("vector", VECTORS["invalid"], ids=lambda vector: vector["name"])
def test_s12_a_signed_receipt_must_follow_from_its_evidence(user_box, vector):
    document = json.dumps(vector["document"]).encode()
    said = verify(user_box, "-", "--key", VECTORS["host_id"], input=document).expect(1).err
    assert vector["reason"] in said


def test_a_stored_ledger_opens_and_exports_as_the_vectors_say(user_box):
    shutil.copytree(REPOSITORY / "tests/fixtures/builds-1", user_box.state)
    user_box.state.chmod(0o700)
    (user_box.state / "key.json").chmod(0o600)
    assert verify(user_box, "--json").ok().json["builds"] == len(VECTORS["ledger"])
    for vector in VECTORS["ledger"]:
        export = ["build", "export", vector["receipt_id"]]
        assert user_box.joulebox(*export).ok().json == vector["receipt"]
        if "provenance" in vector:
            assert user_box.joulebox(*export, "--provenance").ok().json == vector["provenance"]
            seed = bytes.fromhex(VECTORS["test_seed_hex"])
            statement = statement_of(vector["receipt"])
            assert envelope_of(statement, seed, VECTORS["host_id"]) == vector["provenance"]
    assert build(user_box, ["true"]).ok().json["core"]["number"] == len(VECTORS["ledger"]) + 1
    verify(user_box).ok()
