"""--mount shows a granted folder at another path, where the grants on the host's path decide."""

import pytest
from files import check, names

PLACES = ["/workspace", "/srv/deep/er", "/tmp/project", "/home/user/project"]


@pytest.mark.parametrize("at", PLACES)
@pytest.mark.parametrize("grants", ["--rw .", "--rw . --deny .env", "--rw **/*"])
def test_a_mounted_folder_can_be_the_working_directory(box, at, grants):
    box.write("run", '#!/bin/sh\npwd; echo "$0"; cat "$1" > copy; mkdir d; mv copy d/', 0o755)
    data = box.write("data", "content")
    result = box.run(*grants.split(), "--mount", f".:{at}", "--cwd", at, "./run", f"{at}/data").ok()
    assert result.out == f"{at}\n{at}/./run\n"
    assert (box.work / "d/copy").read_text() == "content"
    entrypoint = result.unit["entrypoint"]
    assert (entrypoint["cwd"], entrypoint["mounts"]) == (at, {at: str(box.work)})
    assert list(entrypoint["inputs"]) == [str(data)]
    box.joulebox("verify", "last").ok()


@pytest.mark.users_in_turn
@pytest.mark.parametrize("at", ["/workspace", "/tmp/project"])
@pytest.mark.parametrize(
    "grants, allowed",
    [
        ("--read .", {"read"}),
        ("--write .", {"append"}),
        ("--read . --write sub", {"read", "append"}),
        ("--read . --delete .", {"read", "os.unlink"}),
        ("--rw . --deny sub/file", set()),
        ("--rw . --deny sub", set()),
        ("--rw . --deny-write sub/f*", {"read"}),
        ("--write */file", {"append"}),
    ],
)
def test_s5_2_a_mount_gives_no_more_than_the_grant(storage_box, at, grants, allowed):
    storage_box.write("sub/file")
    steps = {verb: f"{verb}('{at}/sub/file')" for verb in ("read", "append", "os.unlink")}
    check(
        storage_box,
        *[*grants.split(), "--mount", f".:{at}"],
        allowed=[step for verb, step in steps.items() if verb in allowed],
        denied=[step for verb, step in steps.items() if verb not in allowed],
    )


@pytest.mark.parametrize("carve", [[], ["--deny", "x"]], ids=["kernel", "broker"])
def test_s7_4_the_state_folder_is_hidden_in_a_mount_too(box, carve):
    box.run("true").ok()
    before = names(box.state)
    hidden = [f"read('/all/state/{name}')" for name in before if (box.state / name).is_file()]
    check(
        box,
        *["--rw", box.root, *carve, "--mount", f"{box.root}:/all"],
        denied=[*hidden, "os.rename('/all/state', '/all/moved')", "os.rmdir('/all')"],
        allowed=["write('/all/work/new')", "assert 'usr' in os.listdir('/all/..')"],
    )


def test_a_mounted_folder_stays_where_it_is(box):
    box.write("up/shown/file")
    box.write("up/other/file")
    check(
        box,
        *["--rw", ".", "--mount", "up/shown:/shown"],
        denied=["os.rename('up', 'down')", "os.rename('up/shown', 'up/moved')"],
        allowed=["os.rename('up/other', 'up/moved')", "append('/shown/file')"],
    )


@pytest.mark.parametrize(
    "options, words",
    [
        ("--mount .:/workspace", "not granted"),
        ("--rw . --deny . --mount .:/workspace", "not granted"),
        ("--rw . --mount .:/job --deny /job/.env", "keep nothing back: write /"),
        ("--rw . --mount .:/job --deny-write /job/**/*.c", "/work/**/*.c"),
        ("--rw . --mount .", "DIR:AT"),
        ("--rw . --mount .:/workspace:ro", "DIR:AT"),
        ("--rw . --mount absent:/workspace", "folder that exists"),
        ("--rw . --mount .:/a/../b", "absolute path"),
        ("--rw . --mount .:/", "its own"),
        ("--rw . --mount .:/proc/x", "its own"),
        ("--rw . --mount .:/tmp", "would cover /tmp"),
        ("--rw . --mount .:/usr/src/app", "has /usr already"),
        ("--rw . --mount .:/a --mount .:/a/b", "overlaps"),
    ],
)
def test_a_mount_that_cannot_be_made_is_refused(user_box, options, words):
    assert words in user_box.run(*options.split(), "true").expect(125).err


def test_s1_takes_on_a_jail_for_a_mount_or_a_pattern_and_s0_refuses_one(user_box):
    user_box.write("a.txt", "content")
    user_box.write("a.key")
    options = ["--read", "*.txt", "--mount", ".:/workspace", "cat", "/workspace/a.txt"]
    assert user_box.run("--tier", "S1", *options, "/workspace/a.key").expect(1).out == "content"
    assert user_box.run("--tier", "S1", "--read", ".", *options[2:]).ok().out == "content"
    assert "--mount" in user_box.run("--tier", "S0", *options).expect(125).err
