"""`fleet prove` and `fleet verify` (§16), on a fleet that was stored by format version 1."""

import hashlib
import json
import shutil

import fleet_vectors
import fleets
import pytest
from evidence import jcs
from harness import REPOSITORY
from nacl.signing import SigningKey

FIXTURE = REPOSITORY / "tests/fixtures/fleet-1"
KEY = ["--key", (FIXTURE / "coordinator.pub").read_text().strip()]
ITEMS = ["alpha", "beta", "gamma", "delta", "epsilon"]


@pytest.fixture
def out(user_box):
    return shutil.copytree(FIXTURE / "out", user_box.work / "out")


def verify(box, proof, *options):
    return box.joulebox("fleet", "verify", "-", *options, input=json.dumps(proof).encode())


def stored_proof():
    return json.loads((FIXTURE / "proof.json").read_bytes())


def test_s16_every_item_has_a_logarithmic_proof_that_verifies_alone(user_box, out):
    leaves = [fleets.leaf(entry) for entry in fleets.check(out, KEY[1])]
    proofs = [user_box.joulebox("fleet", "prove", "out", item).ok().json for item in ITEMS]
    assert user_box.joulebox("fleet", "prove", "out", "--number", 3).ok().json == stored_proof()
    shutil.rmtree(out)
    for index, proof in enumerate(proofs):
        assert proof["path"] == [fleets.written(each) for each in fleets.path(index, leaves)]
        verdict = verify(user_box, proof, *KEY, "--item", ITEMS[index], "--json").ok().json
        assert (verdict["number"], verdict["count"]) == (index + 1, 5)


def test_s16_the_conformance_vectors(user_box):
    vectors = json.loads((REPOSITORY / "conformance/fleets.json").read_bytes())
    assert vectors == fleet_vectors.vectors()
    key = ["--key", vectors["host_id"]]
    for each in vectors["valid"]:
        verify(user_box, each["proof"], *key).ok()
    for each in vectors["invalid"]:
        assert each["reason"] in verify(user_box, each["proof"], *key).expect(1).err, each["name"]


def test_s16_a_foreign_item_or_any_change_to_a_leaf_fails(user_box, out):
    good = stored_proof()
    assert "no item" in user_box.joulebox("fleet", "prove", "out", "zeta").expect(1).err
    assert "1 to 5" in user_box.joulebox("fleet", "prove", "out", "--number", 6).expect(1).err
    user_box.joulebox("run", "--bundle", "b.json", "echo", "gamma").ok()
    foreign = json.loads((user_box.work / "b.json").read_bytes())
    record, sibling = good["fleet"], fleets.entries(out)[0]["bundle"]
    for change, reason in [
        ({"item": "zeta"}, "root"),
        ({"item": {"hex": b"gamma".hex()}}, "expected a string"),
        ({"bundle": foreign}, "root"),
        ({"bundle": sibling}, "root"),
        ({"bundle": good["bundle"] | {"unit": sibling["unit"]}}, "unit"),
        *(({"number": number}, "root") for number in (0, 2, 4)),
        ({"path": good["path"][:-1]}, "root"),
        ({"path": good["path"][::-1]}, "root"),
        ({"path": good["path"] * 30}, "more than 64"),
        ({"fleet": record | {"core": record["core"] | {"count": 6}}}, "fleet: "),
        ({"format": "joulebox.fleet-proof/2"}, "fleet-proof/"),
    ]:
        assert reason in verify(user_box, good | change, *KEY).expect(1).err, change
    assert "another item" in verify(user_box, good, *KEY, "--item", "beta").expect(1).err
    assert "another fleet" in verify(user_box, good, *KEY, "--root", good["path"][0]).expect(1).err
    assert "key trust" in verify(user_box, good).expect(1).err
    assert "S3" in verify(user_box, good, *KEY, "--min-tier", "S3").expect(1).err
    verify(user_box, good, *KEY, "--stdout", "out/output/2.stdout").expect(1)
    ours = ["--root", record["core"]["root"], "--stdout", "out/output/3.stdout"]
    verify(user_box, good, *KEY, *ours).ok()


