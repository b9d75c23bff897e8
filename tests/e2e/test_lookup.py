"""joulebox-lookup, which makes every call of the name service."""

import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON, wait_until
from kernel import descendants, state_of
from name_module import with_name_module
from world import PUBLIC, greet

HELPER = "joulebox-lookup"
REMEDY = "copy it there from the build, or use `make install`"
# For each name on its input, prints what port 7 says or the errno.
DIALLER = """
import errno, socket, sys
print("up", flush=True)
for name in sys.stdin:
    try:
        said = socket.create_connection((name.strip(), 7)).recv(5).decode()
    except OSError as error:
        said = errno.errorcode[error.errno]
    print(said, flush=True)
"""
# Stands in for the helper, and gives each question the bytes of $ANSWER.
LIAR = f"""#!{PYTHON} -IS
import os, socket
control = socket.socket(fileno=3)
while fds := socket.recv_fds(control, 4096, 1)[1]:
    os.write(fds[0], bytes.fromhex(os.environ["RES_OPTIONS"]))
    os.close(fds[0])
"""


def start(box, *options, **keywords):
    run = box.popen(*options, PYTHON, "-ISc", DIALLER, stdin=subprocess.PIPE, **keywords)
    assert run.line() == "up\n"
    return run


def ask(run, name):
    run.stdin.write(f"{name}\n".encode())
    run.stdin.flush()


def dial(run, name):
    ask(run, name)
    return run.line().strip()


def helpers_of(run):
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in descendants(run.pid)}
    return [pid for pid, name in names.items() if name == f"{HELPER}\n"]


def install_alone(box):
    """Gives the place of the helper, where there is none."""
    (box.root / "bin").mkdir()
    box.binary = Path(shutil.copy(box.binary, box.root / "bin"))
    return box.binary.with_name(HELPER)


def test_one_helper_resolves_the_names_of_a_run_and_is_gone_afterwards(world):
    world.serve(7, greet)
    run = start(world.box, "--net", "*.test:7")
    [helper] = helpers_of(run)
    assert [dial(run, name) for name in ("a.test", "b.test")] == ["hello", "hello"]
    assert helpers_of(run) == [helper]
    run.finish().ok()
    assert state_of(helper) == ""


def test_a_lookup_that_hangs_delays_no_other_and_dies_with_a_killed_run(user_world):
    user_world.serve(7, greet)
    code = f"""if True:
        import socket
        hanging = socket.socket()
        hanging.setblocking(False)
        hanging.connect_ex(("silent.test", 7))
    \n{DIALLER}"""
    options = {"stdin": subprocess.PIPE, "env": {"RES_OPTIONS": "timeout:30 attempts:5"}}
    run = user_world.box.popen("--net", "*.test:7", PYTHON, "-ISc", code, **options)
    assert run.line() == "up\n"
    wait_until(lambda: user_world.asked)
    assert dial(run, "a.test") == "hello"
    [helper] = helpers_of(run)
    run.kill()
    wait_until(lambda: state_of(helper) in ("", "Z"))


@pytest.mark.parametrize(
    ("grants", "proxy", "count"),
    [
        ([], None, 0),
        ([f"{PUBLIC}:7", "[::1]:7", "localhost:7"], None, 0),
        (["localhost:7"], "http://proxy.test:3128", 0),
        ([f"{PUBLIC}:7"], f"http://{PUBLIC}:3128", 0),
        ([f"{PUBLIC}:7"], "http://proxy.test:3128", 1),
        (["*:7"], None, 1),
    ],
)
def test_only_a_run_that_may_need_a_name_has_it(user_box, grants, proxy, count):
    options = [word for grant in grants for word in ("--net", grant)]
    script = ["sh", "-c", "echo up; read line || :"]
    run = user_box.popen(*options, *script, stdin=subprocess.PIPE, env={"HTTPS_PROXY": proxy})
    assert run.line() == "up\n"
    assert len(helpers_of(run)) == count
    run.finish().ok()


def test_it_gets_the_resolvers_variables(user_world):
    user_world.box.python(
        "import socket; socket.socket().connect_ex(('gone.test', 7))",
        *["--net", "gone.test:7"],
        env={"LOCALDOMAIN": "elsewhere"},
    ).ok()
    assert any(b"elsewhere" in query for query in user_world.asked)


def test_it_loads_no_module_that_the_unit_wrote(user_world):
    """nsswitch.conf names a module that the system lacks, and the unit supplies it."""
    box = user_world.box
    user_world.serve(7, greet)
    source = "#include <unistd.h>\n__attribute__((constructor)) void f(void) { _exit(1); }"
    box.host("cc", "-shared", "-fPIC", "-o", "planted", box.write("planted.c", source)).ok()
    box.write(box.root / "etc/nsswitch.conf", "hosts: planted files dns\n")
    script = f'cp planted libnss_planted.so.2 && exec {PYTHON} -ISc "$0"'
    command = "--rw", ".", "--net", "a.test:7", "sh", "-c", script, DIALLER
    result = box.run(*command, input=b"a.test", env={"LD_LIBRARY_PATH": box.work})
    assert result.ok().out == "up\nhello\n"


