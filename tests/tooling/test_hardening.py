"""Every program and library that is installed was built with the usual hardening."""

import functools
import json
import platform
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
INIT = BUILD / "src/init/joulebox-init"
X86 = platform.machine() == "x86_64"


@functools.cache
def targets():
    return json.loads((BUILD / "meson-info/intro-targets.json").read_bytes())


def shipped():
    kinds = ("executable", "shared library")
    found = [Path(t["filename"][0]) for t in targets() if t["installed"] and t["type"] in kinds]
    assert {"joulebox", "joulebox-tls"} <= {path.name for path in found}
    return found


def readelf(path):
    command = ["readelf", "--wide", "--file-header", "--segments", "--dynamic", "--symbols", path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def faults_of_layout(path):
    text = readelf(path)
    wanted = {
        "PIE": re.search(r"Type: +DYN", text),
        "a stack that cannot be executed": re.search(r"GNU_STACK .* RW +0", text),
        "no writable code": not re.search(r"LOAD .* RWE |TEXTREL", text),
        "RELRO": "GNU_RELRO" in text,
        "immediate binding": "BIND_NOW" in text,
    }
    return {name for name, held in wanted.items() if not held}


def test_each_is_laid_out_against_exploits():
    assert {path.name: faults for path in shipped() if (faults := faults_of_layout(path))} == {}
    # Init has no relocation, so there is nothing to bind or to protect afterwards.
    assert faults_of_layout(INIT) <= {"RELRO", "immediate binding"}


def test_a_plain_program_is_found_wanting(tmp_path):
    flags = ["-no-pie", "-Wl,-z,execstack,-z,norelro,-z,lazy"]
    command = ["cc", "-xc", "-", *flags, "-o", tmp_path / "plain"]
    subprocess.run(command, input=b"int main(void) { return 0; }", check=True)
    assert len(faults_of_layout(tmp_path / "plain")) == 4


def test_each_has_the_checks_that_the_compiler_adds():
    landing = b"\xf3\x0f\x1e\xfa" if X86 else b"\x3f\x23\x03\xd5"  # endbr64, paciasp
    for path in shipped():
        assert path.read_bytes().count(landing) >= 5, path
        text = readelf(path)
        if "(NEEDED)" in text:  # a static one has the C library's own
            assert "__stack_chk_fail" in text, path
            assert re.search(r"\b__\w+_chk@", text), path


def symbols_of(path):
    listing = subprocess.check_output(["nm", "--portability", path], text=True)
    return {line.split()[0].partition("@")[0] for line in listing.splitlines()}


def test_the_program_is_static_unless_it_was_configured_otherwise():
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_bytes())
    chosen = {option["name"]: option["value"] for option in options}
    static = chosen["static"] != "disabled" and chosen["b_sanitize"] == "none"
    assert ("INTERP" not in readelf(BUILD / "joulebox")) == static


def test_the_programs_own_code_has_the_checks():
    """The twin is linked from the same archives, and has none of the C library's code."""
    text = readelf(BUILD / "joulebox-shared")
    assert "__stack_chk_fail@" in text
    fortified = set(re.findall(r"\b(__\w+_chk)@", text))
    assert len(fortified) > 3 and fortified <= symbols_of(BUILD / "joulebox")


def test_only_one_program_calls_the_name_service():
    """In a static program, each such function brings in what loads the modules."""
    loads_modules = {"__nss_database_get", "__nss_module_get_function", "__nss_lookup_function"}
    calls = re.compile(r"get(addr|name)info|gethostby\w+|get(pw|gr)(nam|[ug]id)(_r)?")
    assert {"getaddrinfo", "getpwuid"} <= symbols_of(BUILD / "joulebox-lookup")
    for name in "joulebox", "joulebox-shared":
        symbols = symbols_of(BUILD / name)
        assert not {s for s in symbols if s in loads_modules or calls.fullmatch(s)}, name
    assert not {"dlopen", "iconv_open"} & symbols_of(BUILD / "joulebox-shared")


@pytest.mark.parametrize(
    "flag",
    [
        "-fstack-protector-strong",
        "-fstack-clash-protection",
        "-D_FORTIFY_SOURCE=",
        "-fcf-protection" if X86 else "-mbranch-protection=standard",
    ],
)
def test_no_source_is_compiled_without(flag):
    """Init is given them all, and then loses the two that need a C library."""
    commands = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_bytes())
        if not entry["output"].startswith(("tests/", "bench/"))
    ]
    assert len(commands) > 300
    assert [entry["file"] for entry in commands if flag not in entry["command"]] == []
    undone = re.compile(r"-fno-stack-|-fcf-protection=none|-mbranch-protection=none")
    weakened = {
        Path(entry["output"]).parent for entry in commands if undone.search(entry["command"])
    }
    assert weakened == {Path("src/init/joulebox-init.p")}
