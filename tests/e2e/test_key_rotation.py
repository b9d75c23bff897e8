"""A new key takes the place of the old one, and all that the old one signed still verifies."""

import itertools
import json
import os
import signal

import pytest
from evidence import receipt_of, verify
from files import check
from harness import host_id, read_line, wait_until
from holders import Token, Tpm, record, stub, waiting_run


def build_file(box, script="echo made > out"):
    steps = [{"argv": ["sh", "-c", script]}]
    return box.write("project/build.json", json.dumps({"intent": "make it", "steps": steps}))


def build(box):
    box.joulebox("build", build_file(box), cwd=box.work / "project").ok()


def logged_numbers(box):
    lines = (box.state / "runs.jsonl").read_text().splitlines()
    return [receipt_of(json.loads(line)["bundle"])["sequence"] for line in lines]


def test_evidence_of_every_kind_outlasts_a_move_through_every_holder(user_box):
    box = user_box
    token, tpm = Token(box), Tpm(box)
    keys, bundles, exports, holders = [], [], [], []
    for options in None, [], token.options, [], tpm.options, [], ["--file"]:
        verb = ["init"] if options is None else ["rotate", *options]
        changed = box.joulebox("key", *verb, "--json", env=token.env).ok().json
        assert changed["trusted"] == keys
        keys.append(changed["host_id"])
        holders.append(changed["custody"]["holder"])
        bundles.append(box.run("true").ok())
        verify(bundles[-1].bundle, keys[-1])
        if options != []:
            build(box)
            for kind in [], ["--provenance"], ["--ledger"]:
                text = box.joulebox("build", "export", *kind).ok().stdout
                exports.append(box.write(f"export-{len(exports)}", text))
    assert holders == ["file", "file", "pkcs11", "pkcs11", "tpm", "tpm", "file"]
    assert len(set(keys)) == len(keys)
    for run in bundles:
        box.joulebox("verify", run.bundle_path).ok()
    for export in exports:
        box.joulebox("build", "verify", export).ok()
    box.joulebox("build", "verify").ok()
    box.joulebox("log", "verify").ok()
    assert logged_numbers(box) == list(range(1, 12))
    box.joulebox("verify", bundles[0].bundle_path, "--key", keys[-1]).expect(1)


def test_an_old_build_keeps_its_receipt_but_gets_no_new_provenance(user_box):
    build(user_box)
    before = user_box.joulebox("build", "export").ok().out
    user_box.joulebox("key", "rotate").ok()
    assert user_box.joulebox("build", "export").ok().out == before
    assert "only the key" in user_box.joulebox("build", "export", "--provenance").expect(1).err


@pytest.mark.parametrize("to_token", [False, True])
def test_a_kill_at_any_step_leaves_one_key_that_signs_and_a_log_that_verifies(
    user_box, tools, to_token
):
    box = user_box
    token = Token(box)
    sanitizer = box.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    env = token.env | {"LD_PRELOAD": stub(tools, "die_at"), "ASAN_OPTIONS": sanitizer}
    changes = []
    for step in itertools.count(1):
        # The same state each time: a key in a file, which is not yet among the trusted ones.
        box.joulebox("key", *["rotate", "--file"] if step > 1 else ["init"]).ok()
        before = box.run("true").ok().attestation["host_id"]
        options = token.options if to_token else []
        status = box.joulebox("key", "rotate", *options, env=env | {"DIE_AT": str(step)}).status
        changes.append(box.run("true").ok().attestation["host_id"] != before)
        box.joulebox("log", "verify").ok()
        if status != -signal.SIGKILL:
            break
    assert status == 0 and changes == sorted(changes) and not changes[0] and changes[-2]
    assert logged_numbers(box) == list(range(1, 2 * step + 1))


@pytest.mark.parametrize("holder", [None, Token, Tpm])
def test_runs_and_rotations_at_once_lose_no_key_and_repeat_no_number(user_box, holder):
    box = user_box
    if holder:
        held = holder(box)
        held.key("init", *held.options, "--timeout", "30s").ok()
    first = host_id(box)
    early = waiting_run(box)
    crowd = [box.popen("true") for _ in range(12)]
    rotations = [box.spawn(box.binary, "key", "rotate") for _ in range(3)]
    keys = {rotation.finish().ok().out.strip() for rotation in rotations}
    for run in crowd:
        run.finish().ok()
    verify(early.finish(b"\n").ok().bundle, first)
    shown = box.joulebox("key", "show", "--json").ok().json
    assert {shown["host_id"], *shown["trusted"]} == {first, *keys} and len(keys) == 3
    box.joulebox("log", "verify").ok()
    assert logged_numbers(box) == list(range(1, len(crowd) + 2))


def test_a_rotation_waits_for_a_build(user_box):
    box = user_box
    project = build_file(box, "touch begun; until [ -e go ]; do sleep 0.01; done").parent
    builder = box.spawn(box.binary, "build", "build.json", cwd=project)
    wait_until((project / "begun").exists)
    rotation = box.spawn(box.binary, "key", "rotate")
    assert "waiting for a build" in read_line(rotation.stderr.fileno())
    (project / "go").touch()
    builder.finish().ok()
    rotation.finish().ok()
    box.joulebox("build", "verify").ok()


def test_a_rotation_that_fails_changes_nothing(user_box):
    box = user_box
    assert "key init" in box.joulebox("key", "rotate").expect(1).err
    before = host_id(box)
    box.joulebox("key", "rotate", "--tpm", "missing").expect(1)
    box.write(box.state / "trusted.json", "{", 0o600)
    assert "trusted.json" in box.joulebox("key", "rotate").expect(1).err
    assert host_id(box) == before


def test_s7_4_the_ways_to_a_retired_key_stay_hidden_while_they_exist(user_box):
    box = user_box
    token, tpm = Token(box), Tpm(box)
    token.key("init").ok()
    assert "delete it there" in tpm.key("rotate").ok().err
    check(box, "--read", ".", denied=["assert read('hsm/pin')"], allowed=["read('tpm/log')"])
    os.unlink(token.pin_file)
    box.joulebox("key", "rotate").ok()
    assert str(token.conf) in record(box)["hide"]
    assert str(token.pin_file) not in record(box)["hide"]
