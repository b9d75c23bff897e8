"""Which programs a unit may run (§5.5). Each case is tried on bin/good and on bin/bad."""

import json
import os
import textwrap
from pathlib import Path

import pytest
from harness import PYTHON
from programs import LOADER, denied_ids, id_of, install, rules

KINDS = ["deny", "hashes", "names"]
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def box(limits_box, probe):
    return install(limits_box, probe)


@pytest.fixture
def one_box(user_box, probe):
    return install(user_box, probe)


def only_good_ran(box, result):
    assert result.out == "good\n", result
    assert denied_ids(result) == {id_of(box.work / "bin/bad")}


SHELL_WAYS = {
    "directly": "bin/$p",
    "by PATH": "$p",
    "renamed copy": "cp bin/$p /tmp/$p-copy; /tmp/$p-copy",
    "copy under the allowed name": "mkdir /tmp/$p; cp bin/$p /tmp/$p/good; /tmp/$p/good",
    "link under the allowed name": "mkdir /tmp/$p; ln -s $PWD/bin/$p /tmp/$p/good; /tmp/$p/good",
    "wrapper program": "env env bin/$p",
    "grandchild": 'sh -c "(bin/$p); :"',
    "loader": f"{LOADER} bin/$p",
}


@pytest.mark.users_in_turn
@each_kind
@pytest.mark.parametrize("way", SHELL_WAYS)
def test_s5_5_the_bytes_decide_however_they_are_reached(box, kind, way):
    options = rules(box, kind, "cp", "mkdir", "ln", "env", LOADER)
    only_good_ran(box, box.sh(f"for p in bad good; do {SHELL_WAYS[way]}; done", *options).ok())


@each_kind
@pytest.mark.parametrize("text", ["#!/bin/sh\nexec {}\n", "#!{}\n"], ids=["wrapper", "interpreter"])
def test_s5_5_an_allowed_script_does_not_pass_its_allowance_on(box, kind, text):
    for word in ["bad", "good"]:
        box.write(f"bin/run-{word}", text.format(box.work / "bin" / word), 0o755)
    options = rules(box, kind, "run-bad", "run-good")
    only_good_ran(box, box.sh("run-bad; run-good", *options).ok())


@each_kind
def test_s5_5_a_script_is_judged_by_its_own_bytes_too(one_box, kind):
    for word in ["bad", "good"]:
        one_box.write(f"bin/{word}", f"#!/bin/sh\necho {word}\n", 0o755)
    only_good_ran(one_box, one_box.sh("bad; good", *rules(one_box, kind)).ok())


