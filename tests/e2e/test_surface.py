"""Every name that a release has had is still there. kept.txt lists them, and only ever grows."""

import inspect
import json
import re
import shutil
import sys

import pytest
from fake_tokens import Arm
from guest_host import vm_settings
from harness import REPOSITORY
from mcp_client import Client
from surface import kept, members
from tee_verifier import Verifier

sys.path[:0] = [str(REPOSITORY / folder) for folder in ("packaging", "sdk/python")]

import joulebox  # noqa: E402
from manual import commands  # noqa: E402

FIXTURES = REPOSITORY / "tests/fixtures"


def expect_kept(section, found):
    wanted = kept(section)
    assert wanted and wanted.keys() - found.keys() == set()
    lost = {owner: names - set(found[owner]) for owner, names in wanted.items()}
    assert {owner: names for owner, names in lost.items() if names} == {}


def properties(schema, prefix=""):
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield prefix + name
        yield from properties(inner, f"{prefix}{name}.")


def test_the_commands_and_their_options(binary):
    root = commands.read(binary)
    found = {
        each.name: {option.name for option in each.options if each.has_page} - {"--help"}
        for each in root.walk()
    }
    expect_kept("options", found)


def test_the_members_of_what_commands_print(user_box):
    box, found = user_box, {}
    for fixture in ("documents-1", "journal-1"):
        shutil.copytree(FIXTURES / fixture, box.work, dirs_exist_ok=True)
    box.joulebox("key", "trust", "host.pub").ok()
    pools = shutil.copytree(FIXTURES / "pool-1", box.state / "pools")
    for path in [pools, *pools.rglob("*")]:
        path.chmod(0o700)
    box.joulebox("secret", "set", "api", "--for", "localhost:9", input=b"not-a-secret").ok()
    box.write("items", "one\n")
    found["--report"] = members(box.sh("/bin/true", "--no-exec").expect(126).report)
    for name, rest in [
        ("plan", "true"),
        ("verify", "last"),
        ("replay", "run.journal --bundle run.json chance.wasm"),
        ("log", ""),
        ("log verify", ""),
        ("show", "last"),
        ("report", ""),
        ("key show", ""),
        ("secret list", ""),
        ("doctor", ""),
        ("manifest", "devcontainer.json"),
        ("build", "build.json"),
        ("build verify", ""),
        ("durable start", "work"),
        ("durable suspend", "work"),
        ("durable resume", "work"),
        ("durable show", "work"),
        ("durable verify", "work"),
        ("durable list", ""),
        ("fleet run", "--items items --out out -- echo {}"),
        ("fleet verify", "out"),
        ("pool status", ""),
    ]:
        printed = box.joulebox(*name.split(), "--json", *rest.split()).ok().stdout
        found[name] = members(json.loads(printed))
    arm = Arm()
    found["tee verify"] = members(Verifier(box, "arm-cca").facts(arm.token(), "--jwks", arm.jwks))
    expect_kept("json", found)


def test_the_tools_of_the_mcp_server(user_box):
    if not shutil.which("chromium"):
        pytest.skip("the browser's tools need chromium")
    client = Client(user_box, "--durable", "agent-", "--browser", "http://a.test")
    sides = {"takes": "inputSchema", "gives": "outputSchema"}
    found = {
        f"{name} {side}": properties(tool[schema])
        for name, tool in client.tools.items()
        for side, schema in sides.items()
    }
    expect_kept("mcp", found)


LOCALITY = {"region": "here", "jurisdiction": "DE", "position": {"lat_udeg": 0, "lon_udeg": 0}}
S6, S7 = (f"--tier {tier} --allow-emulation --allow-software-tee" for tier in ("S6", "S7"))
# Each object of the host file: what holds it, and the options that have it read.
HOST_OBJECTS = {
    "the file": (lambda it: it, ""),
    "cpu": (lambda it: {"cpu": it}, ""),
    "cpu.hwmon": (lambda it: {"cpu": {"hwmon": it}}, ""),
    "vm": (lambda it: {"vm": it}, ""),
    "devices": (lambda it: {"devices": it}, "--device lpu"),
    "devices.declared": (lambda it: {"devices": {"declared": [it]}}, "--device lpu"),
    "inference": (lambda it: {"inference": it}, "--inference"),
    "confidential": (lambda it: {"confidential": it}, S6),
    "locality": (lambda it: {"locality": it}, S7),
    "locality.position": (lambda it: {"locality": LOCALITY | {"position": it}}, S7),
    "locality.anchors": (lambda it: {"locality": LOCALITY | {"anchors": [it]}}, S7),
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * name.startswith("locality"))
        for name in kept("host file")
    ],
)
def test_the_members_of_the_host_file(user_box, name):
    """The first member that is unknown is named, before any value is looked at."""
    around, options = HOST_OBJECTS[name]
    given = dict.fromkeys([*kept("host file")[name], "the_last"], True)
    host = around(given) | {"format": "joulebox.host/1"}
    if options == S7:  # the locality is read once there is a guest
        host["vm"] = vm_settings(user_box.binary, user_box.uid)
    variables = {"JOULEBOX_CONFIG": user_box.write("host.json", json.dumps(host))}
    result = user_box.joulebox("plan", *options.split(), "true", env=variables, timeout=300)
    assert re.search(r'unknown \w+ "the_last"', result.expect(1).err), result


def test_the_c_headers():
    """test_library.py holds the exported symbols to the header. A value's place is its number."""
    header = re.sub(r"(?s)/\*.*?\*/", "", (REPOSITORY / "include/joulebox/joulebox.h").read_text())
    guest = (REPOSITORY / "guest/joulebox_guest.h").read_text()
    found = {
        "joulebox.h": re.findall(r"(joulebox_\w+)[(;]", header),
        "joulebox_guest.h": re.findall(r'IMPORT\("(\w+)"\)', guest),
    }
    for body, name in re.findall(r"enum \{([^}]*)\} (\w+);", header):
        found[name] = [f"{word.strip()}={number}" for number, word in enumerate(body.split(","))]
    expect_kept("c", found)


def test_the_python_package():
    def parts(public):
        if inspect.isfunction(public):
            return inspect.signature(public).parameters
        names = [*vars(public), *vars(public).get("__annotations__", ())]
        return [name for name in names if not name.startswith("_")]

    expect_kept("python", {name: parts(getattr(joulebox, name)) for name in joulebox.__all__})


def test_the_environment_variables():
    code = "".join(path.read_text() for path in REPOSITORY.glob("src/**/*.[ch]"))
    names = set(re.findall(r'"(JOULEBOX_[A-Z_]+)[="]', code))
    expect_kept("environment", {"variables": names})
    listed = (REPOSITORY / "docs/standard.md").read_text()
    assert {name for name in names if f"`{name}`" not in listed} == set()
