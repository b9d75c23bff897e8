"""Reads kept.txt, the list of public names."""

import re

from harness import REPOSITORY

# What is inside these is a stored format, which its fixture holds, or is not promised.
OPAQUE = {
    "bundle",
    "grants",
    "profile",
    "manifest",
    "terms",
    "account",
    "core",
    "outputs",
    "details",
}


def kept(section):
    """{owner: names}, from lines of the form `OWNER: NAME...`."""
    text = (REPOSITORY / "tests/e2e/kept.txt").read_text()
    lines = text.partition(f"[{section}]\n")[2].partition("\n\n")[0].replace("\n   ", "")
    return {owner: set(names.split()) for owner, names in re.findall(r"(?m)^(.+?):(.*)", lines)}


def members(value, prefix=""):
    """The path of each member of a JSON value, whatever arrays it is in."""
    if isinstance(value, list):
        for item in value:
            yield from members(item, prefix)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield prefix + name
            if name not in OPAQUE:
                yield from members(inner, f"{prefix}{name}.")


def expect_members(command, printed):
    """For a command that test_surface.py does not run, since it is slow or needs a stand-in."""
    assert kept("json, in the command's own tests")[command] - set(members(printed)) == set()
