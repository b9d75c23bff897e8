"""Where one grant ends: nesting, new files, links, renames and other ways to name a path."""

import itertools
import os
import socket
import stat
import subprocess

import pytest
from files import LONG_AGO, attempt, check, names, shares_a_kernel, snapshot


@pytest.fixture
def box(storage_box):
    return storage_box


def test_s5_2_a_nested_grant_adds_its_modes_there_alone(box):
    for name in ("top", "out/old", "out/tmp/old", "one", "outside/old"):
        box.write(name, "old")
    check(
        box,
        *["--read", ".", "--write", "out", "--delete", "out/tmp", "--write", "one"],
        allowed=[
            "read('out/old')",
            "write('out/new')",
            "os.unlink('out/tmp/old')",
            "append('one')",
        ],
        denied=["append('top')", "write('new')", "os.unlink('out/old')", "write('outside/new')"],
    )
    assert names(box.work) == [
        "one",
        "out",
        "out/new",
        "out/old",
        "out/tmp",
        "outside",
        "outside/old",
        "top",
    ]
    assert (box.work / "one").read_text() == "oldnew"


def test_s5_2_a_readable_part_of_a_write_only_folder(box):
    box.write("private", "old")
    box.write("public/file", "old")
    check(
        box,
        *["--write", ".", "--read", "public"],
        allowed=["read('public/file')", "append('public/file')", "append('private')"],
        denied=["read('private')", "os.listdir()", "os.link('private', 'public/link')"],
    )


def test_a_narrower_grant_takes_nothing_from_a_wider_one(box):
    box.write("sub/file")
    steps = ["append('sub/file')", "os.rename('sub/file', 'file')", "os.rmdir('sub')"]
    check(box, "--rw", ".", "--read", "sub", "--read", "sub/file", allowed=steps)
    assert names(box.work) == ["file"]


@pytest.mark.parametrize("around", [[], ["--read", "."]], ids=["alone", "in-a-readable-folder"])
def test_s5_2_a_file_that_does_not_exist_yet_reaches_the_host(box, around):
    check(
        box,
        *[*around, "--write", "out.txt"],
        denied=["write('other.txt')", "os.mkdir('folder')", "os.stat('out.txt')"],
        allowed=["write('out.txt')", "append('out.txt')", "assert os.stat('out.txt').st_size == 6"],
    )
    assert names(box.work) == ["out.txt"]
    assert (box.work / "out.txt").read_text() == "newnew"
    assert (box.work / "out.txt").stat().st_uid == box.uid


WAYS_TO_WRITE = [
    "echo new > out",
    "echo new | tee out",
    "cp /tmp/new out",
    "cp -p /tmp/new out",
    "install -m 644 /tmp/new out",
    "cp /tmp/new /tmp/copy; mv /tmp/copy out",
    "touch out; chmod 644 out; truncate -s 0 out; echo new >> out",
    "rm -f out; test ! -e out; echo old > out; rm out; echo new > out",
    "tar -C /tmp -c --transform s/new/out/ new | tar -x",
]


@pytest.mark.users_in_turn
@pytest.mark.parametrize("around", [[], ["--read", "."]], ids=["alone", "in-a-readable-folder"])
@pytest.mark.parametrize("exists", [False, True], ids=["new", "existing"])
def test_ordinary_tools_write_the_one_file_that_is_granted(box, around, exists):
    for way in WAYS_TO_WRITE:
        out = box.write("out", "old")
        if not exists:
            out.unlink()
        script = f"set -e; echo new > /tmp/new; {way}; test -f out; cmp out /tmp/new"
        box.sh(script, *around, "--rw", "out").ok()
        assert (names(box.work), out.read_text()) == (["out"], "new\n"), way


@pytest.mark.parametrize("option", ["--write", "--rw"])
def test_s5_2_a_new_file_directly_in_tmp_reaches_the_host_and_the_rest_stays_private(
    make_box, uid, option
):
    box = make_box(uid, "/tmp")
    granted, beside = (box.root.with_suffix(suffix) for suffix in (".out", ".other"))
    try:
        steps = [f"write('{granted}')", f"write('{beside}')", f"assert read('{beside}') == 'new'"]
        check(box, option, granted, allowed=steps)
        assert granted.read_text() == "new"
        assert not beside.exists()
    finally:
        granted.unlink(missing_ok=True)
        beside.unlink(missing_ok=True)


def test_s5_2_a_folder_that_does_not_exist_yet_can_be_made_in_a_readable_one(box):
    script = "mkdir -p out/deep && echo new > out/deep/file && cat out/deep/file && ! mkdir other"
    assert box.sh(script, "--read", ".", "--write", "out/").ok().out == "new\n"
    assert names(box.work) == ["out", "out/deep", "out/deep/file"]


