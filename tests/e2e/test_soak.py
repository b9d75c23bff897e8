"""Many runs of many kinds, 16 at a time, of which some are killed, leave nothing behind.

TEST_SOAK_RUNS is their number.
"""

import contextlib
import os
import queue
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import USERS
from faults import greeting_port
from harness import wait_until
from kernel import cgroups_of
from mcp_client import Client
from wasm import compiled

RUNS = int(os.environ.get("TEST_SOAK_RUNS", "2000"))
AT_ONCE = 16
PATIENCE_S = 300
STRAGGLERS = "setsid sleep 60 & (sleep 60 &); echo >/tmp/scratch"


def kinds_of_run(port, module):
    """Each is its arguments, and its status if nothing disturbs it."""
    fetch = f"exec 3</dev/tcp/127.0.0.1/{port} && read -n1 <&3"
    return [
        (["true"], 0),
        (["sh", "-c", "exit 3"], 3),
        (["sh", "-c", STRAGGLERS], 0),
        (["sh", "-c", "head -c 1M /dev/zero >&2; kill -KILL $$"], 137),
        (["--timeout", "30ms", "sleep", "60"], 124),
        (["--memory", "16M", "sh", "-c", "head -c 32M /dev/zero >/tmp/a; sleep 60"], 124),
        (["--rw", ".", "--deny", "**/*.key", "sh", "-c", "echo >>notes; cat a.key"], 1),
        (["--net", f"127.0.0.1:{port}", "bash", "-c", fetch], 0),
        (["--allow-exec", "sh", "sh", "-c", "/bin/true"], 126),
        (["--tier", "S1", "true"], 0),
        (["--tier", "S0", "sh", "-c", "sleep 60 & true"], 0),
        ([module, "args"], 0),
        (["./missing"], 127),
    ]


def children(pid):
    with contextlib.suppress(OSError):
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def disturb(reaper, chance):
    """Signals the Supervisor or a process beneath it. The reaper is ours and has not been waited
    for, and each further pid is held before it is seen again under its parent."""
    time.sleep(0.3 ** chance.uniform(1, 6))
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
    with contextlib.ExitStack() as held, contextlib.suppress(ProcessLookupError):
        parent, victim = reaper.pid, None
        for _ in range(chance.choice([1, 1, 2, 3])):
            if not (below := children(parent)):
                break
            pid = chance.choice(below)
            handle = os.pidfd_open(pid)
            held.callback(os.close, handle)
            if pid not in children(parent):
                break
            if victim is not None:
                signal.pidfd_send_signal(victim, 0)
            parent, victim = pid, handle
        if victim is not None:
            signal.pidfd_send_signal(victim, number)


def holders_of(folder):
    """The descriptors, in any process, of files in a folder."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            links = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
            found += [(pid, link) for link in links if link.startswith(f"{folder}/")]
    return found


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


@pytest.mark.slow
def test_a_soak_leaves_nothing_and_a_log_that_verifies(make_box, probe, tools):
    reaper = probe("reaper")
    boxes = [make_box(uid) for uid in USERS.values()]
    mounts = Path("/proc/self/mountinfo").read_text()
    supervisors, sure = [], []
    # A server outlives its runs, so it is where descriptors could pile up.
    idle = queue.Queue()
    for box in boxes:
        box.write("a.key")
        box.write("notes")
        box.joulebox("run", compiled(tools, "tool"), "args", timeout=PATIENCE_S).ok()
        client = Client(box)
        client.run("true").ok()
        idle.put((box, client, descriptors(client.process.pid)))

    def through_a_server():
        box, client, _ = server = idle.get()
        try:
            client.sh(STRAGGLERS).ok()
        finally:
            idle.put(server)
        sure.append(box)

    def one(seed):
        chance = random.Random(seed)
        if chance.random() < 0.05:
            return through_a_server()
        box = chance.choice(boxes)
        args, status = chance.choice(kinds)
        variables = {"JOULEBOX_CGROUP": chance.choice([None, None, "none"])}
        process = box.spawn(reaper, -1, box.binary, "run", "--quiet", *args, env=variables)
        if disturbed := chance.random() < 0.3:
            disturb(process, chance)
        result = process.finish(timeout=PATIENCE_S)
        assert result.status >= 0, f"a process stayed: {seed}, {args}"
        supervisors.append(int(result.out.split()[-1]))
        allowed = {status, 123, 125, 137, 143} if disturbed else {status}
        assert result.status in allowed, (seed, args, result)
        if not disturbed and status != 127:
            sure.append(box)
        return None

    with greeting_port() as port, ThreadPoolExecutor(AT_ONCE) as pool:
        kinds = kinds_of_run(port, compiled(tools, "tool"))
        failures = [future.exception() for future in [pool.submit(one, n) for n in range(RUNS)]]
    assert [str(failure)[:400] for failure in failures if failure] == []
    for _ in boxes:
        box, client, before = idle.get()
        wait_until(lambda: descriptors(client.process.pid) <= before)  # noqa: B023
        client.close()
    for box in boxes:
        box.joulebox("run", "true").ok()  # removes the groups of runs that lost both their keepers
        box.joulebox("log", "verify", timeout=PATIENCE_S).ok()
        with (box.state / "runs.jsonl").open("rb") as log:
            assert sum(1 for _ in log) > sure.count(box) > RUNS / 5
        wait_until(lambda: not holders_of(box.root))  # noqa: B023
        assert sorted(path.name for path in box.work.iterdir()) == ["a.key", "notes"]
    assert cgroups_of(supervisors) == []
    assert Path("/proc/self/mountinfo").read_text() == mounts
