"""What metering costs, and how closely a budget is held. The sensor is a tree of plain files."""

import contextlib
import json
import os
import shutil
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from bench.report import Row, time_row
from bench.rig import BenchError, Command, Rig, system_program
from bench.startup import NO_SLOWER

COST_TARGET = 1.01
OVERSHOOT_TARGET = 1.02
WATTS = 20


@contextlib.contextmanager
def sensor(tree: Path) -> Iterator[None]:
    """A package at constant power, on a host where nothing else runs. It moves as RAPL does."""
    zone = tree / "class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    (zone / "name").write_text("package-0\n")
    (zone / "max_energy_range_uj").write_text(f"{2**60}\n")
    (tree / "proc").mkdir()
    (tree / "proc/stat").write_text("cpu  0 0 0 0 0 0 0\n")
    over = threading.Event()

    def move(fd: int) -> None:
        os.pwrite(fd, b"%020d\n" % (time.monotonic_ns() * WATTS // 1000), 0)

    def tick(fd: int) -> None:
        while not over.is_set():
            move(fd)
            time.sleep(0.001)

    with (zone / "energy_uj").open("wb") as counter:
        move(counter.fileno())  # a run may look before the thread has had a turn
        thread = threading.Thread(target=tick, args=[counter.fileno()])
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def host(rig: Rig, name: str, **members: object) -> str:
    path = rig.folder / f"{name}.json"
    path.write_text(json.dumps({"format": "joulebox.host/1", **members}))
    return f"JOULEBOX_CONFIG={path}"


def loop(rounds: int) -> Command:
    return [system_program("sh"), "-c", f"i=0; while [ $i -lt {rounds} ]; do i=$((i+1)); done"]


def sealed_uj(rig: Rig, setting: str, *options: str) -> int:
    """What a unit that never ends had been charged when it was ended."""
    report = rig.folder / "report.json"
    run = rig.tool("joulebox-rigged", "run", "--report", report, *options, "--", *loop(2**62))
    with rig.start([system_program("env"), setting, *run]) as process:
        errors = process.communicate()[1].decode(errors="replace")
    if "terminated" not in errors:
        raise BenchError(f"the unit was not terminated: {errors}")
    (record,) = json.loads(report.read_text())["energy"]
    return int(record.get("measured_uj", record["estimated_uj"]))


def overshoot(rig: Rig, name: str, setting: str, rounds: int) -> Row:
    budget = sealed_uj(rig, setting, "--cpu-time", "1s")
    sealed = [sealed_uj(rig, setting, "--energy", f"{budget}uJ") for _ in range(rounds)]
    return Row(
        f"energy budget worth 1 s, {name}",
        f"{statistics.median(sealed) / 1e6:.4g} J",
        f"{budget / 1e6:.4g} J budget",
        [figure / budget for figure in sealed],
        "x",
        OVERSHOOT_TARGET,
    )


def rows(rig: Rig, build: Path, rounds: int, startups: int) -> list[Row]:
    shutil.copy(build / "joulebox-rigged", rig.folder)
    tree = rig.folder / "sys"
    off = host(rig, "off", cpu={"sensor": "none"})
    ways = {"shared sensor": host(rig, "shared", sysfs=str(tree))}
    if os.getuid() == 0:
        ways["reserved sensor"] = host(rig, "reserved", sysfs=str(tree), cpu={"reserved": True})
    true = rig.confined(["/bin/true"])
    searching, unsearched = rig.seconds([true, [off, *true]], startups)
    found = [time_row("run /bin/true", searching, "seeking no sensor", unsearched, NO_SLOWER)]
    trial = 100_000
    job = rig.confined(loop(int(trial / min(rig.seconds([loop(trial)], 2)[0]))))
    with sensor(tree):
        *metered, plain = rig.seconds([[way, *job] for way in [*ways.values(), off]], rounds)
        for name, ours in zip(ways, metered, strict=True):
            found.append(time_row(f"a 1 s job, {name}", ours, "no sensor", plain, COST_TARGET))
        for name, setting in {"estimator": off, **ways}.items():
            found.append(overshoot(rig, name, setting, rounds))
    return found
