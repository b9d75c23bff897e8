"""Runs the built program as a user would, in scratch folders and with a clean environment."""

import contextlib
import itertools
import json
import os
import select
import subprocess
import textwrap
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "joulebox"  # of setup
PATH = "/usr/local/bin:/usr/bin:/bin"
PYTHON = "/usr/bin/python3"
SETPRIV = "/usr/bin/setpriv"
SLOWNESS = int(os.environ.get("TEST_SLOWNESS", "1"))  # an emulated machine needs more patience
TIER = os.environ.get("TEST_TIER", "S2")  # of the runs that name none
TIER_OPTIONS = [] if TIER == "S2" else ["--allow-emulation", "--tier", TIER]
POOLED = "TEST_POOL" in os.environ  # each run takes a warm slot, if a pool can serve it
TIMEOUT = 30 * SLOWNESS
SANITIZER_MARKS = (b"AddressSanitizer", b"LeakSanitizer", b"runtime error:")


def wait_until(condition, timeout=10 * SLOWNESS):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.005)
    return value


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def host_id(box):
    return box.joulebox("key", "show").ok().out.strip()


@dataclass(repr=False)
class Result:
    """What a finished command left. A stream that was redirected is empty here."""

    args: list
    status: int
    stdout: bytes
    stderr: bytes
    report_path: Path | None
    bundle_path: Path | None

    def __repr__(self):
        return f"<status {self.status}, stdout {self.stdout[:300]}, stderr {self.stderr[:900]}>"

    def expect(self, status):
        assert self.status == status, f"{self.args}\n{self.out[-2000:]}\n{self.err[-2000:]}"
        return self

    def ok(self):
        return self.expect(0)

    @property
    def out(self):
        return self.stdout.decode(errors="backslashreplace")

    @property
    def err(self):
        return self.stderr.decode(errors="backslashreplace")

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    @cached_property
    def report(self):
        return json.loads(self.report_path.read_bytes())

    @cached_property
    def bundle(self):
        return json.loads(self.bundle_path.read_bytes())

    @property
    def unit(self):
        return self.bundle["unit"]

    @property
    def attestation(self):
        """The signed core."""
        return self.bundle["attestation"]["core"]

    @property
    def outcome(self):
        return self.attestation["outcome"]


class Process(subprocess.Popen):
    report_path = None
    bundle_path = None

    def finish(self, input=None, timeout=TIMEOUT):
        """Sends `input`, reads the rest of the output and waits."""
        try:
            stdout, stderr = (data or b"" for data in self.communicate(input, timeout))
        except subprocess.TimeoutExpired:
            self.kill()
            raise
        assert not any(mark in stderr for mark in SANITIZER_MARKS), stderr.decode(errors="replace")
        return Result(
            self.args, self.returncode, stdout, stderr, self.report_path, self.bundle_path
        )

    def line(self):
        """The next line of stdout, read without buffering so that `finish` gets the rest."""
        return read_line(self.stdout.fileno())


