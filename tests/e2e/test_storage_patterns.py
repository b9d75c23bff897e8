"""Patterns and carve-outs: what they allow, and that no other name or moment gives more."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from files import LONG_AGO, attempt, check, names, snapshot
from harness import TIER

CARVED = ["--rw", ".", "--deny", ".env", "--deny", "**/*.key", "--deny-write", ".git/hooks"]


@pytest.fixture
def box(storage_box):
    return storage_box


def changes(path):
    return [
        f"append('{path}')",
        f"os.truncate('{path}', 0)",
        f"os.open('{path}', os.O_RDONLY | os.O_TRUNC)",
        f"os.chmod('{path}', 0o600)",
        f"os.fchmod(os.open('{path}', os.O_RDONLY), 0o600)",
        f"os.utime('{path}', ({LONG_AGO}, {LONG_AGO}))",
        f"os.utime(os.open('{path}', os.O_RDONLY), ({LONG_AGO}, {LONG_AGO}))",
        f"os.chown('{path}', os.getuid(), os.getgid())",
        f"os.link('{path}', 'linked'); os.unlink('linked')",
        f"os.rename('{path}', 'moved'); os.rename('moved', '{path}')",
        f"write('other'); os.rename('other', '{path}')",
        f"os.unlink('{path}')",
    ]


def test_s5_2_a_pattern_grants_its_matches_old_and_new_and_nothing_beside_them(box):
    for name in ("a/old.txt", "a/old.key", "top.txt", "a/deep/old.txt"):
        box.write(name, "old")
    check(
        box,
        *["--rw", "*/*.txt"],
        allowed=[
            "assert read('a/old.txt') == 'old'",
            "write('a/new.txt')",
            "os.rename('a/old.txt', 'a/.moved.txt')",
            "assert 'a' in os.listdir() and 'new.txt' in os.listdir('a')",
        ],
        denied=[
            *(f"read('{name}')" for name in ("a/old.key", "top.txt", "a/deep/old.txt")),
            *("write('a/a.key')", "os.mkdir('b')", "os.listdir('a/deep')"),
            *("os.rename('a/old.key', 'a/key.txt')", "os.link('a/old.key', 'a/key.txt')"),
            "os.rename('a/deep', 'a/deep.txt')",
            "assert os.access('a/old.key', os.R_OK)",
        ],
    )
    assert names(box.work / "a") == [".moved.txt", "deep", "deep/old.txt", "new.txt", "old.key"]


def test_a_shell_expands_a_pattern_that_is_granted_only_for_deleting(box):
    for name in ("a.tmp", "b.tmp", "kept"):
        box.write(name)
    box.sh("rm *.tmp && ! rm -f kept && ! cat kept", "--delete", "*.tmp").ok()
    assert names(box.work) == ["kept"]


@pytest.mark.users_in_turn
@pytest.mark.parametrize("path", [".env", "sub/a.key", ".git/hooks/hook"])
def test_s5_2_a_carved_file_cannot_be_changed_in_any_way(box, path):
    box.write(path, "old")
    box.write("other", "new")
    before = snapshot(box.work)
    reading = {"allowed" if "hooks" in path else "denied": [f"read('{path}')"]}
    check(box, *CARVED, **reading)
    check(box, *CARVED, denied=changes(path))
    assert snapshot(box.work) == before
    box.write("free", "old")
    check(box, *CARVED, allowed=changes("free"))


def test_s5_2_a_carved_path_that_does_not_exist_cannot_be_made_or_diverted(box):
    check(
        box,
        *CARVED,
        denied=[
            *("write('.env')", "os.mkdir('.env')", "os.symlink('x', '.env')", "os.mkfifo('a.key')"),
            "os.makedirs('x/hooks'); write('x/hooks/hook'); os.rename('x', '.git')",
            "os.symlink('x', '.git')",
            "os.symlink('x', 'link'); os.rename('link', '.git')",
            "os.makedirs('.git/hooks')",
        ],
        allowed=["write('.git/config')", "os.rename('x', 'y')"],
    )
    assert names(box.work) == [".git", ".git/config", "link", "y", "y/hooks", "y/hooks/hook"]


@pytest.mark.parametrize("carve", ["up/secrets", "up/s*"])
def test_s5_2_a_denied_folder_is_closed_and_its_parent_stays_where_it_is(box, carve):
    box.write("up/secrets/deep/file", "old")
    box.write("up/plain/file", "old")
    check(
        box,
        *["--rw", ".", "--deny", carve, "--read", "up/secrets/deep"],
        denied=[
            *("os.listdir('up/secrets')", "read('up/secrets/deep/file')", "write('up/secrets/a')"),
            *("os.rename('up', 'down')", "os.rename('up/secrets', 'out')"),
            "os.rename('up/secrets/deep', 'out')",
        ],
        allowed=["os.rename('up/plain', 'out')", "read('out/file')"],
    )


def test_s5_2_no_other_name_leads_to_a_denied_file(box):
    box.write("sub/a.key", "old")
    box.write("sub/a.txt", "old")
    setup = ["os.dup2(os.open('sub', os.O_PATH), 50)", "os.symlink('sub', 'folder')"]
    for kind, number in (("key", 51), ("txt", 52)):
        setup += [f"os.dup2(os.open('sub/a.{kind}', os.O_PATH), {number})"]
        setup += [f"os.symlink('{box.work}/sub/a.{kind}', '/tmp/{kind}')"]

    def steps(kind, number):
        folders = ["folder", "sub/../sub/.", ".//sub/", "/proc/self/fd/50", "/dev/fd/50/../sub"]
        folders += ["/proc/thread-self/cwd/sub", f"/proc/self/root/../..{box.work}/sub"]
        routes = [f"{folder}/a.{kind}" for folder in folders]
        routes += [f"/tmp/{kind}", f"/proc/self/fd/{number}", f"/dev/fd/{number}"]
        return [
            *(f"{verb}('{route}')" for route in routes for verb in ("read", "append")),
            f"os.open('a.{kind}', os.O_RDONLY, dir_fd=50)",
            f"os.chmod('/proc/self/fd/{number}', 0o600)",
            f"os.link('/dev/fd/{number}', 'got-{kind}', src_dir_fd=50, follow_symlinks=True)",
        ]

    allowed = setup + steps("txt", 52)
    seen = attempt(box, allowed + steps("key", 51), *CARVED)
    assert [step for step in seen if seen[step] == "ok"] == allowed
    assert snapshot(box.work)["sub/a.key"][:3] == ("-rw-r--r--", 1, b"old")


def test_s5_2_what_the_host_makes_or_replaces_during_the_run_is_judged_too(box):
    box.write(".env", "secret")
    box.write("private/file", "secret")
    script = """
        import errno, os, sys
        held = os.open('.env', os.O_PATH)
        print('up', flush=True)
        for path in [*sys.stdin.read().split(), f'/proc/self/fd/{held}']:
            try: print(open(path).read())
            except OSError as error: assert error.errno in (errno.EACCES, errno.ESTALE)  # at S5
    """
    program = box.write(box.home / "program.py", "if 1:" + script)
    options = [*CARVED, "--deny", "private", "--deny", "later", "--read", program]
    process = box.popen(*options, "python3", program, stdin=subprocess.PIPE)
    assert process.line() == "up\n"
    shutil.rmtree(box.work / "private")
    box.write("draft", "secret").rename(box.work / ".env")
    for name in ("private/file", "later/file", "new/a.key"):
        box.write(name, "secret")
    box.write("new/a.txt", "plain")
    asked = b".env private/file later/file new/a.key new/a.txt"
    assert process.finish(asked).ok().out == "plain\n"


@pytest.mark.parametrize("call", ["read", "write", "chmod", "exec"])
def test_s5_2_changing_the_path_during_a_call_gains_nothing(make_box, uid, probe, call):
    box = make_box(uid)
    for name, program in (("good", "true"), ("evil", "false")):
        content = Path("/bin", program).read_bytes() if call == "exec" else name
        box.write(f"a.{name}", content, 0o755)
    before = snapshot(box.work)["a.evil"]
    result = box.run("--rw", ".", "--deny", "*.evil", probe("flip"), call, "a.good", "a.evil").ok()
    good, evil = map(int, result.out.split())
    assert good and not evil
    assert snapshot(box.work)["a.evil"] == before


def test_s5_2_only_a_program_that_may_be_read_is_executed(box):
    for name in ("yes", "no"):
        shutil.copy("/bin/true", box.work / name)
    box.write("script", "#!./no\n", 0o755)
    script = "./yes && cp yes new && ./new && ! ./no && ! ./script"
    result = box.sh(script, "--rw", ".", "--deny", "no").ok()
    assert "./no: Permission denied" in result.err
    box.sh("./yes && ! ./no", "--read", "y*").ok()
    assert "--deny" in box.run("--read", ".", "--deny", "no", "./no").expect(126).err


@pytest.mark.skipif(TIER == "S5", reason="no denied file enters a guest")
def test_s5_2_a_process_that_may_have_loaded_a_denied_file_cannot_be_looked_into(user_box):
    code = """
        import ctypes, os
        if (child := os.fork()) == 0:
            os.read(os.pipe()[0], 1)
        word = ctypes.c_long()
        span = (ctypes.c_size_t * 2)(ctypes.addressof(word), 8)
        print(ctypes.CDLL(None).process_vm_readv(child, span, 1, span, 1, 0))
        open('/proc/self/mem')
        open(f'/proc/{child}/mem')
    """
    assert user_box.python(code, "--rw", ".").ok().out == "8\n"
    result = user_box.python(code, *CARVED).expect(1)
    assert result.out == "-1\n"
    assert "PermissionError" in result.err and "self" not in result.err


def test_s5_2_carve_outs_hold_together_with_lists_of_programs_and_a_mount(user_box):
    user_box.write("true", Path("/bin/true").read_bytes() + b"changed", 0o755)
    user_box.write("a.key")
    options = [*CARVED, "--mount", ".:/workspace", "--allow-exec", "cat", "--allow-exec", "true"]
    script = "cat /workspace/true > /dev/null && ! cat /workspace/a.key && ! /workspace/true"
    user_box.sh(f"/bin/true && {script}", *options).ok()


def test_one_system_program_can_be_denied(user_box):
    user_box.sh("ls / && ! id", "--deny", "/usr/bin/id").ok()


def test_s5_2_a_folder_that_does_not_exist_yet_needs_no_granted_parent(box):
    box.write("private", "old")
    script = """
        set -e; mkdir -p out/deep; cp /bin/true out/deep/; out/deep/true; ls out
        ! mkdir other && ! cat private && ! ls . && ! touch private
    """
    assert box.sh(script, "--rw", "out/").ok().out == "deep\n"
    assert names(box.work) == ["out", "out/deep", "out/deep/true", "private"]


def test_s5_2_a_carve_out_that_names_a_link_keeps_the_link_and_its_target(box):
    box.write("real", "old")
    (box.work / ".env").symlink_to("real")
    denied = ["read('.env')", "read('real')", "os.unlink('.env')"]
    check(box, "--rw", ".", "--deny", ".env", denied=denied, allowed=["write('new')"])
    storage = {"read": [f"{box.work}/**"], "deny": [f"{box.work}/.env"]}
    grants = box.write(box.home / "grants", json.dumps({"extends": "default", "storage": storage}))
    assert f"also carve out {box.work}/real" in box.run("--grants", grants, "true").expect(125).err


@pytest.mark.parametrize("carve", [".git/hooks", ".git/hooks/", ".git/h*"])
def test_s5_2_every_link_on_the_way_to_a_carve_out_stays(user_box, carve):
    user_box.write("shared/hook", "old")
    user_box.write("real/config", "old")
    links = {".git": "middle", "middle": "real"}
    if "*" in carve:
        user_box.write("real/hooks/hook", "old")
    else:
        links["real/hooks"] = "../shared"
    for link, target in links.items():
        (user_box.work / link).symlink_to(target)
    steps = ["os.unlink('{}')", "os.rename('{}', 'moved')", "write('f'); os.rename('f', '{}')"]
    check(
        user_box,
        *["--rw", ".", "--deny-write", carve],
        denied=[
            "append('.git/hooks/hook')",
            *(step.format(link) for link in links for step in steps),
        ],
        allowed=["append('.git/config')", "os.symlink('real', 'free'); os.unlink('free')"],
    )


@pytest.mark.parametrize(("carve", "left"), [("*/secret", "*"), ("[ab]/s[e]cret", "[ab]/s[e]cret")])
def test_s5_2_a_name_spelt_like_a_carve_out_does_not_take_its_place(user_box, carve, left):
    user_box.write("a/secret")
    user_box.write("a/plain")
    user_box.write(f"{left}/secret")
    denied = ["read('a/secret')", f"read('{left}/secret')"]
    check(user_box, "--rw", ".", "--deny", carve, denied=denied, allowed=["read('a/plain')"])


def test_a_carve_out_may_name_a_file_that_is_no_valid_pattern(user_box):
    user_box.write("a[b")
    check(user_box, "--rw", ".", "--deny", "a[b", denied=["read('a[b')"], allowed=["write('a')"])


@pytest.mark.parametrize("option", ["--deny", "--deny-write"])
@pytest.mark.parametrize("carve", ["{.env,.envrc}", ".env.{a,b}", "{a,b}/*.key", "*.{key,pem}"])
def test_a_carve_out_with_a_choice_in_braces_is_refused(user_box, option, carve):
    assert "choice in braces" in user_box.run("--rw", ".", option, carve, "true").expect(125).err


def test_a_carve_out_may_name_braces_themselves(user_box):
    user_box.write("{a,b}/secret")
    carves = ["--deny", "{a,b}/secret", "--deny", "[{]c,d}", "--deny", "{e}"]
    denied = ["read('{a,b}/secret')", "write('{c,d}')", "write('{e}')"]
    check(user_box, "--rw", ".", *carves, denied=denied, allowed=["write('c')"])


@pytest.mark.skipif(TIER == "S5", reason="a guest follows links itself")
def test_a_path_that_would_keep_the_broker_walking_is_refused(user_box):
    climb = "os.listdir('b/../' * {} + 'b')"
    steps = ["os.makedirs('/tmp/' + 'a/' * 500 + 'b'); os.chdir('/tmp/' + 'a/' * 500)"]
    steps += [climb.format(50), climb.format(500)]
    assert list(attempt(user_box, steps, *CARVED).values()) == ["ok", "ok", "ELOOP"]


def test_a_final_slash_leads_through_a_link(user_box):
    user_box.write("real/file")
    (user_box.work / "link").symlink_to("real")
    script = "find link/ && touch -h link/ && ! rmdir link/ && ! mv link/ moved"
    assert user_box.sh(script, *CARVED).ok().out == "link/\nlink/file\n"


def test_a_denial_names_the_option_to_add_or_to_drop(user_box):
    work = user_box.work
    for name in ("a.key", "a.txt", "private/file", "lock"):
        user_box.write(name)
    options = ["--read", ".", "--deny", "*.key", "--deny", "private", "--deny-write", "lock"]
    script = "cat a.key private/file; rm -f lock a.txt"
    result = user_box.sh(script, *options, "--delete", "l*", quiet=False).expect(1)
    assert {denial["target"]: denial["allow_with"] for denial in result.report["denials"]} == {
        f"{work}/a.key": f"without --deny '{work}/*.key'",
        f"{work}/private/file": f"without --deny {work}/private",
        f"{work}/lock": f"without --deny-write {work}/lock",
        f"{work}/a.txt": f"--delete {work}/a.txt",
    }
    assert f"denied {work}/lock: allow it by running without --deny-write" in result.err


def test_an_explained_run_names_the_hosts_paths_and_no_grant_that_a_carve_out_beats(user_box):
    work = user_box.work
    for name in ("a.txt", "b.txt", "a.key"):
        user_box.write(name)
    options = ["--explain", "--read", "*.txt", "--deny", "b.txt", "--mount", ".:/workspace"]
    result = user_box.sh("cd /workspace; cat *", *options).expect(1)
    assert sorted(denial["allow_with"] for denial in result.report["denials"]) == [
        f"--read {work}/a.key",
        f"without --deny {work}/b.txt",
    ]


def test_s7_4_the_state_folder_stays_hidden_under_a_pattern(box):
    box.run("true").ok()
    hidden = [f"read('{path}')" for path in box.state.rglob("*") if path.is_file()]
    moves = [f"os.rename('{box.state}', '{box.root}/moved')", f"write('{box.state}/new')"]
    check(box, "--rw", f"{box.root}/**/*", denied=hidden + moves, allowed=["write('new')"])


def test_s7_4_no_rename_replaces_a_link_to_the_state_folder(user_box):
    user_box.run("true").ok()
    user_box.write("sub/file")
    link = user_box.work / "link"
    link.symlink_to(user_box.state)
    replace = "os.symlink('sub', 'sub/{0}'); os.rename('sub/{0}', '{0}')"
    check(
        user_box,
        *["--write", ".", "--rw", "sub", "--deny", "sub/.env"],
        denied=[replace.format("link")],
        allowed=[replace.format("free")],
        env={"JOULEBOX_HOME": str(link)},
    )
    assert link.resolve() == user_box.state


def test_patterns_and_carve_outs_leave_no_placeholder(box):
    os.utime(box.work, (LONG_AGO, LONG_AGO))
    box.run(*CARVED, "--rw", "*.txt", "true").ok()
    box.run("--rw", "out/", "true").ok()
    assert box.work.stat().st_mtime == LONG_AGO
