"""--explain and --save-grants."""

import json
import shlex
import socket
from pathlib import Path

import pytest
from files import attempt, shares_a_kernel
from harness import PYTHON, TIER
from programs import id_of

RENAME = f"{PYTHON} -Ic 'import os, sys; os.rename(*sys.argv[1:])'"
SOCKET = f"{PYTHON} -Ic 'import socket; socket.socket(socket.AF_UNIX).%s(\"data/socket\")'"


def remedies(result):
    return [denial["allow_with"] for denial in result.report["denials"]]


def saved(path):
    return json.loads(Path(path).read_text().split("\n", 1)[1])


def converge(box, *argv, options=(), rounds=1):
    """Saves grants until the run passes, which must take exactly `rounds` failures."""
    file = box.records / "grants.json"
    for _ in range(rounds):
        assert box.run(*options, "--save-grants", file, "--", *argv).status not in (0, 123, 125)
        options = ["--grants", file]
    return box.run(*options, "--", *argv).ok()


@pytest.mark.users_in_turn
@pytest.mark.parametrize(
    ("script", "given", "remedy"),
    [
        ("cat data/a", "", "--read W/data/a"),
        ("test -f data/a", "", "--read W/data/a"),
        (f"{PYTHON} -Ic 'import os; open(os.path.realpath(\"data/a\"))'", "", "--read W/data/a"),
        ("cd data", "", "--read W/data"),
        ("ls | grep -q data", "", "--read W"),
        ("ls data/empty", "--write data", "--read W/data/empty"),
        (f"{PYTHON} -Ic 'import os; os.listdir(\"data/empty\")'", "", "--read W/data/empty"),
        ("data/tool", "", "--read W/data/tool"),
        ("cat data/a", "--write data", "--read W/data/a"),
        ("echo > new", "", "--write W/new"),
        ("echo > 'new*'", "", "--write 'W/new\\*'"),
        ("echo >> data/a", "--read .", "--write W/data/a"),
        ("chmod 600 data/a", "--read .", "--write W/data/a"),
        ("mkdir data/new", "--read .", "--write W/data/new/"),
        ("mkdir data/new", "", "--write W/data/new/"),
        ("mktemp -d data/XXXXXX", "", "--write W/data"),
        ("ls $(mktemp -d data/XXXXXX)", "--write data", "--read W/data"),
        ("cd $(mktemp -d data/XXXXXX); echo > a; cat a", "--write data", "--read W/data"),
        ("d=$(mktemp -d data/XXXXXX); echo > $d/a; unlink $d/a", "--write data", "--delete W/data"),
        ("ln -s a data/new", "", "--write W/data"),
        ("ln -s a data/new", "--read .", "--write W/data"),
        ("ln -s a data/new", "--write data/new", "--write W/data"),
        (f"{RENAME} data/empty data/new", "--read . --delete .", "--write W/data"),
        (f"{RENAME} data/link data/new", "--read . --delete .", "--write W/data"),
        (f"{RENAME} data/a data/new", "--read . --rw data/a", "--write W/data/new"),
        (f"{RENAME} data/a data/new", "--read . --delete . --write data/new", "--write W/data/a"),
        (f"{RENAME} far data/new", "--read . --delete . --write data", "--write W/far"),
        ("mkfifo data/new", "--read .", "--write W/data/new"),
        (SOCKET % "bind", "", "--write W/data"),
        (SOCKET % "bind", "--read .", "--write W/data"),
        (f"{PYTHON} -Ic 'import os; os.fchmod(3, 0o600)' 3<far", "--read .", "--write W/far"),
        (f"{PYTHON} -Ic 'import os; os.utime(3)' 3<far", "--read .", "--write W/far"),
        ("unlink data/a", "--read . --write .", "--delete W/data/a"),
        ("unlink data/link", "--read .", "--delete W/data"),
        ("rmdir data/empty", "--read .", "--delete W/data"),
        ("sed -i s/a/b/ data/a", "--read .", "--rw W/data"),
        ("cat data/link", "--read data", "--read W/far"),
        ("cat shortcut/a", "", "--read W/shortcut/a"),
    ],
)
def test_the_option_that_is_named_makes_the_run_pass(storage_box, script, given, remedy):
    box = storage_box
    box.write("data/a", "a")
    box.write("data/tool", "#!/bin/sh\n", 0o755)
    (box.work / "data/empty").mkdir()
    (box.work / "data/link").symlink_to(box.write("far"))
    (box.work / "shortcut").symlink_to("data")
    remedy = remedy.replace("W", str(box.work))
    result = box.sh(script, "--explain", *given.split())
    assert result.status != 0 and remedies(result) == [remedy]
    assert f"allow it with {remedy}\n" in result.err
    box.sh(script, *given.split(), *shlex.split(remedy)).ok()


