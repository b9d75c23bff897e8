"""S5: a boot beside QEMU booting the same kernel to a bare init, and a saved guest beside a boot.

Without KVM both sides are emulated, and the rows say so.
"""

import json
import os
import re
import shutil
from pathlib import Path

from bench.report import Row, time_row
from bench.rig import BenchError, Command, Rig, system_program

BOOT_TARGET = 1.25
SAVED_TARGET = 0.25
S5 = ["--tier", "S5", "--allow-emulation"]

INIT = "#include <sys/reboot.h>\nint main(void) { return reboot(RB_AUTOBOOT); }\n"

# As in src/engine/microvm, less the lanes.
MACHINE = "-nodefaults -no-user-config -display none -no-reboot -M microvm,rtc=on -serial stdio"
KERNEL_LINE = (
    "console=ttyS0 quiet panic=-1 oops=panic reboot=t no_timer_check cryptomgr.notests "
    "lsm=landlock,lockdown,yama audit=0"
)


def bare_initrd(rig: Rig) -> Path:
    (rig.work / "init.c").write_text(INIT)
    rig.run([system_program("cc"), "-O2", "-s", "-static", "-o", "init", "init.c"])
    archive = b""
    for name, data in ("init", (rig.work / "init").read_bytes()), ("TRAILER!!!", b""):
        fields = 0, 0o100755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0
        for part in f"070701{''.join(f'{n:08x}' for n in fields)}{name}\0".encode(), data:
            archive += part + bytes(-len(part) % 4)
    (rig.work / "initrd").write_bytes(archive)
    return rig.work / "initrd"


def bare_boot(rig: Rig, guest: dict[str, int | str]) -> Command:
    """On one core, as a run at S5 is."""
    accelerator, line = "-accel kvm -cpu host,vmx=off,svm=off", KERNEL_LINE
    if guest["emulated"]:
        mhz = re.findall(r"cpu MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[0]
        accelerator = "-accel tcg,tb-size=128 -cpu max,erms=off,la57=off"
        line += f" tsc=reliable tsc_early_khz={float(mhz) * 1000:.0f} mitigations=off"
        line += " transparent_hugepage=madvise swiotlb=noforce"
    kernel = rig.folder / "state/guests-1" / str(guest["kernel_id"]).removeprefix("b3:")
    return [
        *(system_program("taskset"), "-c", str(max(os.sched_getaffinity(0)))),
        system_program("qemu-system-x86_64"),
        *f"{MACHINE} {accelerator} -m {guest['ram_bytes']}B".split(),
        *("-kernel", str(kernel), "-initrd", str(bare_initrd(rig)), "-append", line),
    ]


def install(rig: Rig, build: Path) -> Command:
    """Gives what goes before a command that is to run at S5."""
    for name in "joulebox-vm", "joulebox-agent":
        if not (build / name).exists():
            raise BenchError("this build has no tier S5")
        shutil.copy(build / name, rig.folder)
    host = rig.folder / "qemu.json"
    vm = {"monitor": system_program("qemu-system-x86_64")}
    host.write_text(json.dumps({"format": "joulebox.host/1", "vm": vm}))
    cache = os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")
    return [system_program("env"), f"XDG_CACHE_HOME={cache}", f"JOULEBOX_CONFIG={host}"]


def rows(rig: Rig, build: Path, rounds: int) -> list[Row]:
    env, options = install(rig, build), S5
    plan = rig.run([*env, *rig.tool("joulebox", "plan", "--json", *options, "--", "/bin/true")])
    guest = json.loads(plan)["profile"]["engine"]
    if guest["start"] != "saved":
        raise BenchError("no guest could be saved: a run at S5 says why")
    commands = [
        [*env, *rig.confined(["/bin/true"], *options)],
        [*env, *rig.confined(["/bin/true"], *options, "--cold-boot")],
        bare_boot(rig, guest),
    ]
    saved, cold, bare = rig.seconds(commands, rounds)
    tier = "S5, emulated" if guest["emulated"] else "S5"
    return [
        time_row(f"boot and run /bin/true at {tier}", cold, "to a bare init", bare, BOOT_TARGET),
        time_row("the same from a saved guest", saved, "with a boot", cold, SAVED_TARGET),
    ]
