"""Results, and how they and the machine are printed."""

import os
import platform
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from bench.rig import Rig, system_program


@dataclass(frozen=True)
class Row:
    name: str
    ours: str
    peer: str
    values: list[float]  # one a round; the target binds their median
    unit: str
    target: float

    def cells(self) -> list[str]:
        low, median, high = statistics.quantiles(self.values, n=4, method="inclusive")
        return [
            self.name,
            self.ours,
            self.peer,
            f"{median:.2f}{self.unit}",
            f"{low:.2f} to {high:.2f}",
            str(len(self.values)),
            f"{self.target:.2f}{self.unit}",
            "yes" if median <= self.target else "NO",
        ]


def duration(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1e3:.4g} ms"


def time_row(name: str, ours: list[float], peer: str, theirs: list[float], target: float) -> Row:
    """Compares within each round, so that a slow spell of the machine falls on both sides."""
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    return Row(name, duration(ours), f"{duration(theirs)} {peer}", ratios, "x", target)


def mebibytes(peaks: list[float]) -> str:
    return f"{statistics.median(peaks):.2f} MiB"


def memory_row(name: str, peaks_mib: list[float], peer: str, target_mib: float) -> Row:
    return Row(name, mebibytes(peaks_mib), peer, peaks_mib, " MiB", target_mib)


def table(rows: list[Row]) -> str:
    heads = ["Measurement", "joulebox", "Peer", "Median", "Quartiles", "Rounds", "Target", "Met"]
    body = [row.cells() for row in rows]
    widths = [max(map(len, column)) for column in zip(heads, *body, strict=True)]
    lines = [heads, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def machine(rig: Rig) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    file_system = rig.run(["df", "--output=fstype", "."]).split()[-1]
    return (
        f"{model[1] if model else 'Processor'} ({platform.machine()}), "
        f"{len(os.sched_getaffinity(0))} cores, {memory_gib:.0f} GiB, "
        f"load {os.getloadavg()[0]:.1f} at the start\n"
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}, "
        f"files on {file_system}, {rig.run([system_program('bwrap'), '--version']).strip()}"
    )
