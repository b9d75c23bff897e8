#!/usr/bin/python3
"""Writes joulebox's man pages and shell completions.

Usage: packaging/generate.py JOULEBOX FOLDER
"""

import os
import shutil
import sys
import time
from pathlib import Path

from manual import commands, completions, man


def main(program: Path, folder: Path) -> None:
    root = commands.read(program)
    version = commands.ask(program, "--version").strip()
    moment = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
    shutil.rmtree(folder / "man1", ignore_errors=True)
    (folder / "man1").mkdir(parents=True)
    for name, text in man.pages(root, version, time.strftime("%Y-%m-%d", moment)):
        (folder / "man1" / name).write_text(text)
    commands.add_borrowed_options(root)
    for name, shell in [
        ("joulebox.bash", completions.bash),
        ("_joulebox", completions.zsh),
        ("joulebox.fish", completions.fish),
    ]:
        (folder / name).write_text("\n".join(shell(root)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