def test_a_new_file_in_a_missing_folder_is_refused_with_the_remedy(box):
    assert "mkdir -p" in box.run("--write", "absent/out.txt", "true").expect(125).err
    assert names(box.work) == []


def test_a_granted_link_works_and_its_target_is_attested(box):
    box.write(box.home / "real/file", "content")
    (box.work / "link").symlink_to("../home/real")
    (box.work / "dangling").symlink_to("nowhere")
    result = box.sh("cat link/file; echo new > link/new", "--rw", "link").ok()
    assert result.out == "content"
    assert result.unit["grants"]["storage"]["write"] == [f"{box.home}/real/**"]
    assert (box.home / "real/new").read_text() == "new\n"
    box.run("--read", ".", "--read", "dangling", "ls").ok()


@pytest.mark.parametrize("name", ["[id]", "a*b", "with space", "a\\b", "-x", "a:b,c", "é\n"])
def test_an_odd_name_means_itself(user_box, name):
    user_box.write(f"{name}/file")
    user_box.write("i/file")
    user_box.write("ab/file")
    check(
        user_box,
        f"--rw={name}",
        allowed=[f"append({name + '/file'!r})"],
        denied=["read('i/file')", "read('ab/file')"],
    )


def test_a_tilde_is_the_callers_home(user_box):
    path = user_box.write(user_box.home / "file")
    check(user_box, "--read", "~/file", allowed=[f"read('{path}')"])


@pytest.mark.parametrize("served", [[], ["--write", "../home/new"]], ids=["kernel", "broker"])
def test_s5_2_no_other_name_for_a_path_leads_out_of_a_grant(box, served):
    private = box.write(box.home / "private", "old")
    (box.work / "host-link").symlink_to(private)
    (box.work / "host-folder").symlink_to(box.home)
    setup = [f"os.symlink('{private}', 'own-link')", "os.dup2(os.open('.', os.O_PATH), 50)"]
    routes = ["host-link", "own-link", "host-folder/private", "../home/private", str(private)]
    routes += [f"/proc/self/root{private}", f"/proc/self/root/../..{private}"]
    routes += ["/proc/self/cwd/../home/private", "/proc/self/fd/50/../home/private"]
    steps = [f"{verb}('{route}')" for route in routes for verb in ("read", "append")]

    def outcomes(*options):
        (box.work / "own-link").unlink(missing_ok=True)
        seen = attempt(box, setup + steps, "--rw", ".", *served, *options)
        assert [seen[step] for step in setup] == ["ok", "ok"]
        return [step for step in steps if seen[step] == "ok"]

    assert outcomes() == []
    assert private.read_text() == "old"
    assert outcomes("--rw", private) == steps


def test_s5_2_proc_does_not_lead_to_another_process_or_a_wider_mode(box):
    box.write("readable", "old")
    box.write("writable", "old")
    seen = attempt(
        box,
        [
            "os.dup2(os.open('readable', os.O_RDONLY), 50)",
            "os.dup2(os.open('writable', os.O_WRONLY), 51)",
            "read('/proc/self/fd/50')",
            "append('/proc/self/fd/51')",
            "append('/proc/self/fd/50')",
            "os.chmod('/proc/self/fd/50', 0o600)",
            "read('/proc/self/fd/51')",
            "os.link('/proc/self/fd/51', '/tmp/copy', src_dir_fd=50, follow_symlinks=True)",
            f"os.listdir('/proc/1/root{box.home}')",
        ],
        *["--read", "readable", "--write", "writable"],
    )
    assert [outcome == "ok" for outcome in seen.values()] == [True] * 4 + [False] * 5, seen
    assert snapshot(box.work)["readable"][:3] == ("-rw-r--r--", 1, b"old")


def test_s5_2_a_link_at_a_new_name_does_not_turn_the_grant_elsewhere(box):
    private = box.write(box.home / "private", "old")
    steps = [f"os.symlink('{private}', 'out')", "append('out')", "os.chmod('out', 0o600)"]
    attempt(box, [*steps, "os.truncate('out', 0)"], "--rw", "out")
    assert snapshot(box.home)["private"][:3] == ("-rw-r--r--", 1, b"old")


