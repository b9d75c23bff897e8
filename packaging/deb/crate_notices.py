"""Prints the licence notices of the Rust crates inside Wasmtime's library.

Usage: crate_notices.py LIBRARY VERSION

Wasmtime's makers publish none with the library. But the crate that it is built from carries the
release's Cargo.lock, so cargo (or $CARGO) can fetch the very crates that went into it. Nothing of
them is built or run.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT_CRATE = "wasmtime-c-api-impl"
NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
RULE = "=" * 79

Crate = dict[str, Any]


def cargo(folder: Path, *arguments: str) -> bytes:
    command = [os.environ.get("CARGO", "cargo"), *arguments, "--quiet"]
    return subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL)


def metadata(scratch: Path, version: str) -> dict[str, Any]:
    cargo(scratch, "info", f"{ROOT_CRATE}@{version}")
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    source = next(home.glob(f"registry/src/*/{ROOT_CRATE}-{version}"), None)
    if not source:
        raise OSError(f"cargo left no {ROOT_CRATE}-{version} in {home}")
    copy = shutil.copytree(source, scratch / "root")
    target = f"--filter-platform={platform.machine()}-unknown-linux-gnu"
    said = cargo(copy, "metadata", "--format-version=1", "--locked", "--all-features", target)
    return dict(json.loads(said))


def linked(graph: dict[str, Any]) -> list[Crate]:
    """Not the macros, nor what only a build script or a test needs."""
    crates = {crate["id"]: crate for crate in graph["packages"]}
    needs = {node["id"]: node["deps"] for node in graph["resolve"]["nodes"]}
    found: dict[str, Crate] = {}
    waiting = [graph["resolve"]["root"]]
    while waiting:
        crate = crates[waiting.pop()]
        if crate["id"] in found or any("proc-macro" in each["kind"] for each in crate["targets"]):
            continue
        found[crate["id"]] = crate
        waiting += [
            need["pkg"]
            for need in needs[crate["id"]]
            if any(use["kind"] is None for use in need["dep_kinds"])
        ]
    return sorted(found.values(), key=title)


def title(crate: Crate) -> str:
    return f"{crate['name']}-{crate['version']}"


def named_in(library: Path) -> set[str]:
    """The crates whose sources its panic messages name: some of those inside it."""
    found = re.findall(rb"registry/src/[^/\0]+/([\w.+-]+)/", library.read_bytes())
    return {name.decode() for name in found}


def notices(crates: list[Crate]) -> Iterator[str]:
    """A text that several crates share is given once."""
    first: dict[str, str] = {}
    for crate in crates:
        yield f"{RULE}\n{title(crate)}\nLicense: {crate['license'] or 'see below'}"
        yield from (f"Author: {author}" for author in crate["authors"])
        folder = Path(crate["manifest_path"]).parent
        for path in sorted(folder.rglob("*")):
            within = path.relative_to(folder)
            if path.is_file() and path.suffix != ".rs" and any(map(NOTICE.match, within.parts)):
                name = f"{title(crate)}/{within}"
                text = path.read_text(encoding="utf-8", errors="replace").strip("\n")
                known = first.setdefault(text, name)
                yield f"\n--- {name}\n{text if known == name else f'The same as {known}.'}"


def main(arguments: list[str]) -> str | None:
    if len(arguments) != 2:
        return __doc__
    try:
        with tempfile.TemporaryDirectory() as scratch:
            crates = linked(metadata(Path(scratch), arguments[1]))
            if others := named_in(Path(arguments[0])) - set(map(title, crates)):
                return f"the library has crates that Cargo.lock lacks: {' '.join(sorted(others))}"
            sys.stdout.buffer.write("\n".join([*notices(crates), ""]).encode())
    except (OSError, subprocess.CalledProcessError) as error:
        return f"cannot get the crates: {error}"
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
