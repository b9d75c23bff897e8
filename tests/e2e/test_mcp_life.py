"""Calls run side by side, can be followed and cancelled, and leave nothing however they end."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import TIMEOUT, wait_until
from kernel import cgroups_of, descendants, state_of
from mcp_client import Client

RUNNING_MAX = 16


class Stage:
    """A server, and calls that say when they have started and then wait to be let go."""

    def __init__(self, box, **options):
        self.box = box
        self.client = Client(box, "--rw", ".", **options)
        self.grants = {"storage": {"read": [str(box.work)], "write": [str(box.work)]}}

    def hold(self, name, meta=None, first=""):
        script = f"cd {self.box.work}; {first} echo >{name}; until [ -e go ]; do sleep 0.2; done"
        return self.client.start(meta=meta, argv=["sh", "-c", script], grants=self.grants)

    def started(self):
        return {path.name for path in self.box.work.iterdir()}

    def outcomes(self):
        """Of the logged runs. It makes no run wait."""
        logs = self.box.state.glob("*.jsonl")
        lines = [line for log in logs for line in log.read_bytes().split(b"\n")[:-1]]
        return [json.loads(line)["bundle"]["attestation"]["core"]["outcome"] for line in lines]


def is_cancelled(outcome):
    return outcome["kind"] == "Terminated" and "cancelled" in outcome.values()


def assert_gone(pids):
    wait_until(lambda: all(state_of(pid) in ("", "Z") for pid in pids), TIMEOUT)
    assert cgroups_of(pids) == []


def test_calls_run_side_by_side_up_to_a_bound(user_box):
    stage = Stage(user_box)
    numbers = [stage.hold(n, {"progressToken": n}) for n in range(RUNNING_MAX + 2)]
    wait_until(lambda: len(stage.started()) >= RUNNING_MAX, TIMEOUT)
    waiting = {"progressToken": RUNNING_MAX, "progress": 1, "message": "waiting for its turn"}
    while waiting not in stage.client.notifications:
        stage.client.pump()
    assert stage.started() == set(map(str, range(RUNNING_MAX)))
    stage.client.notify("notifications/cancelled", requestId=numbers.pop())
    assert stage.client.tools
    user_box.write("go")
    assert len({stage.client.reply(n).ok()["attestation_id"] for n in numbers}) == len(numbers)
    assert stage.client.close() == []
    assert user_box.joulebox("log", "verify", "--json").ok().json["lines"] == len(numbers)


def test_progress_rises_only_for_a_token_and_stops_with_the_result(user_box):
    stage = Stage(user_box)
    numbers = [stage.hold("silent"), stage.hold("told", {"progressToken": "t"})]
    while len(stage.client.notifications) < 2:
        stage.client.pump()
    stage.client.write(stage.client.request("tools/call", name="run") | {"id": numbers[0]})
    assert stage.client.answer(numbers[0])["error"]["code"] == -32600
    user_box.write("go")
    for number in numbers:
        stage.client.reply(number).ok()
    assert stage.client.close() == []
    told = [(note["progressToken"], note["progress"]) for note in stage.client.notifications]
    assert told == [("t", n + 1) for n in range(len(told))]


@pytest.mark.users_in_turn
@pytest.mark.parametrize("first", ["", "trap '' TERM;"], ids=["willing", "stubborn"])
def test_a_cancelled_run_is_sealed_and_not_answered(box, first):
    stage = Stage(box)
    cancelled, other = stage.hold("one", first=first), stage.hold("two")
    wait_until(lambda: stage.started() == {"one", "two"}, TIMEOUT)
    stage.client.notify("notifications/cancelled", requestId=cancelled)
    assert is_cancelled(*wait_until(stage.outcomes, TIMEOUT))
    box.joulebox("verify", "last").ok()
    box.write("go")
    stage.client.reply(other).ok()
    stage.client.run("true").ok()
    assert stage.client.close() == []


def test_a_cancellation_at_any_moment_harms_no_other_call(user_box):
    client = Client(user_box)
    for pings in range(20):
        number = client.start(argv=["sleep", "25"])
        for _ in range(pings):
            client.ask("server/discover")
        client.notify("notifications/cancelled", requestId=number)
        assert client.run("echo", pings).ok()["stdout"] == f"{pings}\n"
    assert client.close() == []
    user_box.joulebox("log", "verify").ok()


@pytest.mark.users_in_turn
@pytest.mark.parametrize("how", ["stdin ends", "stdout closes", "SIGTERM", "SIGKILL"])
def test_a_client_that_vanishes_leaves_a_sealed_run_and_nothing_else(box, how):
    stage = Stage(box, listen=False)
    server = stage.client.process
    stage.hold("one", first="(setsid sleep 25 &);")
    wait_until(stage.started, TIMEOUT)
    pids = descendants(server.pid)
    if how.startswith("SIG"):
        server.send_signal(signal.Signals[how])
    else:
        (server.stdin if how == "stdin ends" else server.stdout).close()
    assert server.wait(TIMEOUT) == (-signal.SIGKILL if how == "SIGKILL" else 0)
    assert_gone(pids)
    assert is_cancelled(*stage.outcomes())
    assert server.stderr.read() == b""
    if how in ("stdin ends", "SIGTERM"):
        assert is_cancelled(json.load(server.stdout)["result"]["structuredContent"]["outcome"])


@pytest.mark.parametrize("depth", [0, 1], ids=["worker", "supervisor"])
def test_a_process_that_is_killed_costs_one_call(user_box, depth):
    stage = Stage(user_box)
    number = stage.hold("one")
    wait_until(stage.started, TIMEOUT)
    pids = descendants(stage.client.process.pid)
    os.kill(pids[depth], signal.SIGKILL)
    answer = stage.client.answer(number)
    assert answer["result"]["isError"] if depth else answer["error"]["code"] == -32603
    assert_gone(pids[depth:])
    stage.client.run("true").ok()


def test_a_slow_reader_delays_no_run_and_loses_nothing(user_box):
    stage = Stage(user_box, listen=False)
    numbers = [stage.client.start(argv=["head", "-c", "200k", "/dev/zero"]) for _ in range(4)]
    held = stage.hold("one")
    wait_until(lambda: len(stage.outcomes()) == 4 and stage.started(), TIMEOUT)
    stage.client.notify("notifications/cancelled", requestId=held)
    wait_until(lambda: len(stage.outcomes()) == 5, TIMEOUT)
    stage.client.listen()
    for number in numbers:
        assert stage.client.reply(number).ok()["stdout"] == "\0" * (200 << 10)


def test_a_reader_that_takes_nothing_stops_new_runs_and_not_the_end(user_box):
    stage = Stage(user_box, listen=False)
    for _ in range(60):
        stage.client.start(argv=["head", "-c", "256k", "/dev/zero"])
    wait_until(lambda: len(stage.outcomes()) >= 11, TIMEOUT)  # 16 MiB of results
    stage.client.process.stdin.close()
    assert stage.client.process.wait(TIMEOUT) == 0
    assert len(stage.outcomes()) <= 12 + RUNNING_MAX


def holds(pid, marker):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(
            r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M
        ):
            size = int(end, 16) - int(start, 16)
            with contextlib.suppress(OSError):
                if size < 1 << 26 and marker in os.pread(memory.fileno(), size, int(start, 16)):
                    return True
    return False


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may read the memory of a jail's init")
def test_nothing_in_the_jail_has_another_calls_data_or_the_servers_streams(make_box):
    stage = Stage(make_box(0))
    server = stage.client.process.pid
    stage.client.run("true", files={"file": "another call's data " * 500}).ok()
    stage.hold("one", first="exec 2>&1;")
    wait_until(stage.started, TIMEOUT)
    worker, _, init, unit, *_ = descendants(server)
    marker = b"another call's data"
    assert holds(server, marker) or holds(worker, marker)
    assert not holds(init, marker) and not holds(unit, marker)
    streams = {os.readlink(f"/proc/{server}/fd/{fd}") for fd in (0, 1)}
    for pid in (worker, init, unit):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                assert os.readlink(link) not in streams
    stage.box.write("go")
    stage.client.close()


def test_calls_leave_no_descriptor_or_process(user_box):
    def census():
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in [server, *descendants(server)]]

    client = Client(user_box)
    server = client.process.pid
    bundle = client.run("true").ok()["bundle"]
    before = census()
    for _ in range(10):
        client.run("cat", stdin="x", files={"a": "b"}).ok()
        client.run("no-such-program").refused()
        assert client.call("verify", bundle=bundle)["valid"]
    wait_until(lambda: len(descendants(server)) == 1 and census() == before)
