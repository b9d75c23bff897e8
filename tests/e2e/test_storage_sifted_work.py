"""Where the broker performs every open and every change, programs must not notice."""

import shutil
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest
from files import attempt, check, names, shares_a_kernel
from harness import PATH, TIMEOUT, wait_until

CARVED = ["--rw", ".", "--deny", ".env", "--deny", "**/*.key", "--deny-write", ".git/hooks"]

TOOLS = {
    "git": """
        git init -q --template=; echo .env > .gitignore; git add -A
        git -c user.name=n -c user.email=e commit -qm first; git mv src moved; git gc -q
        git reset -q --hard; git fsck; test -z "$(git status --porcelain)"
    """,
    "make": "printf 'src/main: src/main.c' > Makefile; make -s; src/main; make -q",
    "cc": "cc -c src/main.c; ar rcs lib.a main.o; cc -o main lib.a; strip main; ./main",
    "tar": """
        chmod 750 src; touch -d 2001-01-01 src; tar -cf a.tar src; mkdir x; tar -C x -xpf a.tar
        tar -C x -df a.tar; test "$(stat -c %a%Y src)" = "$(stat -c %a%Y x/src)"
    """,
    "cp": """
        ln -s main.c src/link; ln src/main.c src/hard; chmod 700 src; cp -a src copy
        diff -r src copy; test "$(stat -c %a%y src)" = "$(stat -c %a%y copy)"
    """,
    "sed": "sed -i s/0/1/ src/main.c; grep -q 1 src/main.c",
    "mv": "i=$(stat -c %i src); mkdir a; mv src a; test $i = $(stat -c %i a/src); rm -rf a",
    "npm": """
        mkdir dep; echo '{"name":"dep","version":"1.0.0"}' > dep/package.json; : > dep/index.js
        npm pack -s --offline ./dep; npm install -s --offline --no-audit dep-*.tgz
        node -e 'require("dep")'
    """,
    "python3": """
        python3 -c 'import pip' 2>/dev/null || exit 77
        python3 -m pip -q install --no-index --target lib dep-1-py3-none-any.whl
        cd lib; python3 -c 'import dep'
    """,
}


