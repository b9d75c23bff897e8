"""The peak resident memory of joulebox's own processes while a unit floods its output."""

from collections.abc import Callable

from bench import processes
from bench.report import Row, mebibytes, memory_row
from bench.rig import BenchError, Rig, finish

TARGET_MIB = 4.0
MIB = 2**20


def supervisor_peak_mib(rig: Rig, printed: int, rounds: int) -> list[float]:
    """From wait4, so that sealing counts. The unit counts too, so this is an upper bound."""
    [samples] = rig.race([rig.confined(["head", "-c", str(printed), "/dev/zero"])], rounds)
    return [sample.peak_mib for sample in samples]


def find_init(supervisor: int) -> int:
    for pid in processes.children(supervisor):
        if processes.status_field(pid, "NSpid")[-1] == "1":
            return pid
    raise BenchError("no child of the supervisor is the first process of a PID namespace")


def init_peak_once_mib(rig: Rig, printed: int) -> float:
    """From /proc, while the unit, having printed everything, waits for the end of its input."""
    unit = ["sh", "-c", f"head -c {printed} /dev/zero && exec cat"]
    with rig.start(rig.confined(unit)) as process:
        while printed and process.stdout and (chunk := process.stdout.read(min(printed, MIB))):
            printed -= len(chunk)
        if printed:
            finish(process)
            raise BenchError("the unit's output ended early")
        peak_mib = processes.peak_mib(find_init(process.pid))
        finish(process)
    return peak_mib


def init_peak_mib(rig: Rig, printed: int, rounds: int) -> list[float]:
    return [init_peak_once_mib(rig, printed) for _ in range(rounds)]


def flood(rig: Rig, rounds: int, printed_mib: int) -> list[Row]:
    def row(who: str, peak_mib: Callable[[Rig, int, int], list[float]]) -> Row:
        quiet, loud = peak_mib(rig, 1, rounds), peak_mib(rig, printed_mib * MIB, rounds)
        name = f"{who} memory, {printed_mib:,} MiB printed"
        return memory_row(name, loud, f"{mebibytes(quiet)} with one byte printed", TARGET_MIB)

    return [row("supervisor", supervisor_peak_mib), row("init", init_peak_mib)]