@pytest.mark.parametrize(
    "argv",
    [
        [PYTHON, "-c", "import json, ssl, subprocess, tempfile, time; time.tzset()"],
        [PYTHON, "lib/main.py"],
        ["bash", "-lc", "ls -l /usr > /dev/stdout; date; whoami; mktemp; sort /dev/null"],
        ["cc", "-o", "/tmp/main", "lib/main.c"],
        ["env", "LD_LIBRARY_PATH=../work/other", "LC_ALL=de_DE.UTF-8", "true"],
        ["sh", "-c", "cat missing /nowhere/x ~/.profile /proc/none /sys/power; nosuch; true"],
    ],
    ids=["python", "pycache", "shell", "cc", "loader", "missing"],
)
def test_ordinary_searches_are_left_out(box, argv):
    box.write("lib/main.py", "import helper")
    box.write("lib/helper.py")
    box.write("lib/main.c", "#include <stdio.h>\nint main(void) { return 0; }")
    box.write("other/libc.so.6")
    box.write(box.home / ".profile")
    result = box.run("--explain", "--read", "lib", *argv).ok()
    assert remedies(result) == [] and "nothing was denied" in result.err


@pytest.mark.users_in_turn
@pytest.mark.parametrize("given", [[], ["--read", "."]], ids=["unseen", "read"])
@shares_a_kernel
def test_a_socket_is_listed_if_the_run_failed_without_it(storage_box, given):
    box, script = storage_box, SOCKET % "connect"
    (box.work / "data").mkdir()
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.work / "data/socket"))
        server.listen()
        assert remedies(box.sh(f"{script} || true", "--explain", *given).ok()) == []
        [remedy] = remedies(box.sh(script, "--explain", *given).expect(1))
        assert remedy == f"--write {box.work}/data/socket"
        box.sh(script, "--explain", *given, *remedy.split()).ok()


def test_the_hosts_display_is_never_suggested(user_box):
    code = "import socket; socket.socket(socket.AF_UNIX).%s('/tmp/.X11-unix/X0')"
    script = f"""
        mount -t tmpfs tmpfs /tmp && mkdir /tmp/.X11-unix && {PYTHON} -Ic "{code % "bind"}" &&
        "$0" run --explain {PYTHON} -Ic "{code % "connect"}"
    """
    private = ["unshare", "--map-root-user", "--mount"]
    assert "nothing was denied" in user_box.host(*private, "sh", "-c", script, user_box.binary).err


def test_a_library_that_the_loader_needed_is_listed(user_box):
    user_box.write("lib.c", "int answer(void) { return 0; }")
    user_box.write("main.c", "int answer(void); int main(void) { return answer(); }")
    (user_box.work / "lib").mkdir()
    user_box.host("cc", "-shared", "-o", "lib/libanswer.so", "lib.c").ok()
    user_box.host("cc", "main.c", "-Llib", "-lanswer", f"-Wl,-rpath,{user_box.work}/lib").ok()
    converge(user_box, "./a.out")


def test_many_files_of_one_folder_are_one_line(box):
    names = [f"data/{folder}/{number}" for folder in range(6) for number in range(30)]
    for name in [*names, "few/a", "few/b"]:
        box.write(name)
    result = box.run("--explain", "sh", "-c", f"cat few/a few/b {' '.join(names)}").expect(1)
    assert remedies(result) == [f"--read {box.work / name}" for name in ["data", "few/a", "few/b"]]
    assert f"denied 180 paths in {box.work}/data" in result.err


def test_a_folder_that_is_only_passed_through_is_not_opened_wide(box):
    box.write("far/data/a")
    assert remedies(box.sh("mkdir -p far/data", "--explain")) == [f"--read {box.work}/far"]
    assert remedies(box.sh(f"test -d {box.home}", "--explain").expect(1)) == []


