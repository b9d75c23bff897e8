"""`joulebox report` over a long log, beside `log verify`, which checks all three signatures."""

from bench.report import Row, mebibytes, time_row
from bench.rig import Rig
from bench.startup import fill_log

TARGET = 0.5
FLAT = 1.1


def sum_runs(rig: Rig, rounds: int, runs: int) -> list[Row]:
    def on(state: str, *words: str) -> list[str]:
        return [f"JOULEBOX_HOME={rig.folder / state}", *rig.tool("joulebox", *words)]

    fewer = max(500, runs // 100)  # enough to fill the buffers, whose size is fixed
    fill_log(rig, "many", runs)
    fill_log(rig, "few", fewer)
    page = ["report", "--html", "report.html"]
    many, few, audit = rig.race(
        [on("many", *page), on("few", *page), on("many", "log", "verify")], rounds
    )
    many_mib, few_mib = ([sample.peak_mib for sample in series] for series in (many, few))
    ours, theirs = ([sample.seconds for sample in series] for series in (many, audit))
    return [
        time_row(f"report --html, {runs:,} runs", ours, "log verify", theirs, TARGET),
        Row(
            f"report memory, {runs:,} runs",
            mebibytes(many_mib),
            f"{mebibytes(few_mib)} with {fewer:,} runs",
            [large / small for large, small in zip(many_mib, few_mib, strict=True)],
            "x",
            FLAT,
        ),
    ]
