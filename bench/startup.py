"""A whole run of /bin/true, sealed and logged, beside other sandboxes, which seal nothing."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from bench import chart
from bench.peers import bubblewrap, sandbox_runtime, sandlock
from bench.report import Row, time_row
from bench.rig import BenchError, Command, Rig

TARGET = 0.8  # of bubblewrap
NO_SLOWER = 1.02  # two series of one command differ by about this much


@dataclass
class Starts:
    """Measures for one user after another, and keeps what the chart and the notes need."""

    times: dict[str, chart.Series] = field(default_factory=dict)  # by user
    notes: list[str] = field(default_factory=list)

    def measure(self, rig: Rig, rounds: int, slow_rounds: int) -> list[Row]:
        user = rig.user
        times = self.times[f"As {user}"] = {}

        def usable(name: str, peer: Callable[[Rig], tuple[str, Command]]) -> dict[str, Command]:
            try:
                return dict([peer(rig)])
            except BenchError as error:
                self.notes.append(f"{name} was not measured as {user}: {error}")
                return {}

        def race(peers: dict[str, Command], rounds: int) -> list[Row]:
            ours, *others = rig.seconds([rig.confined(["/bin/true"]), *peers.values()], rounds)
            times.setdefault("joulebox", ours)
            times.update(zip(peers, others, strict=True))
            name, targets = f"run /bin/true as {user}", {"bubblewrap": TARGET}
            return [time_row(name, ours, peer, times[peer], targets.get(peer, 1)) for peer in peers]

        rows = race({"bubblewrap": bubblewrap()} | usable("Sandlock", sandlock), rounds)
        # Node's start takes so long, and so much of the caches, that it gets a race of its own.
        if slow := usable("sandbox-runtime", sandbox_runtime):
            rows += race(slow, slow_rounds)
        return rows

    def svg(self) -> str:
        return chart.svg("Time to run /bin/true in a sandbox", self.times)


def fill_log(rig: Rig, state: str, runs: int) -> None:
    rig.run(rig.confined(["/bin/true"]), state)
    rig.run(rig.tool("fill-log", runs - 1), state)
    audit = json.loads(rig.run(rig.tool("joulebox", "log", "verify", "--json"), state))
    if audit["lines"] != runs:
        raise BenchError(f"the log holds {audit['lines']} runs, not {runs}")
    os.sync()


def long_log(rig: Rig, rounds: int, runs: int) -> list[Row]:
    fill_log(rig, "long", runs)
    commands = [
        [f"JOULEBOX_HOME={rig.folder / state}", *rig.confined(["/bin/true"])]
        for state in ["long", "short"]
    ]
    long, short, theirs = rig.seconds([*commands, bubblewrap()], rounds)
    name = f"run /bin/true after {runs:,} runs"
    return [
        time_row(name, long, "bubblewrap", theirs, TARGET),
        time_row(name, long, "with a new log", short, NO_SLOWER),
    ]
