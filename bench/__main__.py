"""Measures joulebox beside its peers, and prints each figure with its target."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    devices,
    energy,
    fleet,
    history,
    jobs,
    journal,
    mcp,
    memory,
    microvm,
    network,
    pool,
    report,
    startup,
    unikernel,
    verify,
    wasm,
)
from bench.rig import ROOT, BenchError, Rig

PARTS = [
    "startup",
    "long-log",
    "compile",
    "read",
    "memory",
    "network",
    "verify",
    "wasm",
    "journal",
    "unikernel",
    "microvm",
    "pool",
    "mcp",
    "fleet",
    "energy",
    "devices",
    "report",
]
NOBODY = 65534


def measure(
    scratch: Path, build: Path, names: list[str], quick: bool, starts: startup.Starts
) -> str:
    def size(full: int) -> int:
        return max(2, full // 100) if quick else full

    rig = Rig.create(scratch / "caller", build)
    users = [rig, Rig.create(scratch / "nobody", build, NOBODY)] if os.getuid() == 0 else [rig]
    parts: dict[str, Callable[[], list[report.Row]]] = {
        "startup": lambda: [
            row for user in users for row in starts.measure(user, size(1000), size(41))
        ],
        "long-log": lambda: startup.long_log(rig, size(1000), size(100_000)),
        "compile": lambda: jobs.compile_sources(rig, size(21)),
        "read": lambda: jobs.read_files(rig, size(41), size(8000)),
        "memory": lambda: memory.flood(rig, size(3), size(1024)),
        "network": lambda: [
            *(network.bulk(rig, job, size(11), size(1024)) for job in ("download", "upload")),
            network.connect(rig, size(11), size(1000)),
            network.startup(rig, size(500)),
            network.memory(rig, size(3), size(1000)),
        ],
        "report": lambda: history.sum_runs(rig, size(3), size(100_000)),
        "devices": lambda: devices.rows(rig, build, size(11)),
        "energy": lambda: energy.rows(rig, build, size(21), size(1000)),
        "wasm": lambda: wasm.rows(rig, build, size(500), size(21), size(30)),
        "journal": lambda: journal.rows(rig, build, size(11), size(64), size(2000)),
        "unikernel": lambda: unikernel.rows(rig, build, size(500), size(11), size(200)),
        "microvm": lambda: microvm.rows(rig, build, size(11)),
        "pool": lambda: [
            *(pool.jail(user, size(201)) for user in users),
            pool.guest(rig, build, size(11)),
        ],
        "mcp": lambda: [mcp.latency(rig, size(101)), *mcp.endurance(rig, size(10_000))],
        "fleet": lambda: [
            *(fleet.rate(user, size(7), size(1000), "S2") for user in users),
            fleet.rate(rig, size(7), size(1000), "S1"),
            *fleet.growth(rig, 100 if quick else 100_000),
            fleet.tree(rig, size(1_000_000)),
        ],
        "verify": lambda: verify.verify_bundle(rig, size(5000)),
    }
    machine = report.machine(rig)
    rows = []
    for name in names:
        print(f"bench: {name}", file=sys.stderr)
        rows += parts[name]()
    return "\n\n".join([report.table(rows), *starts.notes, machine])


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="may be repeated")
    parser.add_argument("--quick", action="store_true", help="tiny sizes; the figures mean nothing")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--scratch", default="/var/tmp", help="a folder on the disk to measure on")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the start times there")
    options = parser.parse_args()
    names, starts = options.only or PARTS, startup.Starts()
    if options.chart and "startup" not in names:
        parser.error("--chart needs the part startup")
    try:
        with tempfile.TemporaryDirectory(prefix="joulebox-bench-", dir=options.scratch) as scratch:
            os.chmod(scratch, 0o711)
            print(measure(Path(scratch), options.build, names, options.quick, starts))
        if options.chart:
            options.chart.write_text(starts.svg())
    except (BenchError, OSError) as error:
        return f"bench: {error}"
    return None


if __name__ == "__main__":
    sys.exit(main())