def test_s5_2_neither_a_link_nor_a_rename_gives_a_file_more_access(box):
    for folder in ("all", "readable", "blind", "kept"):
        box.write(f"{folder}/file", "old")
        box.write(f"{folder}/sub/file", "old")
    before = snapshot(box.work)
    check(
        box,
        *["--rw", "all", "--read", "readable", "--write", "blind", "--delete", "blind"],
        *["--read", "kept", "--write", "kept"],
        denied=[
            f"os.{verb}('{source}/{name}', '{target}/taken')"
            for source in ("readable", "blind", "kept")
            for target in ("all", "/tmp")
            for verb, name in [("link", "file"), ("rename", "file"), ("rename", "sub")]
        ],
    )
    assert snapshot(box.work) == before


def test_s5_2_a_rename_within_a_folder_does_not_reach_a_nested_grant(box):
    box.write("private", "old")
    box.write("public/file", "old")
    check(
        box,
        *["--write", ".", "--delete", ".", "--read", "public", "--rw", "new"],
        denied=[
            "os.rename('private', 'public/taken')",
            "os.rename('private', 'new')",
            "os.link('private', 'new')",
        ],
        allowed=["os.rename('private', 'renamed')"],
    )


def test_mv_works_between_two_grants(box):
    box.write("in/file", "content")
    box.write("out/old")
    box.run("--rw", "in", "--rw", "out", "mv", "in/file", "out/").ok()
    assert names(box.work) == ["in", "out", "out/file", "out/old"]


@pytest.mark.parametrize("option", ["--read", "--rw"])
@shares_a_kernel
def test_s5_2_a_socket_of_the_host_can_be_reached_only_where_writing_is_granted(box, option):
    step = "import socket; socket.socket(socket.AF_UNIX).connect('server')"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.work / "server"))
        server.listen()
        check(box, option, ".", **{"allowed" if option == "--rw" else "denied": [step]})


def test_a_set_uid_file_cannot_be_left_on_the_host_nor_a_set_gid_one_by_root(box):
    bits = [stat.S_ISUID, stat.S_ISGID] if box.uid == 0 else [stat.S_ISUID]
    ways = [
        "os.open('new', os.O_WRONLY | os.O_CREAT, {})",
        "os.mknod('new', 0o100000 | {})",
        "write('new'); os.chmod('new', {})",
        "os.fchmod(os.open('new', os.O_WRONLY | os.O_CREAT, 0o600), {})",
    ]
    new = box.work / "new"
    for bit, grant, way in itertools.product(bits, [".", "new"], ways):
        attempt(box, [way.format(0o750 | bit)], "--rw", grant)
        assert not (new.exists() and new.stat().st_mode & bit), way
        new.unlink(missing_ok=True)
        check(box, "--rw", grant, allowed=[way.format(0o750)])
        assert stat.S_IMODE(new.stat().st_mode) == 0o750
        new.unlink()


def test_no_placeholder_appears_during_a_run_after_it_or_after_a_kill(box):
    box.write("sub/file")
    folders = [box.work, box.work / "sub", box.home]
    for folder in folders:
        os.utime(folder, (LONG_AGO, LONG_AGO))
    options = ["--read", ".", "--write", "new.txt", "--rw", "sub/new/", "--read", "absent"]
    options += ["--rw", box.home]

    def untouched():
        """A name that came and went would have changed its folder's time."""
        return all(folder.stat().st_mtime == LONG_AGO for folder in folders)

    for end in ("finish", "kill"):
        process = box.popen(*options, "sh", "-c", "echo up; cat", stdin=subprocess.PIPE)
        assert process.line() == "up\n"
        assert untouched()
        getattr(process, end)()
        process.wait(10)
        assert untouched()


def test_a_link_that_one_run_leaves_does_not_widen_the_next(box):
    secret = box.write(box.home / "secret", "hidden")
    box.run("--rw", ".", "ln", "-s", secret, "data").ok()
    refusal = box.run("--rw", ".", "--read", "data", "cat", "data").expect(125)
    assert str(secret) in refusal.err
    assert box.run("--rw", ".", "--read", secret, "cat", "data").ok().out == "hidden"
    assert box.run("--read", "data", "cat", "data").ok().out == "hidden"


def test_a_link_at_a_name_that_is_granted_alone_is_denied_with_the_remedy(user_box):
    [denial] = user_box.sh("ln -s a out", "--write", "out").expect(1).report["denials"]
    assert denial["allow_with"] == f"--write {user_box.work}/"
    user_box.sh("ln -s a out", *denial["allow_with"].split()).ok()


def test_a_grant_of_one_name_takes_neither_a_link_nor_a_folder(box):
    box.write("in/folder/file")
    script = "! ln -s victim out && ln -s victim in/link && ! mv in/link out && ! mv in/folder out"
    box.sh(f"{script} && mv in/folder/file out", "--rw", "in", "--write", "out").ok()
    assert stat.S_ISREG((box.work / "out").lstat().st_mode)
