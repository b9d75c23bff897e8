"""Durable runs (§13) after a reboot, and on another host."""

import json
import os
import random
import select
import shutil

import durables
import pytest
from durables import Run, refused, started
from harness import host_id, wait_until


def exported(box, *options):
    run = started(box, *options)
    run.sh("mkdir d; echo one | tee d/file > same; ln -s d/file link").ok()
    objects = durables.snapshot_of(run.workspace())[1]
    run.suspend().ok()
    archive = run.export("-").ok().stdout
    assert archive == durables.archive(run.record.read_bytes(), *objects)
    return run, archive


def test_s13_a_run_goes_on_at_a_host_that_trusts_the_first(box, make_box):
    first, archive = exported(box)
    there = Run(make_box(), "moved")
    refused(there.import_("-", input=archive), "not trusted", "joulebox key trust")
    there.box.joulebox("key", "trust", host_id(box)).ok()
    there.import_("-", input=archive).ok()
    refused(there.import_("-", input=archive), "already")
    there.resume().ok()
    assert there.sh("echo two >> link; cat d/file").ok().out == "one\ntwo\n"
    facts = there.verify("--json", "--head", first.facts()["head"]).ok().json
    found = durables.verify(there.record.read_bytes(), host_id(box), host_id(there.box))
    assert found == (facts["head"], facts["energy"]["total_uj"])

    there.suspend().ok()
    box.joulebox("key", "trust", host_id(there.box)).ok()
    back = Run(box, "back")
    back.import_("-", input=there.export("-").ok().stdout).ok()
    back.verify("--head", facts["head"]).ok()
    refused(first.verify("--head", facts["head"]), "never reaches")


def test_s13_a_run_needs_nothing_but_its_folders(user_box, make_box):
    """A copy has other inodes, no locks and no processes, as after a reboot or from a backup."""
    exported(user_box)
    started(user_box, name="active").sh("echo two > file").ok()
    later = make_box()
    for name in "state", "state.workspaces":
        shutil.copytree(user_box.root / name, later.root / name, symlinks=True)
        shutil.rmtree(user_box.root / name)
    sequence = later.state / "sequence.json"
    with open("/proc/sys/kernel/random/boot_id") as file:
        boot_id = file.read().strip()
    assert boot_id in sequence.read_text()
    sequence.write_text(sequence.read_text().replace(boot_id, boot_id[::-1]))
    Run(later).resume().ok()
    assert Run(later).sh("cat link").ok().out == "one\n"
    assert Run(later, "active").sh("cat file").ok().out == "two\n"


def test_an_archive_grants_nothing(user_box):
    user_box.write("data/file")
    needs = {
        "storage.read": ["--read", "data"],
        "--mount": ["--mount", "data:/data"],
        "network.outbound": ["--net", "example.com:443"],
        "--env TOKEN": ["--env", "TOKEN"],
        "compute.memory_bytes": ["--memory", "5G"],
        "kv": ["--kv", "app/"],
    }
    options = [word for words in needs.values() for word in words]
    _, archive = exported(user_box, *options)
    copy = Run(user_box, "copy")
    for reason in needs:
        others = [word for name, words in needs.items() if name != reason for word in words]
        refused(copy.import_("-", *others, input=archive), reason)
    wildcard = [word.replace("example.com", "*") for word in options]
    refused(copy.import_("-", *wildcard, input=archive), "--net example.com:443")
    copy.import_("-", *options, "--read", user_box.home, input=archive).ok()
    assert copy.facts()["grants_id"] == Run(user_box).facts()["grants_id"]


@pytest.mark.slow
def test_s13_a_damaged_archive_is_refused_and_leaves_nothing(user_box):
    run, archive = exported(user_box)
    copy = Run(user_box, "copy")
    tag_end = len(durables.archive(b"")) - 8
    for damaged, reason in [
        (b"", "is no joulebox.durable-archive/1"),
        (archive.replace(b"archive/1", b"archive/2"), "is no joulebox.durable-archive/1"),
        (archive[:tag_end] + b"\xff" * 8, "longer than"),
        (archive + b"\0", "goes on"),
        (durables.archive(b"".join(run.lines()[:-1])), "does not end in a suspension"),
    ]:
        refused(copy.import_("-", input=damaged), reason)
    chance = random.Random(0)
    for at in chance.sample(range(len(archive)), 10) + chance.sample(range(-400, 0), 10):
        changed = bytearray(archive)
        changed[at] ^= 1 << chance.randrange(8)
        refused(copy.import_("-", input=changed), "is not imported")
        refused(copy.import_("-", input=archive[:at]), "is not imported")
    assert [path.name for path in run.folder.parent.iterdir()] == ["work"]
    copy.import_("-", input=archive).ok()


@pytest.mark.parametrize("kind", ["link", "file"])
def test_an_export_replaces_a_file_and_follows_no_link(user_box, kind):
    run, archive = exported(user_box)
    old = user_box.write("old", "old")
    if kind == "link":
        (user_box.work / "work.run").symlink_to(old)
        refused(run.export("work.run"), "not a regular file")
    else:
        (user_box.work / "work.run").hardlink_to(old)
        run.export("work.run").ok()
        assert (user_box.work / "work.run").read_bytes() == archive
    assert old.read_text() == "old"


def test_a_later_version_of_the_setting_is_refused_and_can_be_removed(user_box):
    run = started(user_box)
    setting = run.folder / "setting.json"
    setting.write_text(
        json.dumps(json.loads(setting.read_text()) | {"format": "joulebox.durable/2"})
    )
    refused(run.show(), "setting.json", "joulebox.durable/")
    run.remove().ok()


def test_an_archive_on_a_pipe_that_does_not_block_is_waited_for(user_box):
    _, archive = exported(user_box)
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with open(reader, "rb") as theirs:
        with open(writer, "wb", buffering=0) as ours:
            process = Run(user_box, "copy").spawn("import", "-", stdin=theirs)
            for piece in (archive[:-40], archive[-40:-2], archive[-2:]):
                ours.write(piece)
                wait_until(lambda: process.poll() or not select.select([theirs], [], [], 0)[0])
        process.finish().ok()
