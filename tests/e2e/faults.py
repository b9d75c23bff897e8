"""Makes one system call or one allocation of a command fail, for each in turn.

TEST_FAULTS=N tries N of each sweep's faults, or a fifth of that, the same ones every time; 0 tries
them all. TEST_FAULTS_LIKE=REGEX first keeps those whose names match.
"""

import collections
import contextlib
import errno
import functools
import os
import random
import re
import socket
import struct
import subprocess
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

SAMPLE = int(os.environ.get("TEST_FAULTS", "25"))
FEW = -(-SAMPLE // 5)  # for sweeps that are slow, or of which there are many
LIKE = os.environ.get("TEST_FAULTS_LIKE", "")

# With the arguments that we give them, the kernel never fails these.
INFALLIBLE = {
    *("exit", "exit_group", "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "restart_syscall"),
    *("getpid", "getppid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getsid", "umask"),
    *("close", "munmap", "futex", "set_tid_address", "set_robust_list", "rseq", "brk"),
    *("clock_gettime", "clock_nanosleep", "getrusage", "sysinfo", "uname", "sched_yield", "getcpu"),
    *("rt_sigtimedwait", "arch_prctl"),
    *("wait4", "waitid", "kill", "tgkill", "pidfd_send_signal"),
}
PTRACE_SEIZE = "4206"
ANSWERS_TO_CALLS = ("c0182101", "40082102")  # SECCOMP_IOCTL_NOTIF_SEND and ID_VALID

# The orders of tests/unit/support/starved.c.
ORDERS, SITE = struct.Struct("3q"), struct.Struct("2q")
PLACE_FOR_PATH = b"the path of the orders goes here".ljust(256, b"\0")


def can_fail(name, first, second):
    """Requests about a stopped task, or a call that waits, fail only when that task has gone."""
    if name == "ptrace":
        return first == PTRACE_SEIZE
    return name not in INFALLIBLE and not (name == "ioctl" and second in ANSWERS_TO_CALLS)


@functools.cache
def call_names():
    command = ["cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"]
    macros = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {int(n): name for name, n in re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)\n", macros)}


@dataclass(frozen=True)
class Fault:
    name: str
    site: object  # the same for faults in one loop
    call: tuple = ("none", 0, 0)
    allocation: int = 0
    in_library: bool = False


def sample(faults, like=LIKE, most=SAMPLE):
    """The first of each site comes before the second of any, and ours before a library's."""
    faults = [fault for fault in faults if re.search(like, fault.name)]
    random.Random(1).shuffle(faults)
    seen = collections.Counter()
    ranked = []
    for fault in faults:
        seen[fault.site] += 1
        ranked.append((seen[fault.site], fault.in_library, len(ranked), fault))
    return [fault for *_, fault in sorted(ranked)[: most or None]]


def with_starved(binary, helper, orders):
    """Gives `binary` in an installation of its own, in which the helper is its twin."""
    twin = binary.with_name(f"{helper}-starved")
    if not twin.exists():
        pytest.skip(f"{twin.name} is not built")
    folder = Path(tempfile.mkdtemp(dir=binary.parent))
    folder.chmod(0o755)
    before, found, after = twin.read_bytes().partition(PLACE_FOR_PATH)
    (folder / helper).write_bytes(before + bytes(orders).ljust(len(found), b"\0") + after)
    (folder / helper).chmod(0o755)
    for part in binary.parent.iterdir():
        if part.is_file() and part.name != helper:
            os.link(part, folder / part.name)
    return folder / binary.name


class Injector:
    """Runs commands of joulebox in a box. `kind` is "calls" or "allocations".

    With `helper`, only that program's fail. One that runs in the jail needs the options `leave`.
    """

    def __init__(self, box, probe, kind, helper=None, wrapper=(), **choice):
        self.choice = choice  # for `sample`
        self.box, self.kind, self.helper = box, kind, helper
        self.notes = box.records / "notes"
        self.orders = box.write(box.root / "starved/orders", bytes(ORDERS.size))
        self.driver = [*wrapper, probe("fail_call"), self.notes]
        self.program, self.variables, self.leave = box.binary, {}, []
        if kind == "allocations" and helper:
            self.program = with_starved(box.binary, helper, self.orders)
            self.leave = ["--rw", self.orders.parent]
        elif kind == "allocations":
            self.program = box.binary.with_name(f"{box.binary.name}-starved")
            self.variables = {"STARVED": self.orders}

    def run(self, fault, *args, meanwhile=None, **options):
        """Returns when every process has gone. meanwhile(process) gives what it read of stderr."""
        self.orders.write_bytes(ORDERS.pack(fault.allocation, 0, 0))
        if not fault.allocation:
            os.truncate(self.orders, 2**24)
        words = [*self.driver, *fault.call, errno.ENOMEM, self.program, *args]
        if meanwhile:
            process = self.box.spawn(*words, env=self.variables, **options)
            said = meanwhile(process)
            result = process.finish()
            result = replace(result, stderr=said.encode() + result.stderr)
        else:
            result = self.box.host(*words, env=self.variables, **options)
        with self.orders.open("rb") as orders:
            *_, crash = ORDERS.unpack(orders.read(ORDERS.size))
        # Wasmtime aborts by design, and OpenSSL 3.0 does not survive each of its own failures.
        require(not crash or fault.in_library, f"it crashed with signal {crash}", result)
        return result

    @property
    def pid(self):
        """Of the last command."""
        return int(self.notes.read_text().split()[0])

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def survey(self, *args, **options):
        """Runs the command without a fault. Gives the result, and the faults to try."""
        listing = self.kind == "calls"
        result = self.run(Fault("none", None, ("-" if listing else "none", 0, 0)), *args, **options)
        faults = list(self._calls() if listing else self._allocations())
        assert len(faults) >= 3, result
        return result, sample(faults, **self.choice)

    def _calls(self):
        for line in self.notes.read_text().splitlines()[1:]:
            task, program, number, nth, place, *arguments = line.split()
            name = call_names()[int(number)]
            if can_fail(name, *arguments) and self.helper in (None, program):
                title = f"{name} {nth} of {program}, task {task}"
                yield Fault(title, (task, place), (task, number, nth))

    def _allocations(self):
        orders = self.orders.read_bytes()
        sites = orders[ORDERS.size :][: ORDERS.unpack_from(orders)[1] * SITE.size]
        for number, (caller, stack) in enumerate(SITE.iter_unpack(sites), 1):
            title = f"allocation {number}, {'in a library' if caller < 0 else f'at {caller:#x}'}"
            yield Fault(title, (caller, stack), allocation=number, in_library=caller < 0)


def require(condition, complaint, result):
    if not condition:
        raise AssertionError(f"{complaint}: {result.status}, {result.err}, {result.stdout[-200:]}")


def sweep(faults, attempt):
    """attempt(fault) asserts. All are tried, so that one run lists every fault that goes wrong."""
    wrong = []
    for fault in faults:
        try:
            attempt(fault)
        except AssertionError as error:
            wrong.append(f"{fault.name}: {str(error)[:700]}")
        except subprocess.TimeoutExpired:
            wrong.append(f"{fault.name}: it hangs")
    assert not wrong, "\n".join([f"{len(wrong)} of {len(faults)} faults:", *sorted(wrong)])


@contextlib.contextmanager
def greeting_port():
    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client, contextlib.suppress(OSError):
                    client.send(b"!")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
