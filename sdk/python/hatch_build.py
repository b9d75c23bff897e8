"""Puts all that `meson install` installs into the wheel, beside the Python package.

An installer unpacks it under the environment's prefix, so the program finds its helpers as it does
after `make install`.
"""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Programs(BuildHookInterface):  # type: ignore[misc]
    def _run(self, *command: str | Path) -> None:
        environment = {name: value for name, value in os.environ.items() if name != "DESTDIR"}
        if subprocess.run(command, cwd=self.root, env=environment, check=False).returncode:
            self.finalize()
            raise SystemExit("joulebox could not be built: the lines above say why")

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = Path(tempfile.mkdtemp(prefix="joulebox-wheel-"))
        build, stage = self._scratch / "build", self._scratch / "stage"
        # It uses the system's Python, whose packages pip's PYTHONPATH would hide.
        self._run("env", "-u", "PYTHONPATH", "sh", "scripts/setup", "--check", "build")
        # With a file of ours in `lib` itself, an uninstall could take that whole folder.
        settings = [
            "--prefix=/",
            "--libdir=lib/joulebox",
            "-Dpkgconfig.relocatable=true",
            "-Ddebug=false",
        ]
        self._run("meson", "setup", build, *settings)
        self._run("ninja", "-C", build, "programs")
        self._run("meson", "install", "-C", build, "--no-rebuild", "--destdir", stage)
        # Neither a service of root's nor an AppArmor profile may name what a user can write.
        for folder in ("lib/systemd", "lib/sysusers.d", "share/joulebox/apparmor"):
            shutil.rmtree(stage / folder)
        for path in sorted(stage.rglob("*")):
            if path.is_file():
                # A wheel holds no links, so each name of the library gets a copy.
                copy = Path(tempfile.mkdtemp(dir=self._scratch), path.name)
                shutil.copy(path, copy)
                build_data["shared_data"][str(copy)] = str(path.relative_to(stage))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, *_: object) -> None:
        shutil.rmtree(self._scratch)