def test_s16_a_changed_moved_dropped_or_added_entry_fails(user_box, out):
    assert "5 items, all completed" in user_box.joulebox("fleet", "verify", "out", *KEY).ok().out
    shutil.rmtree(out / "output")
    lines = (out / "items.jsonl").read_text().splitlines()
    for changed, reason in [
        ([lines[1], lines[0], *lines[2:]], "signed root"),
        ([lines[0], lines[0], *lines[2:]], "signed root"),
        ([lines[0].replace('"item":"alpha"', '"item":"zeta"'), *lines[1:]], "item 1"),
        (lines[:-1], "fewer"),
        ([*lines, lines[0]], "more"),
        ([*lines[:-1], lines[-1][:-9]], "item 5"),
    ]:
        (out / "items.jsonl").write_text("\n".join(changed) + "\n")
        result = user_box.joulebox("fleet", "verify", "out", *KEY, "--json").expect(1)
        assert result.json["valid"] is False
        assert reason in result.json["reason"]
        user_box.joulebox("fleet", "prove", "out", "gamma").expect(1)


def test_output_must_be_what_was_attested_unless_all_of_it_is_left_out(user_box, out):
    words = ["fleet", "verify", "out", *KEY]
    (out / "output/4.stderr").write_text("added")
    assert "item 4: 4.stderr is not the output" in user_box.joulebox(*words).expect(1).err
    (out / "output/3.stdout").unlink()
    assert "item 3: 3.stdout is missing" in user_box.joulebox(*words).expect(1).err
    (out / "output/2.stdout").write_text("changed")
    assert "item 2: 2.stdout is not the output" in user_box.joulebox(*words).expect(1).err
    shutil.rmtree(out / "output")
    assert "was not checked" in user_box.joulebox(*words).ok().err


def test_a_signed_record_is_held_to_what_it_says(user_box, out):
    key = SigningKey(bytes(32))
    public = key.verify_key.encode().hex()
    good = stored_proof()["fleet"]["core"]

    def verify_signed(core, *options):
        record = {"core": core, "content_sha256_hex": hashlib.sha256(jcs(core)).hexdigest()}
        record |= {"signature_hex": key.sign(jcs(core)).signature.hex(), "public_key_hex": public}
        (out / "fleet.json").write_bytes(jcs(record))
        return user_box.joulebox("fleet", "verify", "out", "--key", public, *options)

    verify_signed(good).ok()
    for change, reason in [
        ({"command": ["true", "{}"]}, "not of the fleet's command"),
        ({"nodes": good["nodes"][:1]}, "none of the fleet's nodes"),
        ({"sums": good["sums"] | {"estimated_uj": 1}}, "sums"),
        ({"profile": "sandbox.fleet/2"}, "sandbox.fleet/1"),
        ({"count": 0}, "at least one"),
        ({"more": 1}, "more"),
    ]:
        assert reason in verify_signed(good | change).expect(1).err
    bare = {name: good[name] for name in ("profile", "root", "count")}
    verify_signed(bare).expect(1)
    verify_signed(bare, *(f"--key={node}" for node in good["nodes"])).ok()


def test_a_stored_job_is_read_and_a_later_version_is_refused(user_box, out):
    words = fleets.command(user_box, ["alpha"], "echo", "{}")
    assert "other items" in user_box.joulebox(*words).expect(1).err
    words = fleets.command(user_box, ITEMS, "true", "{}")
    assert "another command" in user_box.joulebox(*words).expect(1).err
    (out / "job.json").write_text((out / "job.json").read_text().replace("job/1", "job/2"))
    assert "fleet-job/" in user_box.joulebox(*words).expect(1).err
