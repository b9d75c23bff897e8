"""Snapshots of durable runs (§13): of whatever a unit leaves, and refused once changed."""

import functools
import json
import os
import random
import resource

import pytest
from durables import Run, files_of, refused, snapshot_of, started
from evidence import blake3
from harness import PYTHON
from images import Project, base, entry, layer

BIND = "type=bind,source=${localWorkspaceFolder}/data,target=/data,readonly"
ODD = """
import os, socket, sys
os.mkdir("d"); os.mkdir("empty"); os.mkfifo("pipe")
for name in b"d/a", b"\\xff\\n\\x1b", b"-rf", b"x" * 255, b"draft", b"...":
    open(name, "wb").write(name)
os.link("d/a", "hard"); os.utime("d/a", ns=(0, -1_500_000_000))
os.symlink(sys.argv[1], "out"); os.symlink(sys.argv[1] + "/file", "to-file")
os.symlink("loop", "loop"); os.symlink("y/" * 2000, "long")
socket.socket(socket.AF_UNIX).bind("socket")
with open("sparse", "wb") as file:
    file.seek(4 << 20); file.write(b"middle"); file.truncate(8 << 20)
os.chmod("-rf", 0o1755); os.chmod("d", 0o500)
"""
NEST = """
import os, sys
for _ in range(int(sys.argv[1])):
    os.mkdir("n" * 30); os.chdir("n" * 30)
open("bottom", "w").write("kept")
"""


def usual_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def parked(box, *options):
    run = started(box, *options)
    run.sh("mkdir d; echo text > d/file").ok()
    run.suspend().ok()
    return run


def test_s13_whatever_a_unit_leaves_comes_back_and_leads_nowhere(box):
    outside = box.write("outside/file", "private", 0o600).parent
    untouched = files_of(box.work)
    run = started(box)
    run.exec(PYTHON, "-ISc", ODD, outside).ok()
    snapshot, objects = snapshot_of(run.workspace())
    assert run.suspend("--json").ok().json["snapshot"] == snapshot
    assert set(run.objects()) == {blake3(each).hex() for each in objects}
    run.resume().ok()
    assert snapshot_of(run.workspace())[0] == snapshot
    assert (run.workspace() / "sparse").stat().st_blocks * 512 < 1 << 20
    assert (run.workspace() / "-rf").stat().st_mode & 0o7777 == 0o755
    run.remove().ok()
    assert files_of(box.work) == untouched


def test_s13_what_a_unit_closed_to_its_owner_is_kept(box):
    run = started(box)
    run.sh("mkdir -p a/b; echo kept > a/b/c; chmod 0 a/b/c a/b a .").ok()
    run.suspend().ok()
    run.resume().ok()
    script = "for p in a a/b a/b/c; do stat -c %a $p; chmod 700 $p; done; cat a/b/c; chmod 0 a ."
    assert run.sh(script).ok().out == "0\n0\n0\nkept\n"
    run.remove().ok()


@pytest.mark.slow
def test_a_workspace_past_the_limits_stays_active(make_box):
    box = make_box(os.geteuid())  # paths this long could not be handed to another user
    run = started(box)
    run.exec(PYTHON, "-ISc", NEST, 256).ok()
    run.suspend(preexec_fn=usual_descriptors).ok()
    run.resume(preexec_fn=usual_descriptors).ok()
    assert run.sh("find . -name bottom -execdir cat {} +; rm -r n*").ok().out == "kept"
    run.sh("echo kept > a; truncate -s 65G huge").ok()
    refused(run.suspend(), "stays active", "./huge", "64 GiB")
    assert not run.objects()
    assert run.sh("cat a; rm huge").ok().out == "kept\n"
    run.exec(PYTHON, "-ISc", NEST, 1500).ok()
    refused(run.suspend(), "stays active", "256 deep")
    run.remove(preexec_fn=usual_descriptors).ok()
    assert not list((box.root / "state.workspaces").iterdir())


def test_s13_a_failed_write_loses_nothing(user_box):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    limited = {"preexec_fn": small_files, "restore_signals": False}
    run = started(user_box)
    run.sh("head -c 200000 /dev/urandom > large").ok()
    files = files_of(run.workspace())
    refused(run.suspend(**limited), "stays active", "./large")
    run.suspend().ok()
    refused(run.resume(**limited), "./large")
    refused(run.export("work.run", **limited), "./large")
    assert not list(user_box.work.iterdir())
    run.resume().ok()
    assert files_of(run.workspace()) == files