@pytest.mark.parametrize("tool", TOOLS)
def test_real_tools_work_beside_carve_outs(user_box, tool):
    if not shutil.which(tool, path=PATH):
        pytest.skip(f"{tool} is not installed")
    user_box.write(".env", "secret")
    user_box.write("src/main.c", "int main(void) { return 0; }\n")
    with zipfile.ZipFile(user_box.work / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    result = user_box.sh(f"set -e; {TOOLS[tool]}", *CARVED, timeout=4 * TIMEOUT)
    if result.status == 77:
        pytest.skip("pip is not installed")
    assert str(user_box.work) not in str(result.ok().report["denials"])


CALLS = [
    "assert read('/proc/self/stat').split()[0] == str(os.getpid())",
    "assert read('/proc/thread-self/comm') == read(f'/proc/{os.getpid()}/comm')",
    "assert f'Uid:\\t{os.getuid()}' in read('/proc/self/status')",
    "assert sorted(os.listdir('/proc/sys/net/ipv4/conf')) == ['all', 'default', 'lo']",
    "assert read('/proc/mounts') and read('/proc/1/stat') and os.listdir('/proc/self/fd')",
    *(f"open('/proc/1/{name}')" for name in ("environ", "maps", "mem", "exe", "fd/3", "root/usr")),
    *("write('/proc/self/comm')", "open('/dev/tty')", "write('/dev/null')", "open('/dev/stdin')"),
    "open('/dev/ptmx', 'rb').close(); os.openpty()",
    "r, w = os.pipe(); append(f'/dev/fd/{w}'); os.close(w); assert read(f'/dev/fd/{r}') == 'new'",
    "fd = os.memfd_create('m'); os.write(fd, b'x'); assert read(f'/dev/fd/{fd}') == 'x'",
    "write('gone'); f = open('gone'); os.unlink('gone'); read(f'/dev/fd/{f.fileno()}')",
    "write('/tmp/t'); f = open('/tmp/t'); os.unlink('/tmp/t'); read(f'/dev/fd/{f.fileno()}')",
    "fd = os.open('.', os.O_TMPFILE | os.O_RDWR); os.fchmod(fd, 0o640)\n"
    "os.link(f'/proc/self/fd/{fd}', 'named', src_dir_fd=fd, follow_symlinks=True)",
    "os.umask(0o27); write('file'); assert os.stat('file').st_mode & 0o777 == 0o640",
    "assert os.get_blocking(os.open('file', os.O_RDONLY))",
    "assert not os.get_blocking(os.open('file', os.O_RDONLY | os.O_NONBLOCK))",
    *("read('file/')", "read('file/..')", "read('absent/../file')", "write('absent/')", "read('')"),
    *("write('.')", "read('x' * 300)", "os.open('file', os.O_CREAT | os.O_EXCL)"),
    *("os.listdir('file')", "os.open('file', os.O_RDONLY, dir_fd=99)", "os.rename('file', 'a/')"),
    *("os.symlink('loop', 'loop'); read('loop')", "os.open('loop', os.O_NOFOLLOW)"),
    "os.symlink('made', 'dangling'); write('dangling'); read('made')",
    "os.utime('loop', (5, 5), follow_symlinks=False); assert os.lstat('loop').st_mtime == 5",
    *("os.chown('file', os.getuid(), -1)", "os.chown('file', 7, 7)", "os.lchown('loop', -1, -1)"),
    "os.setxattr('file', 'user.a', b'1'); assert os.getxattr('file', 'user.a') == b'1'",
    *("os.removexattr(os.open('file', 0), 'user.a')", "os.setxattr('file', 'trusted.a', b'')"),
    "assert os.access('.', os.W_OK) and os.access('file', os.R_OK | os.W_OK)",
    "os.chmod('file', 0); read('file')",
    "os.mkfifo('fifo'); write('fifo', os.O_NONBLOCK)",
    "import ctypes; ctypes.CDLL(None).prctl(4, 0); os.open('made', 0, dir_fd=os.open('.', 0))",
]


def test_each_call_ends_as_it_does_when_the_kernel_answers(box):
    plain = attempt(box, CALLS, "--rw", ".")
    made = names(box.work)
    for name in made:
        (box.work / name).unlink()
    assert attempt(box, CALLS, *CARVED) == plain
    assert names(box.work) == made
    assert {plain[step] for step in CALLS[:5]} == {"ok"}


def test_many_threads_each_get_the_file_that_they_opened(user_box):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        paths = ['/proc/sys/kernel/ostype', 'file'] * 500
        print(*sorted(set(ThreadPoolExecutor(8).map(lambda path: open(path).read(), paths))))
    """
    user_box.write("file", "plain")
    assert user_box.python(code, *CARVED).ok().out.split() == ["Linux", "plain"]


def test_dev_tty_is_the_callers_own_terminal(user_box):
    code = """
        import os, pty
        pid, master = pty.fork()
        if pid == 0:
            os.write(os.open('/dev/tty', os.O_WRONLY), b'mine')
            os._exit(0)
        print(os.read(master, 4).decode())
    """
    assert user_box.python(code, *CARVED).ok().out == "mine\n"


@pytest.mark.users_in_turn
@pytest.mark.parametrize("fifo", ["fifo", "/tmp/fifo"])
def test_an_open_of_a_fifo_waits_for_its_other_end(box, fifo):
    script = f"""
        mkfifo {fifo}
        timeout 0.1 cat {fifo}; timeout 0.1 sh -c 'echo lost > {fifo}'
        (sleep 0.1; echo writer > {fifo}) & cat {fifo}; wait
        (sleep 0.1; cat {fifo}) & echo reader > {fifo}; wait
        (sleep 0.1; : > {fifo}) & cat {fifo}; wait
    """
    assert box.sh(script, *CARVED).ok().out == "writer\nreader\n"


def test_a_unit_that_waits_at_a_fifo_is_still_held_to_its_limits(user_box):
    user_box.sh("mkfifo a b; cat a & echo > b", *CARVED, "--timeout", "0.3").expect(124)


@shares_a_kernel
def test_s5_2_a_fifo_that_is_carved_out_cannot_be_written(storage_box):
    storage_box.host("mkfifo", "a.key", "a.txt").ok()
    steps = {"denied": ["os.open('a.key', os.O_RDWR)"], "allowed": ["os.open('a.txt', os.O_RDWR)"]}
    check(storage_box, "--rw", ".", "--deny-write", "*.key", **steps)


@pytest.fixture(params=["this-landlock", "old-landlock"])
def landlock(request, probe):
    """The variables that choose it."""
    if request.param == "this-landlock":
        return {}
    preload = probe("old_landlock", "-shared", "-fPIC")
    return {"LD_PRELOAD": preload, "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.users_in_turn
@pytest.mark.parametrize(
    "grants",
    [
        "--read . --write yes",
        "--read . --write y*",
        "--write y*",
        "--rw . --deny no",
        "--rw . --deny-write n*",
    ],
)
@shares_a_kernel
def test_s5_2_only_a_socket_that_may_be_written_can_be_reached(storage_box, landlock, grants):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('{}')".format
    with socket.socket(socket.AF_UNIX) as yes, socket.socket(socket.AF_UNIX) as no:
        for server, name in ((yes, "yes"), (no, "no")):
            server.bind(str(storage_box.work / name))
            server.listen()
        (storage_box.work / "y-link").symlink_to("no")
        denied = [connect("no"), connect("y-link")]
        check(storage_box, *grants.split(), allowed=[connect("yes")], denied=denied, env=landlock)


@shares_a_kernel
def test_s5_2_no_datagram_reaches_a_socket_that_is_carved_out(storage_box, landlock):
    make = ["socket(AF_UNIX, SOCK_DGRAM)", "socketpair(AF_UNIX, SOCK_RAW)[0]"]
    steps = [f"from socket import *; {one}.sendmsg([b'x'], [], 0, 'no')" for one in make]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(storage_box.work / "no"))
        check(storage_box, "--rw", ".", "--deny", "no", denied=steps, env=landlock)
        check(storage_box, "--rw", ".", allowed=steps, env=landlock)


def test_the_units_own_sockets_work(box, landlock):
    code = """
        import socket
        for family, name in [(socket.AF_UNIX, name) for name in ('own', '/tmp/own', '\\0own')] + [
            (socket.AF_INET, ('127.0.0.1', 0))
        ]:
            server, client = socket.socket(family), socket.socket(family)
            server.bind(name)
            server.listen()
            client.connect(server.getsockname())
            client.send(b'x')
            assert server.accept()[0].recv(1) == b'x'
        try: socket.socket(socket.AF_UNIX).bind('a.key')
        except PermissionError: print('denied')
    """
    assert box.python(code, *CARVED, env=landlock).ok().out == "denied\n"
    assert names(box.work) == ["own"]


@shares_a_kernel
def test_what_waits_for_a_unit_ends_with_a_killed_supervisor(user_box):
    script = "mkfifo fifo; echo up; echo late > fifo"
    process = user_box.popen(*CARVED, "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.line() == "up\n"
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    children = wait_until(lambda: len(found := listing.read_text().split()) >= 2 and found)
    process.kill()

    def has_ended(pid):
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(lambda: all(map(has_ended, children)))


@pytest.mark.parametrize("grants", [CARVED, ["--write", "new"]], ids=["in-bursts", "singly"])
def test_the_supervisor_has_its_capabilities_back_between_calls(box, grants):
    script = "echo > new; echo ready; read line"
    process = box.popen(*grants, "sh", "-c", script, stdin=subprocess.PIPE)
    assert process.line() == "ready\n"

    def has_them():
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        status = dict(line.split(":", 1) for line in lines)
        return status["CapEff"] == status["CapPrm"]

    wait_until(has_them)
    process.finish(b"\n").ok()
