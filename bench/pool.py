"""A run in a warm slot beside the same run without one. The pool is full before each."""

import json
import os
import time
from pathlib import Path

from bench.microvm import S5, install
from bench.report import Row, time_row
from bench.rig import BenchError, Command, Rig, finish

JAIL_TARGET = 1.0
GUEST_TARGET = 0.1
SETTLE_S = 0.05  # for the kernel, which takes the last run's namespaces down


def await_slot(rig: Rig) -> None:
    while True:
        pools = json.loads(rig.run(rig.tool("joulebox", "pool", "status", "--json")))["pools"]
        served = [pool["account"]["core"] for pool in pools if pool["served"]]
        if not served:
            raise BenchError("the pool has stopped")
        time.sleep(SETTLE_S)
        if served[0]["slots"]:
            return


def race(
    rig: Rig, env: Command, options: list[str], cold_options: list[str], rounds: int
) -> list[list[float]]:
    """The seconds of warm runs and of cold ones, after a round that is not counted."""
    commands = [
        [*env, *rig.confined(["/bin/true"], *options, *more)] for more in (["--pool"], cold_options)
    ]
    series: list[list[float]] = [[], []]
    with rig.start([*env, *rig.tool("joulebox", "pool", "serve", "--slots", 1, *options)]) as pool:
        try:
            said = pool.stderr.readline().decode() if pool.stderr else ""
            if "serving" not in said:
                raise BenchError(f"no pool could be served: {said.strip()}")
            for _ in range(rounds + 1):
                for command, seconds in zip(commands, series, strict=True):
                    await_slot(rig)
                    seconds.append(rig.once(command).seconds)
        finally:
            pool.terminate()
        finish(pool)
    return [seconds[1:] for seconds in series]


def jail(rig: Rig, rounds: int) -> Row:
    warm, cold = race(rig, [], [], [], rounds)
    return time_row(f"run /bin/true in a warm jail as {rig.user}", warm, "cold", cold, JAIL_TARGET)


def guest(rig: Rig, build: Path, rounds: int) -> Row:
    if len(os.sched_getaffinity(0)) < 2:
        raise BenchError("a warm guest holds a core, and the boot beside it needs another")
    warm, cold = race(rig, install(rig, build), S5, ["--cold-boot"], rounds)
    return time_row("run /bin/true in a warm guest", warm, "with a boot", cold, GUEST_TARGET)