IN_CHILDREN = """
import ctypes, os, threading
def memfd(path):
    fd = os.memfd_create("copy", 0)
    os.write(fd, open(path, "rb").read())
    again = os.open(f"/proc/self/fd/{{fd}}", os.O_RDONLY)
    os.close(fd)
    return again
for path in ["bin/bad", "bin/good"]:
    if os.fork() == 0:
        try:
            {}
        except PermissionError:
            os._exit(13)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""

CALL_WAYS = {
    "execveat": "os.execve(os.open(path, os.O_PATH), [path], {})",
    "through /proc": "os.execv(f'/proc/self/fd/{os.open(path, os.O_RDONLY)}', [path])",
    "memfd": "os.execve(memfd(path), [path], {})",
    "memfd through /dev/fd": "os.execv(f'/dev/fd/{memfd(path)}', [path])",
    "undumpable": "ctypes.CDLL(None).prctl(4, 0); os.execve(os.open(path, 0), [path], {})",
    "from a thread": "from concurrent.futures import ThreadPoolExecutor as Pool; "
    "Pool().submit(os.execv, path, [path]).result()",
}


@pytest.mark.users_in_turn
@each_kind
@pytest.mark.parametrize("way", CALL_WAYS)
def test_s5_5_a_denied_call_fails_with_eacces(box, kind, way):
    result = box.python(IN_CHILDREN.format(CALL_WAYS[way]), *rules(box, kind)).ok()
    assert result.out == "13\ngood\n0\n", result
    assert denied_ids(result) == {id_of(box.work / "bin/bad")}


@each_kind
def test_s5_5_what_was_loaded_is_killed_when_the_call_could_not_be_judged(box, kind):
    step = (
        "os.symlink(f'/proc/self/fd/{os.open(path, 0)}', link := f'/tmp/{os.getpid()}'); "
        "os.execv(link, [path])"
    )
    result = box.python(IN_CHILDREN.format(step), *rules(box, kind)).ok()
    assert result.out == "-9\ngood\n0\n", result
    assert denied_ids(result) == {id_of(box.work / "bin/bad")}


@pytest.mark.users_in_turn
@each_kind
@pytest.mark.parametrize("what", ["path", "file"])
def test_s5_5_a_swap_after_the_check_gains_nothing(box, probe, kind, what):
    swap = probe("swap")
    script = f"cp bin/good /tmp/a; cp bin/bad /tmp/b; {swap} {what} 150 /tmp/a /tmp/b"
    options = [*rules(box, kind, "cp", swap), "--read", swap]
    assert "bad" in box.sh(script, "--read", "bin", "--read", swap).ok().out.split()
    words = box.sh(script, *options).ok().out.split()
    assert "good" in words and "bad" not in words


def test_s5_5_a_memfd_cannot_be_rewritten_once_it_has_been_checked(make_box, probe):
    one_box = install(make_box(os.geteuid()), probe)
    if "census" in one_box.joulebox("plan", "--json", "true").ok().out:
        pytest.skip("without a memory cgroup a memfd is an ordinary file")
    code = """
        import os, subprocess
        fd = os.memfd_create("copy", 0)
        os.write(fd, open("bin/good", "rb").read())
        os.symlink(f"/proc/self/fd/{fd}", "/tmp/unseen")
        for path in ["/tmp/unseen", f"/proc/self/fd/{fd}"]:
            print(subprocess.run([path], pass_fds=[fd]).returncode, flush=True)
        os.pwrite(fd, b"x", 0)
    """
    result = one_box.python(code, *rules(one_box, "hashes")).expect(1)
    assert result.out == "-9\ngood\n0\n" and "PermissionError" in result.err


def test_s5_5_a_program_that_cannot_be_read_does_not_run(one_box):
    script = "cp bin/good /tmp/x; /tmp/x; chmod 111 /tmp/x; /tmp/x || echo refused"
    assert one_box.sh(script, *rules(one_box, "deny")).ok().out == "good\nrefused\n"


def test_the_supervisor_reads_nothing_for_the_unit_that_it_could_not(make_box):
    if os.geteuid() != 0:
        pytest.skip("only root can read more than its unit")
    box = make_box(0)
    os.chown(box.write("theirs", Path("/bin/true").read_bytes(), 0o711), 54321, 54321)
    code = "for path in ['theirs', '/proc/version']: attempt(os.open(path, os.O_PATH))"
    result = box.python(MAPPINGS + code, "--read", ".", "--allow-exec", "ls").ok()
    assert len(result.report["denials"]) == 2 and denied_ids(result) == {None}
    box.sh("./theirs", "--read", ".", "--deny-exec", "/bin/ls").expect(126)
    box.sh("./theirs", "--read", ".").ok()


def test_s5_5_deny_beats_allow(one_box):
    for allow in ["*", "bad", "bin/bad"]:
        options = ["--read", "bin", "--allow-exec", allow]
        assert one_box.sh("bin/bad", *options).ok().out == "bad\n"
        one_box.sh("bin/bad", *options, "--deny-exec", id_of(one_box.work / "bin/bad")).expect(126)


def test_s5_5_a_hash_allowlist_beats_names(one_box):
    for name in ["bad", "*"]:
        options = [*rules(one_box, "hashes"), "--allow-exec", name]
        result = one_box.sh("bad; good", *options, quiet=False).ok()
        only_good_ran(one_box, result)
        assert ("a bare name allows nothing" in result.err) == (name == "bad")


def test_s5_5_hashes_allow_nothing_without_exec(one_box):
    for granted, output in [(False, ""), (True, "good\n")]:
        process = {
            "exec": granted,
            "programs": [],
            "allow_hashes": [id_of(one_box.work / "bin/good")],
        }
        file = one_box.write("grants.json", json.dumps({"extends": "default", "process": process}))
        assert one_box.sh("bin/good", "--grants", file, "--read", "bin").out == output


def test_s5_5_a_name_means_the_bytes_that_it_had_at_the_start(one_box):
    options = [*rules(one_box, "names", "cp"), "--rw", "bin"]
    result = one_box.sh("good; cp bin/bad bin/good; good", *options).expect(126)
    only_good_ran(one_box, result)


def test_a_path_among_the_names_of_a_grants_file_is_refused(user_box):
    text = json.dumps({"extends": "default", "process": {"programs": ["/bin/ls"]}})
    result = user_box.run("--grants", user_box.write("grants.json", text), "true").expect(125)
    assert "process.allow_hashes" in result.err


def test_s5_5_a_denial_binds_the_program_its_interpreter_and_its_loader(one_box):
    one_box.write("script", f"#!{one_box.work}/bin/good\n", 0o755)
    for denied in ["./script", "bin/good", LOADER]:
        result = one_box.run("--read", "bin", "--deny-exec", denied, "./script").expect(125)
        assert result.out == "" and id_of(one_box.work / denied) in result.err
    for options in [["--deny-exec", "bin/bad"], ["--allow-exec", "bin/bad"]]:
        assert one_box.run("--read", "bin", *options, "./script").ok().out == "good\n"


@pytest.mark.parametrize("kind", [*KINDS, "none"])
def test_s5_5_a_denial_gives_the_id_and_the_way_to_allow_it(one_box, kind):
    bad = one_box.work / "bin/bad"
    options = ["--read", "bin", "--no-exec"] if kind == "none" else rules(one_box, kind)
    result = one_box.sh("bin/bad", *options, quiet=False).expect(126)
    remedy = {"deny": f"without --deny-exec {id_of(bad)}", "names": "--allow-exec bad"}
    remedy = remedy.get(kind, f"--allow-exec {bad}")
    assert result.report["denials"] == [
        {"resource": "process", "target": str(bad), "id": id_of(bad), "allow_with": remedy}
    ]
    assert f"denied {bad} ({id_of(bad)})" in result.err and remedy in result.err


@pytest.mark.parametrize("kind", ["hashes", "names"])
def test_s5_5_an_allowlist_does_not_run_the_loader_as_a_program(box, kind):
    result = box.sh(f"{LOADER} bin/good; bin/good", *rules(box, kind)).ok()
    assert result.out == "good\n" and denied_ids(result) == {id_of(LOADER)}


def test_s5_5_the_loader_as_the_program_does_not_sidestep_a_deny_list(box):
    options = [*rules(box, "deny"), "--no-exec", LOADER]
    assert box.run(*options, "bin/good").ok().out == "good\n"
    result = box.run(*options, "bin/bad").expect(127)
    assert result.out == "" and denied_ids(result) == {id_of(box.work / "bin/bad")}


def test_s5_5_a_denied_library_is_not_loaded(box):
    script = "for p in bad good; do cp bin/$p.so /tmp/$p; LD_PRELOAD=/tmp/$p /bin/true; done"
    result = box.sh(script, "--read", "bin", "--deny-exec", "bin/bad.so").ok()
    assert result.out == "good\n" and denied_ids(result) == {id_of(box.work / "bin/bad.so")}


@pytest.mark.parametrize("kind", ["hashes", "names"])
def test_s5_5_an_allowlist_loads_no_library_that_the_unit_can_write(box, kind):
    options = rules(box, kind, "cp", "true")
    script = "cp bin/bad.so /tmp/; for p in /tmp/bad bin/good; do LD_PRELOAD=$p.so /bin/true; done"
    result = box.sh(script, *options).ok()
    assert result.out == "good\n" and denied_ids(result) == {id_of(box.work / "bin/bad.so")}
    assert box.sh(script, *options, "--write", "bin").ok().out == ""


def test_s5_5_a_written_library_without_code_is_not_loaded_either(one_box):
    one_box.write("data.c", "int answer = 42;")
    one_box.host("cc", "-shared", "-nostdlib", "-Wl,-z,separate-code", "-o", "d.so", "data.c").ok()
    code = "import ctypes; print(ctypes.c_int.in_dll(ctypes.CDLL('./d.so'), 'answer').value)"
    assert one_box.python(code, "--allow-exec", "true", "--read", ".").ok().out == "42\n"
    one_box.python(code, "--allow-exec", "true", "--rw", ".").expect(1)


def test_s5_5_a_program_cannot_bring_a_denied_loader(one_box, probe):
    loader = one_box.write("bin/ld", Path(LOADER).read_bytes() + b"\0", 0o755)
    source = one_box.write("main.c", 'int puts(const char *); int main(void) { puts("ran"); }')
    one_box.host("cc", f"-Wl,--dynamic-linker={loader}", "-o", "bin/main", source).ok()
    assert one_box.sh("bin/main", *rules(one_box, "deny")).ok().out == "ran\n"
    result = one_box.sh("bin/main", "--read", "bin", "--deny-exec", loader).expect(137)
    assert result.out == "" and denied_ids(result) == {id_of(loader)}


def test_s5_5_files_of_an_overlay_are_found_again_from_their_mappings(one_box):
    """With layers on two file systems, stat and /proc give different numbers for one file."""
    one_box.write("bin/ld", Path(LOADER).read_bytes(), 0o755)
    source = one_box.write("main.c", 'int puts(const char *); int main(void) { puts("ran"); }')
    one_box.host(
        "cc", f"-Wl,--dynamic-linker={one_box.work}/both/ld", "-o", "bin/main", source
    ).ok()
    mount = (
        "mkdir -p top both && mount -t tmpfs none top && "
        'mount -t overlay -o lowerdir=top:bin,xino=off none both && exec "$@"'
    )
    wrapper = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    if one_box.host(*wrapper, "true").status != 0:
        pytest.skip("an ordinary user cannot mount an overlay here")
    options = ["--read", "both", "--allow-exec", "both/main"]
    assert one_box.sh("both/bad; both/main", *options, wrapper=wrapper).ok().out == "ran\n"


MAPPINGS = """
import ctypes, mmap, os
libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_long
READ, RUN = mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_EXEC
def show(result):
    print(ctypes.get_errno() if result == -1 else "ok")
