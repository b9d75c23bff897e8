"""Class C6: joulebox against conformance/durable.json, and the stored formats' fixture."""

import json
import shutil

import durable_vectors
import durables
import pytest
from durables import Run, refused
from harness import REPOSITORY

VECTORS = json.loads((REPOSITORY / "conformance/durable.json").read_bytes())
KEYS = [word for host_id in VECTORS["host_ids"] for word in ("--key", host_id)]
FIXTURE = REPOSITORY / "tests/fixtures/durable-1"


def verdict(box, vector, *options):
    words = "durable", "verify", "--json", "--record", "-", *KEYS, *options
    return box.joulebox(*words, input=vector["record"].encode())


def imported(box, vector):
    record = durable_vectors.Story().suspend(vector["snapshot"]).text()
    archive = durables.archive(record, *map(bytes.fromhex, vector["objects_hex"]))
    return Run(box).import_("-", input=archive)


@pytest.mark.slow
def test_the_vectors_are_those_of_the_second_implementation():
    assert durable_vectors.vectors() == VECTORS


def test_s13_valid_records_have_their_head_and_energy(user_box):
    for vector in VECTORS["valid"]:
        facts = verdict(user_box, vector).ok().json
        found = facts | facts["energy"] | {"suspended": facts["state"] == "suspended"}
        found["idle_uj"] -= found["parked_uj"]
        for member in "unit_id", "grants_id", "head", "suspended", "executed_uj", "idle_uj":
            assert found[member] == vector[member], vector["name"]
        assert (found["parked_uj"] > 0) == vector["suspended"]
        assert found["total_uj"] == found["executed_uj"] + found["idle_uj"] + found["parked_uj"]


def test_s13_invalid_records_are_refused(user_box):
    for vector in VECTORS["invalid"]:
        result = verdict(
            user_box, vector, *(["--head", vector["head"]] if "head" in vector else [])
        )
        assert result.status == 1 and vector["reason"] in result.json["reason"], vector["name"]


def test_s13_only_a_sound_snapshot_is_taken_in(user_box):
    user_box.joulebox("key", "trust", VECTORS["host_ids"][0]).ok()
    for vector in VECTORS["invalid_snapshots"]:
        refused(imported(user_box, vector), vector["reason"])
        assert not list((user_box.state / "durable").iterdir()), vector["name"]
    for vector in VECTORS["valid_snapshots"]:
        run = Run(user_box)
        imported(user_box, vector).ok()
        run.resume().ok()
        assert durables.snapshot_of(run.workspace())[0] == vector["snapshot"]
        run.remove().ok()


@pytest.mark.parametrize("form", ["folder", "archive"])
def test_version_1_of_the_stored_formats_resumes(user_box, form):
    run = Run(user_box)
    user_box.joulebox("key", "trust", VECTORS["host_ids"][0]).ok()
    if form == "folder":
        shutil.copytree(FIXTURE / "work", run.folder)
    else:
        run.import_("-", input=(FIXTURE / "work.run").read_bytes()).ok()
    run.verify().ok()
    run.resume().ok()
    assert (run.workspace() / "link").read_text() == "kept\n"
    assert run.kinds() == ["Started", "Executed", "Suspended", "Resumed"]
