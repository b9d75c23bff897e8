"""A stand-in for cargo, so that no test of the package's notices needs a registry."""

import json
import os
import sys

from installed import ROOT

sys.path.insert(0, str(ROOT / "packaging/deb"))

import crate_notices

CARGO = """#!/bin/sh
case $1 in
info) mkdir -p "$CARGO_HOME/registry/src/any/$(echo "$2" | tr @ -)" ;;
metadata) cat "$CARGO_HOME/metadata.json" ;;
esac
"""


def stand_in_cargo(home, crates):
    """The environment in which the root needs these crates: {"NAME-VERSION": use}.

    The use is "" for a library, "proc-macro", "build" or "dev". All have one LICENSE.
    """
    packages, needs = [], []
    for title, use in {"root-1": "", **crates}.items():
        (home / title).mkdir()
        (home / title / "LICENSE").write_text("the shared terms\n")
        name, _, version = title.partition("-")
        packages.append(
            {"id": title, "name": name, "version": version, "license": "MIT", "authors": [name]}
            | {"manifest_path": f"{home}/{title}/Cargo.toml", "targets": [{"kind": [use]}]}
        )
        kind = use if use in ("build", "dev") else None
        needs.append({"pkg": title, "dep_kinds": [{"kind": kind}]})
    nodes = [{"id": "root-1", "deps": needs[1:]}, *({"id": each, "deps": []} for each in crates)]
    graph = {"packages": packages, "resolve": {"root": "root-1", "nodes": nodes}}
    (home / "metadata.json").write_text(json.dumps(graph))
    (home / "cargo").write_text(CARGO)
    (home / "cargo").chmod(0o755)
    return os.environ | {"CARGO": str(home / "cargo"), "CARGO_HOME": str(home)}


def stand_in_for(home, library):
    """The same, with the crates that this library names."""
    return stand_in_cargo(home, dict.fromkeys(crate_notices.named_in(library), ""))
