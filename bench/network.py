"""Connections to a granted port of the loopback, beside the same ones made directly."""

import contextlib
from collections.abc import Iterator

from bench import processes
from bench.report import Row, duration, mebibytes, memory_row, time_row
from bench.rig import Command, Rig, finish

BULK_TARGET = 2.0  # the time, so half the speed
CONNECT_TARGET_MS = 0.5
STARTUP_TARGET_MS = 1.0
MEMORY_TARGET_MIB = 8.0


@contextlib.contextmanager
def server(rig: Rig) -> Iterator[int]:
    with rig.start(rig.tool("time-network", "serve")) as process:
        try:
            yield int(process.stdout.readline() if process.stdout else b"")
        finally:
            process.kill()


def granted(rig: Rig, command: Command, port: int) -> Command:
    return rig.confined(command, "--net", f"localhost:{port}")


def race(rig: Rig, job: str, number: int, rounds: int) -> tuple[list[float], list[float]]:
    """The seconds that the client itself measured, confined and not."""
    with server(rig) as port:
        client = rig.tool("time-network", job, port, number)
        commands = [granted(rig, client, port), client] * rounds
        seconds = [int(rig.run(command)) / 1e9 for command in commands]
    return seconds[0::2], seconds[1::2]


def added_row(name: str, ours: list[float], peer: str, theirs: list[float], target: float) -> Row:
    added_ms = [(our - their) * 1e3 for our, their in zip(ours, theirs, strict=True)]
    return Row(name, duration(ours), f"{duration(theirs)} {peer}", added_ms, " ms", target)


def bulk(rig: Rig, job: str, rounds: int, mib: int) -> Row:
    ours, direct = race(rig, job, mib, rounds)
    return time_row(f"{job} {mib:,} MiB", ours, "direct", direct, BULK_TARGET)


def connect(rig: Rig, rounds: int, count: int) -> Row:
    ours, direct = race(rig, "connect", count, rounds)
    return added_row("added to the median connection", ours, "direct", direct, CONNECT_TARGET_MS)


def startup(rig: Rig, rounds: int) -> Row:
    true = ["/bin/true"]
    ours, plain = rig.seconds([granted(rig, true, 1), rig.confined(true)], rounds)
    return added_row("added to start-up by --net", ours, "without", plain, STARTUP_TARGET_MS)


def holding_peak_mib(rig: Rig, count: int) -> float:
    with server(rig) as port:
        client = rig.tool("time-network", "hold", port, count)
        with rig.start(granted(rig, client, port)) as process:
            if not (process.stdout and process.stdout.readline()):
                finish(process)
            peak_mib = processes.peak_mib(process.pid)
            finish(process)
    return peak_mib


def memory(rig: Rig, rounds: int, count: int) -> Row:
    one, many = ([holding_peak_mib(rig, held) for _ in range(rounds)] for held in (1, count))
    name = f"supervisor memory, {count:,} connections"
    return memory_row(name, many, f"{mebibytes(one)} with one", MEMORY_TARGET_MIB)
