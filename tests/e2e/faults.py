"""Makes one system call or one allocation of a command fail, for each in turn.

TEST_FAULTS=N tries N of each sweep's faults, the same ones every time; 0 tries them all.
TEST_FAULTS_LIKE=REGEX first keeps those whose names match.
"""

import collections
import contextlib
import errno
import functools
import os
import random
import re
import socket
import subprocess
import threading
from dataclasses import dataclass, replace

SAMPLE = int(os.environ.get("TEST_FAULTS", "25"))
LIKE = os.environ.get("TEST_FAULTS_LIKE", "")

# With the arguments that we give them, the kernel never fails these.
INFALLIBLE = {
    *("exit", "exit_group", "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "restart_syscall"),
    *("getpid", "getppid", "gettid", "getuid", "geteuid", "getgid", "getegid", "getsid", "umask"),
    *("close", "munmap", "futex", "set_tid_address", "set_robust_list", "rseq", "brk"),
    *("clock_gettime", "clock_nanosleep", "getrusage", "sysinfo", "uname", "sched_yield", "getcpu"),
    *("wait4", "waitid", "kill", "tgkill", "pidfd_send_signal"),
}
PTRACE_SEIZE = "4206"
ANSWERS_TO_CALLS = ("c0182101", "40082102")  # SECCOMP_IOCTL_NOTIF_SEND and ID_VALID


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


def sample(faults, like=LIKE, most=SAMPLE):
    """The first of each site comes before the second of any."""
    faults = [fault for fault in faults if re.search(like, fault.name)]
    random.Random(1).shuffle(faults)
    seen = collections.Counter()
    ranked = []
    for fault in faults:
        seen[fault.site] += 1
        ranked.append((seen[fault.site], len(ranked), fault))
    return [fault for *_, fault in sorted(ranked)[: most or None]]


class Injector:
    """Runs commands of joulebox in a box. `kind` is "calls" or "allocations"."""

    def __init__(self, box, probe, kind, **choice):
        self.choice = choice  # for `sample`
        self.box = box
        self.kind = kind
        self.driver = probe("fail_call")
        self.program = box.binary if kind == "calls" else box.binary.with_name("joulebox-starved")
        self.notes = box.records / "notes"

    def run(self, fault, *args, meanwhile=None, **options):
        """Returns when every process has gone. meanwhile(process) gives what it read of stderr."""
        variables = {"FAIL_ALLOCATION": str(fault.allocation)} | options.pop("env", {})
        words = [self.driver, self.notes, *fault.call, errno.ENOMEM, self.program, *args]
        if not meanwhile:
            return self.box.host(*words, env=variables, **options)
        process = self.box.spawn(*words, env=variables, **options)
        said = meanwhile(process)
        result = process.finish()
        return replace(result, stderr=said.encode() + result.stderr)

    @property
    def pid(self):
        """Of the last command."""
        return int(self.notes.read_text().split()[0])

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def survey(self, *args, **options):
        """Runs the command without a fault. Gives the result, and the faults to try."""
        if self.kind == "allocations":
            listed = self.box.records / "allocations"
            listed.unlink(missing_ok=True)
            result = self.run(
                Fault("none", None), *args, env={"LIST_ALLOCATIONS": listed}, **options
            )
            faults = [
                Fault(
                    f"allocation {number}, {' at '.join(line.split()[:2])}", line, allocation=number
                )
                for number, line in enumerate(listed.read_text().splitlines(), 1)
            ]
        else:
            result = self.run(Fault("none", None, ("-", 0, 0)), *args, **options)
            lines = self.notes.read_text().splitlines()[1:]
            faults = [
                Fault(f"{name} {nth} of task {task}", (task, place), (task, number, nth))
                for task, number, nth, place, *arguments in map(str.split, lines)
                if can_fail(name := call_names()[int(number)], *arguments)
            ]
        assert len(faults) >= 3, result
        return result, sample(faults, **self.choice)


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