def test_the_state_folder_is_never_suggested(box):
    box.run("true").ok()
    (box.work / "link").symlink_to(box.state)
    names = " ".join(str(box.write(box.root / str(number))) for number in range(9))
    script = f"cat {box.state}/key.json link/key.json {names}; ls {box.state} {box.root} /"
    result = box.sh(script, "--read", ".", "--save-grants", box.records / "grants.json")
    assert remedies(result) == [f"--read {name}" for name in names.split()]
    assert str(box.state) not in (box.records / "grants.json").read_text()


def test_a_file_in_the_callers_home_needs_that_home_too(box):
    file = box.write(box.home / ".toolrc", "text")
    result = box.sh("cat ~/.toolrc", "--explain").expect(1)
    assert remedies(result) == [f"--env HOME={box.home} --read {file}"]
    assert box.sh("cat ~/.toolrc", *shlex.split(remedies(result)[0])).ok().out == "text"


def test_a_name_that_the_unit_chose_stays_text(user_box):
    result = user_box.python("open(b'\\x1b[2J\\xff', 'w')", "--save-grants", "g.json").expect(1)
    assert "\\x1b[2J\\xff" in result.err.splitlines()[-1] and b"\x1b" not in result.stderr
    assert saved(user_box.work / "g.json")["storage"]["write"] == []


@pytest.mark.parametrize(
    "options",
    [[], ["--read", "."], ["--rw", "d"], ["--read", ".", "--write", "d/new", "--delete", "d/a"]],
)
def test_explaining_changes_no_answer(make_box, uid, options):
    steps = [
        "open('d/a').read()",
        "open('d/b', 'a')",
        "open('d/new', 'w')",
        "os.stat('d/a')",
        "os.stat('d/none')",
        "os.mkdir('d/sub')",
        "os.chmod('d/b', 0o4755)",
        "os.link('d/b', 'd/c')",
        "os.rename('d/b', '/tmp/b')",
        "os.rename('d/b', 'd/e')",
        "os.unlink('d/a')",
        "os.chdir('d')",
    ]
    answers = []
    for explain in [[], ["--explain"]]:
        box = make_box(uid)
        box.write("d/a"), box.write("d/b")
        answers.append(attempt(box, steps, *options, *explain))
    assert answers[0] == answers[1]


def test_saved_grants_make_a_python_script_pass(storage_box):
    box = storage_box
    box.write("data/in.csv", "1\n2\n")
    box.write(
        "sum.py", "total = sum(map(int, open('data/in.csv')))\nopen('out', 'w').write(str(total))"
    )
    converge(box, PYTHON, "sum.py", options=["--timeout", "1m"], rounds=3)
    assert (box.work / "out").read_text() == "3"
    grants = saved(box.records / "grants.json")
    assert grants["compute"]["wall_time_ms"] == 60_000
    assert grants["storage"] == {
        "read": [f"{box.work}/data/in.csv", f"{box.work}/sum.py"],
        "write": [f"{box.work}/out"],
        "delete": [],
    }


@pytest.mark.parametrize("tier", ["S1", "S2"])
def test_saved_grants_make_a_job_with_a_temporary_folder_pass(user_box, tier):
    (user_box.work / "out").mkdir()
    code = """
import pathlib, tempfile
with tempfile.TemporaryDirectory(dir="out") as folder:
    pathlib.Path(folder, "a").write_text("text")
    print(pathlib.Path(folder, "a").read_text())
"""
    options = ["--tier", tier, "--write", "out", "--delete", "out"]
    assert converge(user_box, PYTHON, "-Ic", code, options=options).out == "text\n"


def test_saved_grants_make_a_compile_pass(box):
    box.write("src/main.c", '#include "answer.h"\nint main(void) { return ANSWER; }')
    box.write("include/answer.h", "#define ANSWER 42")
    converge(box, "cc", "-Iinclude", "-o", "main", "src/main.c", rounds=2)
    box.host("./main").expect(42)


