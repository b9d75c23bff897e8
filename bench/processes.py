"""What /proc says of the processes that a benchmark started."""

from pathlib import Path


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def status_field(pid: int, name: str) -> list[str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1:] for line in lines if line.startswith(f"{name}:"))


def peak_mib(pid: int) -> float:
    return int(status_field(pid, "VmHWM")[0]) / 1024