def test_s13_snapshots_share_what_is_unchanged(user_box):
    same, old, new, mended = (blake3(text).hex() for text in (b"same", b"old", b"new", b"mend"))
    run = started(user_box)
    run.sh("printf same | tee a b; printf old > c; printf mend > d").ok()
    run.suspend().ok()
    assert len(run.objects()) == 4 and old in run.objects()
    first = run.objects()[same].stat()
    run.resume().ok()
    run.objects()[mended].write_text("rot!")
    run.sh("mv a moved; printf new > c").ok()
    run.suspend().ok()
    second = run.objects()[same].stat()
    assert (first.st_ino, first.st_mtime_ns) == (second.st_ino, second.st_mtime_ns)
    assert new in run.objects() and old not in run.objects()
    run.verify().ok()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_s13_a_random_tree_comes_back(user_box, seed):
    chance = random.Random(seed)
    run = started(user_box)
    folders = [os.fsencode(run.workspace())]
    for _ in range(60):
        name = bytes(chance.choices([*range(1, 47), *range(48, 256)], k=chance.randint(4, 20)))
        path = os.path.join(chance.choice(folders), name)
        if chance.random() < 0.3:
            os.mkdir(path)
            folders.append(path)
            continue
        sizes = chance.choices([0, 1, 65535, 65536, 65537], k=3)
        with open(path, "wb") as file:
            file.writelines(chance.choice([bytes, chance.randbytes])(size) for size in sizes)
        os.chmod(path, 0o400 | chance.randrange(0o1000))
    snapshot, _ = snapshot_of(run.workspace())
    assert run.suspend("--json").ok().json["snapshot"] == snapshot
    run.resume().ok()
    assert files_of(run.workspace()) == snapshot["files"]


def test_s13_a_changed_snapshot_is_refused(user_box):
    run = parked(user_box)
    record = run.record.read_bytes()
    for path in run.objects().values():
        sound = path.read_bytes()
        for damaged in sound[:-1] + bytes([sound[-1] ^ 1]), sound[:-1], sound + b"x", None:
            path.unlink() if damaged is None else path.write_bytes(damaged)
            refused(run.resume(), "the snapshot of work")
            assert not run.workspace().exists()
        path.write_bytes(sound.upper())
        refused(run.verify(), "have changed")
        refused(run.export("work.run"), "have changed")
        path.write_bytes(sound)
    assert run.record.read_bytes() == record
    run.resume().ok()


def test_s13_a_refused_resumption_keeps_what_a_killed_suspension_left(user_box):
    run = parked(user_box)
    left = user_box.write(run.workspace() / "d/file", "text\n")
    stored = run.objects()[blake3(b"text\n").hex()]
    stored.write_text("rot!\n")
    refused(run.resume(), "have changed")
    stored.write_bytes(left.read_bytes())
    run.resume().ok()


def test_s13_a_broken_cut_or_spliced_record_is_refused(user_box):
    run = parked(user_box)
    twin = started(user_box, name="twin")
    twin.sh("true").ok()
    twin.suspend().ok()
    start, executed, suspended = run.lines()
    forged = json.loads(executed) | {"signature_hex": json.loads(start)["signature_hex"]}
    for lines, reason in [
        ([start, suspended], "chain is broken"),
        ([start, executed], "its end was cut"),
        ([start, executed, suspended[:-9]], "its end was cut"),
        ([], "empty"),
        ([start, executed.replace(b"mkdir d", b"mkdir e"), suspended], "chain is broken"),
        ([start, json.dumps(forged).encode() + b"\n", suspended], "signature"),
        ([start, executed, twin.lines()[2]], "spliced in from another run"),
        (twin.lines(), "spliced in from another run"),
    ]:
        run.record.write_bytes(b"".join(lines))
        refused(run.resume(), "the record of work", reason)
        refused(run.verify(), reason)
        assert not run.workspace().exists()
    assert "error" in user_box.joulebox("durable", "list", "--json").ok().json[1]
    run.record.write_bytes(start + executed + suspended + b'{"half a line')
    run.resume().ok()
    run.verify().ok()


def test_s14_a_run_stays_in_its_image_and_refuses_a_drifted_manifest(box):
    project = Project(box, entry("opt/version", "one\n"))
    declare = functools.partial(project.declare, mounts=[BIND])
    declare(containerEnv={"A": "b"})
    box.write("data/empty")
    options = "--environment", ".", "--read", "data"
    run = started(box, *options)
    script = "cat /data/empty /opt/version && echo $A"
    assert run.sh(script, cwd="/").ok().out == "one\nb\n"
    manifest = box.joulebox("manifest", ".", "--json").ok().json["id"]
    assert run.suspend("--json").ok().json["snapshot"]["manifest"] == manifest

    declare(containerEnv={"A": "c"})
    refused(run.resume(), "manifest has drifted", manifest)
    declare(containerEnv={"A": "b"}, name="only cosmetic")
    project.layout.tag(project.layout.image(base(), layer(entry("opt/version", "two\n"))))
    run.resume().ok()
    assert run.sh(script).ok().out == "one\nb\n"
    assert run.facts()["unit"]["image"] == project.digest
    declare()
    refused(run.sh("true"), "manifest has drifted", status=125)
    run.suspend().ok()

    run.export("work.run").ok()
    copy = Run(box, "copy")
    refused(copy.import_("work.run"), "add its --environment")
    refused(copy.import_("work.run", *options), "manifest has drifted")
    declare(containerEnv={"A": "b"})
    copy.import_("work.run", *options).ok()
    copy.resume().ok()
    assert copy.sh(script).ok().out == "one\nb\n"
