"""Version 1 of the documents that users keep still opens. Other formats are with their features."""

import json
import shutil

import pytest
from fleets import entries
from harness import REPOSITORY


@pytest.fixture
def box(user_box):
    shutil.copytree(REPOSITORY / "tests/fixtures/documents-1", user_box.work, dirs_exist_ok=True)
    user_box.joulebox("key", "trust", "host.pub").ok()
    return user_box


def test_a_bundle_without_a_mechanism_verifies(box):
    assert box.joulebox("verify", "s0.json", "--json").ok().json["tier"] == "S0"


def test_a_grants_file_keeps_its_id(box):
    plan = box.joulebox("plan", "--json", "--grants", "grants.json").ok().json
    assert plan["grants_id"] == "b3:xn2tJoQslcV0vKCbuXko4NJ64xxcJMUlzY7IOJCkjlE"


def test_a_signed_manifest_still_matches_its_declaration(box):
    box.joulebox("manifest", "devcontainer.json", "--check", "manifest.json").ok()


def test_a_build_file_builds_what_its_old_provenance_names(box):
    box.joulebox("build", "build.json").ok()
    box.joulebox("build", "verify", "provenance.json", "--output", "second").ok()


def test_an_unfinished_fleet_goes_on(box):
    folder = shutil.copytree(REPOSITORY / "tests/fixtures/fleet-job-1", box.work / "fleet")
    first = json.loads((folder / "out/unfinished/journal").read_text().removeprefix("1 "))
    places = "--items", folder / "items.txt", "--out", folder / "out"
    grants = "--grants", box.work / "grants.json"
    box.joulebox("fleet", "run", *places, *grants, "--", "/usr/bin/echo", "{}", cwd="/").ok()
    assert entries(folder / "out")[0]["bundle"] == first
    assert (folder / "out/output/2.stdout").read_text() == "two\n"
    box.joulebox("fleet", "verify", folder / "out").ok()