def read_line(fd, timeout=TIMEOUT):
    line = b""
    deadline = time.monotonic() + timeout
    while not line.endswith(b"\n"):
        ready = select.select([fd], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, f"no whole line after {timeout} s: {line}"
        byte = os.read(fd, 1)
        assert byte, f"the output ended within a line: {line}"
        line += byte
    return line.decode()


class Box:
    """One user's world under `root`: a state folder, a home and a working directory.

    Tests make files with plain pathlib. Each command first gives all of `root` to its user.
    The keywords of every method are those of `spawn`, with `input` and `timeout` where it waits.
    """

    def __init__(self, binary, root, uid, variables):
        self.binary = binary
        self.root = root
        self.uid = uid
        self.state = root / "state"
        self.home = root / "home"
        self.work = root / "work"
        self.records = root / "records"
        for folder in (self.home, self.work, self.records):
            folder.mkdir()
        self.env = {"PATH": PATH, "HOME": self.home, "JOULEBOX_HOME": self.state, **variables}
        self._processes = []
        self._numbers = itertools.count()

    def write(self, name, data="", mode=0o644):
        """Makes a file and its folders. A relative name is in the working directory."""
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        path.chmod(mode)
        return path

    def spawn(self, *argv, env=None, **options):
        """Starts any program, unconfined, as this box's user. The keywords are Popen's.

        `env` adds to the box's variables, and None there removes one. With LD_PRELOAD, the twin
        joulebox-shared takes the program's place.
        """
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": self.work}
        defaults |= {"stderr": subprocess.PIPE, "start_new_session": True, "umask": 0o022}
        variables = self.env | (env or {})
        if self.uid != os.geteuid():
            self._hand_over()
            # Popen's own way forks all of pytest, which takes about as long as a run. It is kept
            # where a preloaded library or a preexec_fn would act on setpriv too.
            plain = "preexec_fn" not in options and not any(n.startswith("LD_") for n in variables)
            if plain and argv[0] == self.binary:
                argv = (
                    SETPRIV,
                    f"--reuid={self.uid}",
                    f"--regid={self.uid}",
                    "--clear-groups",
                    *argv,
                )
            else:
                defaults |= {"user": self.uid, "group": self.uid, "extra_groups": []}
        if variables.get("LD_PRELOAD") and Path(self.binary).name == "joulebox":
            # The program is static, and would ignore the variable.
            argv = [f"{word}-shared" if word == self.binary else word for word in argv]
        process = Process(
            [str(word) if isinstance(word, int) else word for word in argv],
            env={name: value for name, value in variables.items() if value is not None},
            **defaults | options,
        )
        self._processes.append(process)
        return process

    def popen(self, *args, quiet=True, wrapper=(), **options):
        """Starts `joulebox run ARGS`, keeping its report and bundle. `wrapper` goes before it."""
        number = next(self._numbers)
        report, bundle = (self.records / f"{number}.{kind}.json" for kind in ("report", "bundle"))
        ours = ["--report", report, "--bundle", bundle, *["--quiet"] * quiet]
        ours += TIER_OPTIONS[: 1 if "--tier" in args else None]
        pool = POOLED and not wrapper and self._serve(ours[4 + quiet :], args, options)
        if pool:
            ours.append("--pool")
        process = self.spawn(*wrapper, self.binary, "run", *ours, *args, **options)
        process.report_path, process.bundle_path, process.pool = report, bundle, pool
        return process

    def run(self, *args, **options):
        """`popen`, to its end."""
        return self._complete(self.popen, args, **options)

    def sh(self, script, *run_options, **options):
        return self.run(*run_options, "--", "sh", "-c", script, **options)

    def python(self, code, *run_options, **options):
        return self.run(*run_options, "--", PYTHON, "-ISc", textwrap.dedent(code), **options)

    def joulebox(self, *args, **options):
        """Any command of joulebox, exactly as given, to its end."""
        return self.host(self.binary, *args, **options)

    def host(self, *argv, **options):
        """`spawn`, to its end."""
        return self._complete(self.spawn, argv, **options)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait(TIMEOUT)
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    pipe.close()

    def _serve(self, ours, args, options):
        shared = {name: options[name] for name in ("cwd", "env") if name in options}
        server = self.spawn(self.binary, "pool", "serve", "--slots", 1, *ours, *args, **shared)
        said = read_line(server.stderr.fileno())
        return any(words in said for words in ("serving the pool", "served already")) and server

    def _complete(self, start, args, input=None, timeout=TIMEOUT, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        return start(*args, **options).finish(input, timeout)

    def _hand_over(self):
        for folder, folders, files in os.walk(self.root):
            for name in [".", *folders, *files]:
                path = os.path.join(folder, name)
                with contextlib.suppress(FileNotFoundError):
                    if os.lstat(path).st_uid != self.uid:
                        os.lchown(path, self.uid, self.uid)