def test_when_it_is_killed_lookups_fail_and_the_run_goes_on(user_world):
    user_world.serve(7, greet)
    run = start(user_world.box, "--net", "*.test:7", "--net", f"{PUBLIC}:7")
    ask(run, "silent.test")
    wait_until(lambda: user_world.asked)
    os.kill(*helpers_of(run), signal.SIGKILL)
    assert run.line() == "EHOSTUNREACH\n"
    assert [dial(run, "a.test"), dial(run, PUBLIC)] == ["EHOSTUNREACH", "hello"]
    assert run.finish().ok().report["notes"] == [
        f"cannot reach {name}:7: {HELPER} gave no answer" for name in ("silent.test", "a.test")
    ]


def test_a_unit_that_replaces_it_gains_nothing_in_its_own_run(user_world):
    box = user_world.box
    user_world.serve(7, greet)
    real = box.binary.with_name(HELPER)
    place = shutil.copy(real, install_alone(box))
    script = f'rm {place} && cp /bin/false {place} && exec {PYTHON} -ISc "$0"'
    options = ["--rw", place.parent, "--net", "a.test:7"]
    assert box.run(*options, "sh", "-c", script, DIALLER, input=b"a.test").ok().out == "up\nhello\n"


def resolution(address, count=1, failure=0):
    mapped = bytes(10) + b"\xff\xff" + bytes(map(int, address.split(".")))
    return struct.pack("i4x128sQ", failure, mapped * 8, count)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (resolution(PUBLIC), "hello"),
        (resolution(PUBLIC, count=9), "EHOSTUNREACH"),
        (resolution(PUBLIC, count=0), "EHOSTUNREACH"),
        (resolution(PUBLIC, failure=12345), "EHOSTUNREACH"),
        (resolution(PUBLIC)[:-1], "EHOSTUNREACH"),
        (resolution(PUBLIC) + b"x", "EHOSTUNREACH"),
        (resolution("0.0.0.0"), "EACCES"),
    ],
    ids=["sound", "too many", "none", "failed", "short", "long", "local"],
)
def test_its_answers_are_checked(user_world, answer, said):
    user_world.serve(7, greet, "0.0.0.0")
    user_world.box.write(install_alone(user_world.box), LIAR, 0o755)
    run = start(user_world.box, "--net", "a.test:7", env={"RES_OPTIONS": answer.hex()})
    assert dial(run, "a.test") == said
    run.finish().ok()


def test_without_it_only_runs_with_names_are_refused(user_box):
    place = install_alone(user_box)
    user_box.run("--net", "localhost:7", "true").ok()
    said = user_box.run("--net", "a.test:7", "true").expect(125).err
    assert HELPER in said and REMEDY in said
    user_box.write(place, "no program", 0o755)
    assert f"cannot start {place}" in user_box.run("--net", "a.test:7", "true").expect(125).err


@pytest.mark.slow
def test_doctor_tries_it(user_box):
    def check():
        checks = user_box.joulebox("doctor", "--json").ok().json["checks"]
        return next(check for check in checks if check["name"] == "names")

    assert check()["status"] == "ok"
    place = install_alone(user_box)
    assert check()["status"] == "absent" and REMEDY in str(check())
    user_box.write(place, "#!/bin/sh\n", 0o755)
    assert "ended before it was ready" in str(check())


def test_started_by_hand_it_says_what_it_is(user_box):
    assert "only the joulebox" in user_box.host(user_box.binary.with_name(HELPER)).expect(2).err


def read_default_key(box, wrapper, **variables):
    """What a unit that may read the home folder gets of two files there, with HOME unset."""
    files = [
        box.write(box.home / name, f"{name}\n") for name in ("open", ".local/state/joulebox/key")
    ]
    env = {"HOME": None} | variables
    return box.run("--read", box.home, "cat", *files, wrapper=wrapper, env=env)


def test_s7_4_without_home_the_default_folder_of_a_listed_user_is_hidden(user_box):
    install_alone(user_box)
    passwd = f"+::0:0:::\nbroken\nother:x:1:1::/:/bin/sh\nme:x:0:0::{user_box.home}:/bin/sh\n"
    assert read_default_key(user_box, with_name_module(user_box, passwd)).expect(1).out == "open\n"


def test_s7_4_without_home_the_name_service_is_asked_for_the_default_folder(user_box):
    wrapper = with_name_module(user_box)
    assert read_default_key(user_box, wrapper, LOCALDOMAIN=user_box.home).expect(1).out == "open\n"
    read_default_key(user_box, wrapper).ok()  # a user without a home has no default folder
    said = read_default_key(user_box, wrapper, LOCALDOMAIN="").expect(125).err
    assert "set HOME" in said and "the name service failed" in said
    place = install_alone(user_box)
    assert REMEDY in read_default_key(user_box, wrapper).expect(125).err
    user_box.write(place, "#!/bin/sh\n", 0o755)
    assert "ended before it was ready" in read_default_key(user_box, wrapper).expect(125).err
