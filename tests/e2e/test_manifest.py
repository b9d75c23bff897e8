"""joulebox manifest (§14)."""

import hashlib
import json

import pytest
from evidence import content_id, jcs, public_key
from harness import REPOSITORY
from nacl.signing import VerifyKey

VECTORS = json.loads((REPOSITORY / "conformance/manifests.json").read_bytes())
PUBLIC = REPOSITORY.parent / "shared/vectors/devcontainer"


def manifest(box, text, *options):
    return box.joulebox("manifest", box.write("devcontainer.json", text), *options)


def test_s14_declarations_have_their_canonical_form_and_id(user_box):
    for vector in VECTORS["accepted"]:
        got = manifest(user_box, vector["file"], "--json").ok().json
        assert jcs(got["manifest"]["core"]).decode() == vector["canonical"], vector["name"]
        assert (got["id"], got["pinned"]) == (vector["id"], vector["pinned"]), vector["name"]


def test_s14_bad_declarations_are_refused_in_one_message(user_box):
    for vector in VECTORS["refused"]:
        result = manifest(user_box, vector["file"]).expect(1)
        assert not result.out and result.err.count("\n") == 1, vector["name"]
        for reason in vector["reasons"]:
            assert reason in result.err, vector["name"]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public devcontainer.json files are absent")
def test_s14_public_files_get_their_verdicts(user_box):
    for name, expected in json.loads((PUBLIC / "expected.json").read_bytes()).items():
        result = manifest(user_box, (PUBLIC / "files" / name).read_bytes(), "--json")
        if expected["kind"] == "other":
            words = result.expect(1).err.partition("(§14)")[2].partition(". Remove")[0]
            named = {word.strip('",;') for word in words.split()} & set(expected["fields"])
            assert named == set(expected["fields_outside_declarative_set"]), name
            continue
        core = result.ok().json["manifest"]["core"]
        assert (core["image"], result.json["pinned"]) == (expected["image"], expected["pinned"])
        assert set(core.get("features", {})) == set(expected["features"]), name


def test_s14_the_manifest_is_signed_by_this_host(box):
    got = manifest(box, '{"image": "tools:1"}', "--json").ok().json
    signed, core = got["manifest"], jcs(got["manifest"]["core"])
    key = public_key(box.joulebox("key", "show").ok().out.strip())
    VerifyKey(key).verify(core, bytes.fromhex(signed["signature_hex"]))
    assert signed["content_sha256_hex"] == hashlib.sha256(core).hexdigest()
    assert got["id"] == content_id(core)


def test_s14_check_refuses_drift_forgery_and_strangers(user_box, make_box):
    signed = manifest(user_box, '{"image": "tools:1"}', "--json").ok().out
    user_box.write("signed.json", signed)
    manifest(user_box, '{"name": "x", "image": "tools:1"}', "--check", "signed.json").ok()
    drifted = manifest(user_box, '{"image": "tools:2"}', "--check", "signed.json")
    assert "drifted" in drifted.expect(1).err
    user_box.write("signed.json", signed.replace("tools:1", "tools:2"))
    manifest(user_box, '{"image": "tools:2"}', "--check", "signed.json").expect(1)
    stranger = make_box()
    stranger.write("signed.json", signed)
    manifest(stranger, '{"image": "tools:1"}', "--check", "signed.json").expect(1)


def test_a_folder_is_searched_and_the_summary_says_what_is_not_pinned(user_box):
    assert "name the file" in user_box.joulebox("manifest", ".").expect(1).err
    user_box.write(".devcontainer/devcontainer.json", '{"name": "x", "image": "a\\u001b[2J"}')
    out = user_box.joulebox("manifest", ".").ok().out
    assert "no: a\\x1b[2J has no @sha256: digest" in out and "left out  name" in out


def test_many_unknown_fields_leave_room_for_the_others_and_the_remedy(user_box):
    fields = {f"unknown{number}": 1 for number in range(5000)} | {"privileged": True}
    err = manifest(user_box, json.dumps(fields)).expect(1).err
    assert "privileged" in err and " more. Remove them" in err


def test_a_projects_file_may_not_lead_to_the_users_input(user_box):
    (user_box.work / ".devcontainer.json").symlink_to("/dev/stdin")
    assert "is not a file" in user_box.joulebox("manifest", ".").expect(1).err
