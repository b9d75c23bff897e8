"""The notices that the Debian package has for the crates inside Wasmtime."""

import re
import subprocess
import sys

from crates import stand_in_cargo
from installed import ROOT

CRATES = {"linked-1.0": "", "macro-1.0": "proc-macro", "tool-1.0": "build", "tester-1.0": "dev"}


def gather(folder, named, variables):
    library = folder / "library"
    library.write_bytes(f"\0/home/registry/src/index-1/{named}/src/lib.rs\0".encode())
    command = [sys.executable, ROOT / "packaging/deb/crate_notices.py", library, "1.0.0"]
    return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)


def test_each_linked_crate_has_its_notices(tmp_path):
    variables = stand_in_cargo(tmp_path, CRATES)
    (tmp_path / "linked-1.0/c").mkdir()
    (tmp_path / "linked-1.0/c/COPYING").write_text("the terms of its C code\n")
    done = gather(tmp_path, "linked-1.0", variables)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"=\n(.*)\nLicense: MIT", done.stdout) == ["linked-1.0", "root-1"]
    for text in ("the terms of its C code", "the shared terms", "same as linked-1.0/LICENSE"):
        assert done.stdout.count(text) == 1


def test_a_library_with_another_crate_gets_no_notices(tmp_path):
    done = gather(tmp_path, "linked-2.0", stand_in_cargo(tmp_path, CRATES))
    assert (done.returncode, done.stdout) == (1, "") and "linked-2.0" in done.stderr


def test_a_missing_cargo_is_named(tmp_path):
    done = gather(tmp_path, "linked-1.0", {"CARGO": "/nowhere/cargo"})
    assert (done.returncode, done.stdout) == (1, "") and "/nowhere/cargo" in done.stderr
