"""The other sandboxes, each as the command that runs /bin/true in it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from bench.rig import ROOT, BenchError, Command, Rig, system_program

LIBRARIES = [Path("/bin"), Path("/lib"), Path("/lib64")]


def bubblewrap() -> Command:
    command = [system_program("bwrap"), "--unshare-all", "--ro-bind", "/usr", "/usr"]
    for path in LIBRARIES:
        if path.is_symlink():
            command += ["--symlink", os.readlink(path), str(path)]
        elif path.exists():
            command += ["--ro-bind", str(path), str(path)]
    return [*command, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "/bin/true"]


def copy_in(rig: Rig, name: str) -> Path:
    """Another user may not reach the cache."""
    find = [str(ROOT / "scripts/bench-peers"), "find", name]
    found = subprocess.run(find, capture_output=True, text=True, check=False)
    if found.returncode != 0:
        raise BenchError(found.stderr.strip())
    folder = rig.folder / name
    shutil.copytree(found.stdout.strip(), folder, symlinks=True)
    return folder


def try_once(rig: Rig, command: Command) -> None:
    rig.run(["env", f"HOME={rig.folder}", "timeout", "60", *command])


def sandlock(rig: Rig) -> tuple[str, Command]:
    """Its name with its version, and the command. Raises BenchError if it does not run here."""
    program = str(copy_in(rig, "sandlock") / "bin/sandlock")
    grants = [word for path in LIBRARIES if path.exists() for word in ["-r", str(path)]]
    command = [program, "run", "-r", "/usr", *grants, "--", "/bin/true"]
    try_once(rig, command)
    return f"Sandlock {rig.run([program, '--version']).split()[-1]}", command


def sandbox_runtime(rig: Rig) -> tuple[str, Command]:
    """As for `sandlock`. With no settings in its home, it denies the network and writing."""
    package = copy_in(rig, "sandbox-runtime") / "node_modules/@anthropic-ai/sandbox-runtime"
    about = json.loads((package / "package.json").read_text())
    node = system_program("node")
    command = [node, str(package / about["bin"]["srt"]), "/bin/true"]
    try_once(rig, command)
    node_major = rig.run([node, "--version"]).removeprefix("v").split(".")[0]
    return f"sandbox-runtime {about['version']} on Node {node_major}", [
        f"HOME={rig.folder}",
        *command,
    ]
