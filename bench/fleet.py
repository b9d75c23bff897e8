"""A local fleet beside xargs over bubblewrap, its growth, and a tree of a million leaves."""

import json
import os
import shutil

from bench.peers import bubblewrap
from bench.report import Row, memory_row, time_row
from bench.rig import BenchError, Rig, Sample, system_program

TIME_TARGET = 1 / 1.5
LINEAR = 1.1  # long series of one command differ by about this much
TARGET_MIB = 64.0
JOBS = str(len(os.sched_getaffinity(0)))


def write_items(rig: Rig, count: int) -> None:
    (rig.work / "items").write_text("".join(f"{number}\n" for number in range(count)))


def run_fleet(rig: Rig, count: int, tier: str = "S2") -> Sample:
    write_items(rig, count)
    options = ["--items", "items", "--out", "out", "--jobs", JOBS, "--tier", tier, "--quiet"]
    sample = rig.once(rig.tool("joulebox", "fleet", "run", *options, "/bin/true", "{}"), "fleet")
    if json.loads((rig.work / "out/fleet.json").read_bytes())["core"]["count"] != count:
        raise BenchError(f"the fleet does not hold {count} items")
    shutil.rmtree(rig.work / "out")
    shutil.rmtree(rig.folder / "fleet")
    return sample


def rate(rig: Rig, rounds: int, count: int, tier: str) -> Row:
    """Given an argument, /bin/true loads its locale. So the peer's gets the one that a unit has."""
    program, *words = bubblewrap()
    peer = [system_program("xargs"), "-a", "items", "-n", "1", "-P", JOBS]
    peer += [program, "--setenv", "LANG", "C.UTF-8", *words]
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(run_fleet(rig, count, tier).seconds / count)
        theirs.append(rig.once(peer).seconds / count)
    name = f"an item of {count:,} at {tier}, {JOBS} at once, as {rig.user}"
    return time_row(name, ours, "xargs over bubblewrap", theirs, TIME_TARGET)


def growth(rig: Rig, count: int) -> list[Row]:
    """The large fleet takes minutes, so it runs once, between two small ones."""
    before, large, after = (run_fleet(rig, size) for size in (count // 10, count, count // 10))
    small = [sample.seconds / (count // 10) for sample in (before, after)]
    peer = f"in one of {count // 10:,}"
    return [
        time_row(f"an item of {count:,}", [large.seconds / count] * 2, peer, small, LINEAR),
        memory_row(
            f"memory of a fleet of {count:,}",
            [large.peak_mib] * 2,
            f"{after.peak_mib:.2f} MiB {peer}",
            TARGET_MIB,
        ),
    ]


def tree(rig: Rig, count: int) -> Row:
    """`fleet prove` fails unless the root that it computes is the record's."""
    (rig.work / "leaves").mkdir()
    rig.run(rig.tool("fill-fleet", "leaves", count))
    command = rig.tool("joulebox", "fleet", "prove", "leaves", "--number", count // 3)
    peaks = [rig.once(command, "fleet").peak_mib for _ in range(2)]
    shutil.rmtree(rig.work / "leaves")
    return memory_row(f"memory for the root of {count:,} leaves", peaks, "none", TARGET_MIB)
