"""What the tests ask the host's kernel: call numbers, processes and cgroups."""

import functools
import os
import subprocess
from pathlib import Path

NAMESPACES = {
    "mount": 0x00020000,
    "cgroup": 0x02000000,
    "uts": 0x04000000,
    "ipc": 0x08000000,
    "user": 0x10000000,
    "pid": 0x20000000,
    "net": 0x40000000,
}


@functools.cache
def call_number(name):
    source = f"#include <sys/syscall.h>\nSYS_{name}\n"
    done = subprocess.run(
        ["cc", "-E", "-P", "-"], input=source, capture_output=True, text=True, check=True
    )
    return int(done.stdout.split()[-1])


def stat_fields(pid):
    """Those of /proc/PID/stat from the state on, or none when the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def state_of(pid):
    return "".join(stat_fields(pid)[:1])


def descendants(pid):
    found = [pid]
    parents = {int(name): stat_fields(name)[1:2] for name in os.listdir("/proc") if name.isdigit()}
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == [str(ancestor)]]
    return found[1:]


def all_cgroups():
    return [Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup")]


EARLIER_CGROUPS = frozenset(all_cgroups())  # their Supervisors' ids may be used again


def cgroups_of(pids):
    """The groups that exist of the runs whose Supervisors had these ids."""
    prefixes = tuple(f"joulebox-{pid}-" for pid in pids)
    folders = (folder for folder in all_cgroups() if folder not in EARLIER_CGROUPS)
    return [folder for folder in folders if folder.name.startswith(prefixes)]
