"""Calls to the MCP server, beside the command line, and what a long session leaves in it."""

import json
import os
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from bench import processes
from bench.report import Row, time_row
from bench.rig import BenchError, Rig, finish

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
PARAMS = {"_meta": META, "name": "run", "arguments": {"argv": ["/bin/true"]}}
CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PARAMS}) + "\n"
FLAT = 1.05
BURST = 10


class Session:
    def __init__(self, pid: int, requests: IO[bytes], responses: IO[bytes]) -> None:
        self.pid, self.requests, self.responses = pid, requests, responses

    def call(self) -> float:
        """Seconds from the request to the whole response."""
        start = time.perf_counter()
        self.requests.write(CALL.encode())
        self.requests.flush()
        line = self.responses.readline()
        seconds = time.perf_counter() - start
        if b'"isError":false' not in line:
            raise BenchError(f"a call failed: {line[:500]!r}")
        return seconds

    def holdings(self) -> tuple[int, int]:
        """The KiB of anonymous memory and the descriptors of the server and its workers."""
        pids = [self.pid, *processes.children(self.pid)]
        kib = sum(int(processes.status_field(pid, "RssAnon")[0]) for pid in pids)
        return kib, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


@contextmanager
def session(rig: Rig) -> Iterator[Session]:
    with rig.start(rig.tool("joulebox", "mcp")) as server:
        assert server.stdin and server.stdout
        yield Session(server.pid, server.stdin, server.stdout)
        finish(server)


def latency(rig: Rig, rounds: int) -> Row:
    """A round is the median of a burst of each, since a run pays for the teardown of the last."""

    def calls() -> None:
        ours.append(statistics.median([server.call() for _ in range(BURST + 1)][1:]))

    def commands() -> None:
        theirs.append(statistics.median(rig.seconds([rig.confined(["/bin/true"])], BURST)[0]))

    ours: list[float] = []
    theirs: list[float] = []
    shuffler = random.Random(0)
    with session(rig) as server:
        for _ in range(rounds):
            for burst in shuffler.sample([calls, commands], 2):
                burst()
    return time_row("MCP run of /bin/true", ours, "joulebox run", theirs, 1.0)


def endurance(rig: Rig, calls: int) -> list[Row]:
    """What is held during the last ten calls, beside what was held after a hundredth of them."""
    with session(rig) as server:
        for _ in range(calls // 100 + 1):
            server.call()
        early = server.holdings()
        late = []
        for left in range(calls, 0, -1):
            server.call()
            if left <= 10:
                late.append(server.holdings())
    return [
        Row(
            f"MCP server's {what} after {calls:,} calls",
            f"{late[-1][n]}{unit}",
            f"{early[n]}{unit} early on",
            [held[n] / early[n] for held in late],
            "x",
            target,
        )
        for n, (what, unit, target) in enumerate(
            [("memory", " KiB", FLAT), ("descriptors", "", 1.0)]
        )
    ]
