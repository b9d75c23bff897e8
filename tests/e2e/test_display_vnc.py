"""The display's export, with a real VNC client (§5.7)."""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from harness import TIMEOUT, read_line, wait_until
from kernel import cgroups_of, descendants, state_of
from terminal import Terminal

VIEWER = Path(__file__).parent / "probes/viewer.pl"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Export:
    def __init__(self, box, script, *options):
        self.port = free_port()
        wanted = ["--display", "320x200", "--vnc", self.port, *options]
        self.process = box.popen(*wanted, "sh", "-c", script, stdin=subprocess.PIPE)
        told = read_line(self.process.stderr.fileno())
        form = rf"joulebox: VNC on 127\.0\.0\.1:{self.port}, password (\w{{8}})\n"
        assert re.fullmatch(form, told), told
        self.password = told.split()[-1]

    def view(self, action, password=None):
        command = ["/usr/bin/perl", VIEWER, str(self.port), password or self.password, action]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)


@pytest.mark.users_in_turn
def test_s5_7_a_viewer_with_the_password_sees_and_types(box):
    script = """
        xsetroot -solid '#123456'
        xev -root -event keyboard -event property | {
            echo ready; grep -m1 -o 'keysym 0x6b, k'; read line; } &
        read line
    """
    export = Export(box, script)
    assert export.process.line() == "ready\n"
    assert export.view("look").stdout == "320x200 123456\n"
    for _ in range(7):
        assert "login failed" in export.view("look", "wrong123").stderr
    assert export.view("type").stderr == ""
    assert export.process.line() == "keysym 0x6b, k\n"
    export.process.finish(b"\n").ok()


def test_s5_7_a_viewer_cannot_resize_it(user_box):
    export = Export(user_box, "read line; xdpyinfo")
    prohibited = 1
    assert export.view("resize").stdout == f"{prohibited} 320x200\n"
    assert "320x200 pixels" in export.process.finish(b"\n").ok().out


def listeners(port):
    lines = subprocess.check_output(["ss", "-Hltn", f"sport = :{port}"], text=True).splitlines()
    return {line.split()[3].rpartition(":")[0] for line in lines}


def test_it_is_on_the_loopback_alone_and_goes_with_the_run(limits_box):
    export = Export(limits_box, "read line")
    assert listeners(export.port) - {"[::1]"} == {"127.0.0.1"}
    everyone = descendants(export.process.pid)
    export.process.kill()
    export.process.wait(TIMEOUT)  # its jails may be gone before it has closed the port
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in everyone))
    assert (listeners(export.port), cgroups_of([export.process.pid])) == (set(), [])


def test_s5_7_without_vnc_nothing_listens(user_box):
    process = user_box.popen("--display", "320x200", "sh", "-c", "echo; sleep 25")
    process.line()
    for pid in descendants(process.pid):
        assert len(Path(f"/proc/{pid}/net/tcp").read_text().splitlines()) == 1
    assert f"pid={process.pid}," not in subprocess.check_output(["ss", "-ltnp"], text=True)


def test_the_password_is_fresh_and_kept_from_the_unit_and_the_evidence(box):
    script = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /tmp/* 2>&1; echo; read line; true"
    exports = [Export(box, script) for _ in range(2)]
    assert exports[0].password != exports[1].password
    assert "login failed" in exports[0].view("look", exports[1].password).stderr
    for export in exports:
        seen = [export.process.line().encode()]
        for pid in descendants(export.process.pid):
            seen.append(Path(f"/proc/{pid}/cmdline").read_bytes())
        result = export.process.finish(b"\n").ok()
        files = [result.bundle_path, result.report_path, *box.state.iterdir()]
        seen += [result.stdout, *(path.read_bytes() for path in files)]
        assert not any(export.password.encode() in data for data in seen)
        assert result.unit["grants"]["display"]["vnc"] is True


@pytest.mark.parametrize(("options", "status"), [([], 125), (["--deny", "log"], 0)])
def test_the_password_is_not_told_to_a_file_that_the_unit_reads(user_box, options, status):
    with (user_box.work / "log").open("w") as log:
        os.fchmod(log.fileno(), 0o600)
        wanted = ["--display", "9x9", "--vnc", free_port(), "--read", ".", *options]
        user_box.run(*wanted, "true", stderr=log).expect(status)
    assert ("VNC on" in (user_box.work / "log").read_text()) == (status == 0)


@pytest.mark.parametrize(
    ("folder_mode", "mode", "status"), [(0o755, 0o644, 125), (0o755, 0o600, 0), (0o700, 0o644, 0)]
)
def test_the_password_is_not_told_to_a_file_that_anyone_reads(user_box, folder_mode, mode, status):
    path = user_box.write("logs/log", "", mode)
    for folder in (user_box.root, user_box.work):
        folder.chmod(0o755)
    path.parent.chmod(folder_mode)
    with path.open("w") as log:
        user_box.run("--display", "9x9", "--vnc", free_port(), "true", stderr=log).expect(status)
    told = path.read_text()
    assert ("VNC on" in told, "chmod 600" in told) == (status == 0, status != 0)


@pytest.mark.parametrize("logged", [True, False])
def test_the_password_is_not_told_to_the_journal(user_box, logged):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        stream = os.fstat((theirs if logged else ours).fileno())
        user_box.env["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
        result = user_box.run("--display", "9x9", "--vnc", free_port(), "true", stderr=theirs)
        result.expect(125 if logged else 0)
        told = ours.recv(4096).decode()
    assert ("journal" in told, "VNC on" in told) == (logged, not logged)


def test_a_builds_passwords_are_in_neither_its_receipt_nor_its_ledger(user_box):
    user_box.write("build.json", '{"intent": "x", "steps": [{"run": ":"}, {"run": ":"}]}')
    wanted = ["--display", "9x9", "--vnc", free_port(), "--json"]
    result = user_box.joulebox("build", "build.json", *wanted).ok()
    passwords = set(re.findall(rb"password (\w{8})", result.stderr))
    kept = [path.read_bytes() for path in user_box.state.rglob("*") if path.is_file()]
    assert len(passwords) == 2
    assert not any(password in data for password in passwords for data in [result.stdout, *kept])


def test_a_port_in_use_is_refused(user_box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        wanted = ["--display", "9x9", "--vnc", server.getsockname()[1]]
        result = user_box.run(*wanted, "echo", "ran").expect(125)
    assert "in use): give --vnc a free port" in result.err
    assert result.out == ""


def test_on_a_terminal_the_password_is_shown_and_the_unit_gets_the_keys(box):
    with contextlib.closing(Terminal(box.uid)) as terminal:
        wanted = ["--display", "9x9", "--vnc", free_port()]
        script = 'echo ready; read line; echo "got $line"'
        process = box.popen(*wanted, "sh", "-c", script, **terminal.session)
        terminal.expect(r"password \w{8}\r\nready\r\n")
        terminal.type("it\r")
        terminal.expect("got it")
        process.finish().ok()