@pytest.mark.parametrize(
    "options", [["--no-exec"], ["--allow-exec", "true"], ["--allow-exec", "/bin/true"]]
)
def test_saved_grants_allow_a_denied_exec(box, options):
    script = "/bin/true; status=$?; /bin/echo ran && exit $status"
    assert converge(box, "sh", "-c", script, options=options).out == "ran\n"
    box.sh("/bin/cat", "--grants", box.records / "grants.json").expect(126)


def test_saved_grants_keep_names_beside_a_program_that_needs_an_id(user_box):
    script = "cp /bin/echo /tmp/e && /tmp/e ran"
    assert converge(user_box, "sh", "-c", script, options=["--allow-exec", "cp"]).out == "ran\n"


def test_saved_grants_never_lift_a_denial(user_box):
    user_box.sh("/bin/echo", "--deny-exec", "/bin/echo", "--save-grants", "g.json").expect(126)
    assert saved(user_box.work / "g.json")["process"]["deny_hashes"] == [id_of("/bin/echo")]
    user_box.sh("/bin/echo", "--grants", "g.json").expect(126)


def test_saved_grants_keep_the_links_by_which_paths_were_named(box):
    box.write("real/a", "a"), box.write("far/b", "b")
    (box.work / "given").symlink_to("real")
    (box.work / "asked").symlink_to("far")
    assert converge(box, "cat", "given/a", "asked/b", options=["--read", "given"]).out == "ab"


def test_saved_grants_of_an_exact_file_stay_exact(user_box):
    grants = user_box.joulebox("plan", "--json").ok().json["grants"]
    user_box.write("exact.json", json.dumps(grants))
    user_box.write("a")
    converge(user_box, "cat", "a", options=["--grants", "exact.json"])
    assert "extends" not in saved(user_box.records / "grants.json")


def test_saved_grants_keep_a_credential(user_box):
    user_box.joulebox("secret", "set", "key", "--for", "localhost:1", input=b"not-a-real-one").ok()
    options = ["--net", "localhost:1", "--credential", "key"]
    first = user_box.run(*options, "--save-grants", "g.json", "true").ok()
    assert user_box.run("--grants", "g.json", "true").ok().unit["grants"] == first.unit["grants"]


def test_network_and_exec_denials_are_listed_and_saved_with_the_rest(user_box):
    user_box.write("a")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = (
            f"s=0; /bin/true || s=1; : < a || s=1; : > /dev/tcp/localhost/{port} || s=1; exit $s"
        )
        result = user_box.run("--explain", "--no-exec", "bash", "-c", script).expect(1)
        resources = [denial["resource"] for denial in result.report["denials"]]
        assert sorted(resources) == ["network", "process", "storage"]
        converge(user_box, "bash", "-c", script, options=["--no-exec"])


def test_the_saved_file_does_not_follow_a_link_that_the_unit_left(box):
    victim = box.write(box.home / "victim", "intact")
    box.sh(f"ln -s {victim} g.json", "--rw", ".", "--save-grants", "g.json").ok()
    assert victim.read_text() == "intact" and saved(box.work / "g.json")["extends"] == "default"


@pytest.mark.skipif(TIER == "S5", reason="it takes minutes in an emulated guest")
def test_a_flood_of_paths_is_cut_short_and_the_run_is_still_sealed(user_box):
    code = "import os\nfor n in range(51_000): os.path.exists(f'/nowhere/{n}')"
    assert "too many paths" in user_box.python(code, "--explain", quiet=False).ok().err


def test_s1_is_explained_by_what_landlock_denies(storage_box):
    box = storage_box
    box.write("a"), box.write("b"), box.write("seen")
    script = "test -f seen; true < a; true >> b"
    result = box.sh(script, "--tier", "S1", "--explain").expect(2)
    assert remedies(result) == [f"--read {box.work}/a", f"--write {box.work}/b"]
    box.sh(script, "--tier", "S1", *shlex.split(" ".join(remedies(result)))).ok()


def test_a_path_that_is_slow_to_walk_costs_the_supervisor_little(user_box):
    code = """
        import os
        os.chdir("/tmp")
        for i in range(39):
            os.symlink("./" * 2000 + (str(i + 1) if i < 38 else "."), str(i))
        for _ in range(10):
            os.path.exists("0/missing" + "/" * 4000 + "name")
    """
    user_box.python(code, "--explain", "--timeout", "20s").ok()
