"""The scratch folder that a benchmark works in, and how commands are run and timed there."""

import os
import random
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
SYSTEM_PATH = "/usr/bin:/bin"

Command = list[str]


class BenchError(Exception):
    """A measurement could not be taken."""


class Sample(NamedTuple):
    seconds: float
    peak_mib: float  # of the largest process


def system_program(name: str) -> str:
    path = shutil.which(name, path=f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}")
    if not path:
        raise BenchError(f"{name} is not installed; `make bench` installs it")
    return path


@dataclass(frozen=True)
class Rig:
    folder: Path
    uid: int | None  # whom commands run as, if not the caller

    @classmethod
    def create(cls, folder: Path, build: Path, uid: int | None = None) -> "Rig":
        """The programs are copied in, since another user may not reach the checkout."""
        (folder / "work").mkdir(parents=True)
        for program in [
            "joulebox",
            "joulebox-lookup",
            "bench/hand-over",
            "bench/time-commands",
            "bench/time-network",
            "bench/time-verify",
            "bench/fill-fleet",
            "bench/fill-log",
        ]:
            shutil.copy(build / program, folder)
        if uid is not None:
            for path in [folder, *folder.iterdir()]:
                os.chown(path, uid, uid)
        return cls(folder, uid)

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def user(self) -> str:
        """Whom commands run as, in a row's words."""
        uid = os.getuid() if self.uid is None else self.uid
        return "an ordinary user" if uid else "root"

    def tool(self, name: str, *arguments: str | int | Path) -> Command:
        return [str(self.folder / name), *map(str, arguments)]

    def confined(self, command: Command, *options: str | Path) -> Command:
        return self.tool("joulebox", "run", "--quiet", *options, "--", *command)

    def start(self, command: Command, state: str = "state") -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            cwd=self.work,
            env={"PATH": SYSTEM_PATH, "JOULEBOX_HOME": str(self.folder / state)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            user=self.uid,
            group=self.uid,
            extra_groups=None if self.uid is None else [],
        )

    def run(self, command: Command, state: str = "state") -> str:
        with self.start(command, state) as process:
            return finish(process)

    def timed(
        self, commands: list[Command], order: list[int], state: str = "state"
    ) -> list[Sample]:
        """A sample for each number in `order`. A command may begin with one NAME=VALUE."""
        words = [word for command in commands for word in [";", *command]][1:]
        output = self.run(self.tool("time-commands", "".join(map(str, order)), *words), state)
        lines = map(str.split, output.splitlines())
        return [Sample(int(nanoseconds) / 1e9, int(kib) / 1024) for nanoseconds, kib in lines]

    def once(self, command: Command, state: str = "state") -> Sample:
        return self.timed([command], [0], state)[0]

    def race(self, commands: list[Command], rounds: int) -> list[list[Sample]]:
        """Each command's samples. A round runs them all, in a new order; the first is a warm-up.

        The order matters because the kernel tears namespaces down during the next command.
        """
        shuffler = random.Random(0)
        numbers = range(len(commands))
        order = [n for _ in range(rounds + 1) for n in shuffler.sample(numbers, len(numbers))]
        samples: list[list[Sample]] = [[] for _ in commands]
        for number, sample in zip(order, self.timed(commands, order), strict=True):
            samples[number].append(sample)
        return [series[1:] for series in samples]

    def seconds(self, commands: list[Command], rounds: int) -> list[list[float]]:
        return [[sample.seconds for sample in series] for series in self.race(commands, rounds)]


def finish(process: subprocess.Popen[bytes]) -> str:
    output, errors = process.communicate()
    if process.returncode != 0:
        reason = errors.decode(errors="replace").strip()
        raise BenchError(f"a command ended with status {process.returncode}: {reason}")
    return output.decode()
