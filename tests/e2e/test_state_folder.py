"""No grant reaches the state folder, which holds the signing key (§7.4)."""

import json
import shutil

import pytest
from files import attempt, check


@pytest.fixture
def box(storage_box):
    """The state folder lies two levels down in the working directory, and has been used."""
    storage_box.state = storage_box.env["JOULEBOX_HOME"] = storage_box.work / "a/b/state"
    storage_box.write("a/b/beside", "old")
    storage_box.run("true").ok()
    return storage_box


def reads(folder):
    return [f"read('{folder}/{name}')" for name in ("key.json", "runs.jsonl", "sequence.json")]


def expect_same_key_and_valid_log(box, key):
    assert (box.state / "key.json").read_bytes() == key
    box.joulebox("log", "verify").ok()


@pytest.mark.users_in_turn
@pytest.mark.parametrize("folder", ["a/b", "a", "."])
@pytest.mark.parametrize(
    "options",
    [["--rw"], ["--read", "--write"], ["--read", "--delete"]],
    ids=["all", "no-delete", "no-write"],
)
def test_s7_4_a_grant_of_a_folder_above_leaves_it_out(box, options, folder):
    key = (box.state / "key.json").read_bytes()
    check(
        box,
        *(word for option in options for word in (option, folder)),
        denied=[
            *reads("a/b/state"),
            "append('a/b/state/runs.jsonl')",
            "write('a/b/state/trusted.json')",
            "os.truncate('a/b/state/key.json', 0)",
            "os.unlink('a/b/state/key.json')",
            "os.link('a/b/state/key.json', 'a/b/copy')",
            "os.chmod('a/b/state', 0o777)",
            "os.rmdir('a/b/state')",
            "os.rename('a/b/state', 'a/b/moved')",
            "os.rename('a/b', 'a/moved')",
            "os.rename('a', 'moved')",
        ],
        allowed=["read('a/b/beside')"],
    )
    expect_same_key_and_valid_log(box, key)


def test_the_folders_above_it_are_otherwise_as_granted(box):
    steps = ["write('a/new')", "os.rename('a/b/beside', 'a/b/renamed')", "os.unlink('a/new')"]
    check(box, "--rw", ".", allowed=[*steps, "os.mkdir('other')", "os.rename('other', 'moved')"])


def test_s7_4_a_grant_to_read_everything_leaves_it_out(make_box, uid):
    box = make_box(uid)
    beside = box.write("beside")
    routes = [box.state, f"/proc/self/root{box.state}", f"/proc/1/root{box.state}"]
    denied = [step for route in routes for step in reads(route)]
    box.run("true").ok()
    check(box, "--read", "/", denied=denied, allowed=[f"read('{beside}')"])


def test_s7_4_it_is_out_of_reach_on_first_use(box):
    shutil.rmtree(box.work / "a")
    steps = ["write('a/b/state/trusted.json')", "os.rename('a', 'moved')"]
    check(box, "--rw", ".", denied=[*reads("a/b/state"), *steps], allowed=["write('new')"])
    box.joulebox("verify", "last").ok()


def test_s7_4_the_links_that_lead_to_it_cannot_be_replaced(box):
    key = (box.state / "key.json").read_bytes()
    (box.work / "links").mkdir()
    (box.work / "links/first").symlink_to("../second")
    (box.work / "second").symlink_to("a/b")
    (box.work / "unrelated").symlink_to("a/b")
    box.env["JOULEBOX_HOME"] = box.work / "links/first/state"
    check(
        box,
        *["--rw", "."],
        denied=[
            *reads("links/first/state"),
            *reads("unrelated/state"),
            "os.unlink('links/first')",
            "os.unlink('second')",
            "os.rename('second', 'moved')",
            "os.rename('links', 'moved')",
            "os.replace('unrelated', 'second')",
        ],
        allowed=["read('links/first/beside')", "os.unlink('unrelated')"],
    )
    expect_same_key_and_valid_log(box, key)


def test_s7_4_the_default_folder_is_out_of_reach_while_another_is_in_use(box):
    box.run("true", env={"JOULEBOX_HOME": None}).ok()
    default = box.home / ".local/state/joulebox"
    assert json.loads((default / "key.json").read_bytes())["seed_hex"]
    check(box, "--rw", "~", denied=reads(default), allowed=[f"write('{default.parent}/other')"])


def test_s7_4_a_bind_mount_does_not_show_it_again(box):
    (box.work / "alias").mkdir()
    mount = ["unshare", "-Urm", "sh", "-c", 'mount --bind a alias && exec "$@"', "sh"]
    steps = [*reads("alias/b/state"), "read('alias/b/beside')"]
    seen = attempt(box, steps, "--read", "alias", wrapper=mount)
    assert [outcome == "ok" for outcome in seen.values()] == [False, False, False, True]


@pytest.mark.parametrize(
    "options",
    ["--read a/b/state", "--read a/b/state/key.json", "--write link/new", "--read . --input a"],
)
def test_s7_4_naming_it_is_refused(box, options):
    (box.work / "link").symlink_to(box.state)
    assert str(box.state) in box.run(*options.split(), "true").expect(125).err


def test_s7_4_the_key_is_not_hashed_as_an_input(box):
    result = box.run("--read", ".", "echo", "a/b/state/key.json", "a/b/beside").ok()
    assert list(result.unit["entrypoint"]["inputs"]) == [f"{box.work}/a/b/beside"]


def test_s7_4_starting_in_it_shows_nothing(box):
    result = box.run("--read", box.work, "cat", "key.json", cwd=box.state)
    assert result.status != 0
    assert result.stdout == b""