def attempt(fd, flags=mmap.MAP_PRIVATE):
    show(libc.mmap(None, 4096, RUN, flags, fd, 0))
    show(libc.mprotect(ctypes.c_long(libc.mmap(None, 4096, READ, flags, fd, 0)), 4096, RUN))
def memfd(data):
    os.write(fd := os.memfd_create("copy"), data)
    return fd
"""


@each_kind
def test_s5_5_neither_mmap_nor_mprotect_makes_a_denied_file_executable(box, kind):
    code = """
        attempt(os.open("bin/bad", 0))
        attempt(memfd(open("bin/bad", "rb").read()))
        attempt(os.open("bin/good", 0))
        attempt(-1, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        attempt(-1, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS)
    """
    result = box.python(MAPPINGS + textwrap.dedent(code), *rules(box, kind)).ok()
    assert result.out.split() == ["13"] * 4 + ["ok"] * 6


def test_s5_5_a_jit_may_map_a_memfd_under_a_deny_list_only(box):
    code = MAPPINGS + "attempt(memfd(bytes(4096)), mmap.MAP_SHARED)"
    assert box.python(code, *rules(box, "deny")).ok().out.split() == ["ok", "ok"]
    assert box.python(code, *rules(box, "hashes")).ok().out.split() == ["13", "13"]


def test_s5_5_reading_cannot_be_made_to_imply_executing(one_box):
    code = MAPPINGS + "for persona in [-1, 0x40000, 0x400000]: show(libc.personality(persona))"
    assert one_box.python(code, *rules(one_box, "deny")).ok().out.split() == ["ok", "ok", "1"]
    assert one_box.python(code).ok().out.split() == ["ok"] * 3


@pytest.mark.users_in_turn
@each_kind
def test_a_compiler_works_under_each_kind_of_list(box, kind):
    box.write("src/main.c", "int main(void) { return 0; }")
    parts = [
        box.host("cc", f"-print-prog-name={name}").ok().out.strip() for name in ["cc1", "collect2"]
    ]
    options = [*rules(box, kind, "as", "ld", *parts), "--rw", "src"]
    assert box.run(*options, "cc", "-o", "src/main", "src/main.c").ok().report["denials"] == []
    box.host("src/main").ok()


def test_many_execs_at_once_are_each_judged(box):
    script = "for i in $(seq 60); do good & bad 2>&- & done; wait"
    assert box.sh(script, *rules(box, "hashes", "seq")).ok().out == "good\n" * 60


def test_a_run_without_lists_is_not_traced_for_them_and_keeps_no_hashes(make_box):
    box = make_box(os.geteuid())
    profile = box.joulebox("plan", "--json", "true").ok().json["profile"]
    assert "exec" not in profile["brokers"]
    status = box.run(PYTHON, "-ISc", "print(open('/proc/self/status').read())").ok().out
    assert ("TracerPid:\t0" in status) == ("ptrace" not in profile["limits"].values())
    assert not (box.state / "hashes-1").exists()


def test_s5_5_a_carve_out_lets_libraries_load_inside_a_write_grant(one_box):
    script = "LD_PRELOAD=bin/good.so /bin/true"
    options = ["--allow-exec", "true", "--rw", "."]
    result = one_box.sh(script, *options).ok()
    remedy = result.report["denials"][0]["allow_with"].split()
    assert result.out == "" and remedy == ["--deny-write", f"{one_box.work}/bin/good.so"]
    assert one_box.sh(script, *options, *remedy).ok().out == "good\n"
    assert one_box.sh(script, *options[:2], "--read", ".", "--write", "bin/*.so").ok().out == ""


def test_the_longest_filter_fits(box):
    options = ["--rw", ".", "--deny", "**/*.key", "--write", box.home / "new", "--explain"]
    options += ["--net", "localhost:1", *rules(box, "hashes")]
    only_good_ran(box, box.sh("bad; good", *options).ok())
