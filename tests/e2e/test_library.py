"""libjoulebox: the cases of tests/library/cases.c, its exports, and a program built against it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from fake_tokens import Arm
from fake_vendor import MEASUREMENT
from harness import REPOSITORY, output_of, wait_until
from test_confidential import FIXTURES, SOFTWARE, lay_out_fixtures
from test_tier_s6 import configured, measurement

BUILD = Path(os.environ.get("JOULEBOX", REPOSITORY / "build/joulebox")).parent


@pytest.fixture(scope="session")
def cases(binary):
    """The library lies beside the program, as it does in the build folder."""
    for built in (BUILD / "libjoulebox.so.0", BUILD / "tests/library/library-cases"):
        Path(shutil.copyfile(built, binary.with_name(built.name))).chmod(0o755)

    def run(box, *args, **variables):
        variables = {"LD_LIBRARY_PATH": binary.parent} | variables
        return box.host(binary.with_name("library-cases"), *args, env=variables, timeout=90)

    return run


def last_outcome(box):
    shown = box.joulebox("verify", "last", "--json")
    return shown.status == 0 and shown.json["outcome"]


@pytest.mark.parametrize("case", ["captures", "cancels", "a_unit_cannot_forge_a_refusal"])
def test_for_each_user(cases, box, case):
    assert cases(box, case).ok().stderr == b""


@pytest.mark.parametrize(
    "case",
    [
        "bounds_the_capture",
        "refuses",
        "takes_grants_and_options",
        "streams",
        "keeps_the_evidence_when_output_is_lost",
        "threads",
        "daemonised",
        "runs_out_of_descriptors",
    ],
)
def test_case(cases, user_box, case):
    assert cases(user_box, case).ok().stderr == b""


def test_a_run_verifies_only_as_what_it_was(cases, user_box):
    user_box.write("data", "rows")
    cases(user_box, "verifies", user_box.joulebox("key", "show").ok().out.strip()).ok()


def test_hardware_evidence_verifies_only_unchanged(cases, box):
    arm = Arm()
    box.write("token", arm.token())
    box.write("keys", arm.jwks)
    assert cases(box, "verifies_hardware", MEASUREMENT.hex()).ok().stderr == b""


def test_s7_6_s7_7_the_expectations_of_the_high_tiers(cases, user_box):
    host, anchor = ((FIXTURES / f"{name}.pub").read_text().strip() for name in ("host", "anchor"))
    given = {"SOFTWARE": SOFTWARE, "GUEST": MEASUREMENT.hex(), "ANCHOR": anchor}
    program = lay_out_fixtures(user_box)
    cases(user_box, "verifies_confidential_runs", host, JOULEBOX_PROGRAM=program, **given).ok()


def test_a_run_that_is_freed_is_sealed_first(cases, user_box):
    cases(user_box, "frees_a_stubborn_run").ok()
    assert last_outcome(user_box) == {"kind": "Terminated", "breach": "cancelled"}


def test_a_run_is_cancelled_and_sealed_when_its_caller_dies(cases, box):
    cases(box, "dies").expect(-9)
    assert wait_until(lambda: last_outcome(box))["breach"] == "cancelled"


@pytest.mark.parametrize(
    ("program", "reason"),
    [("/nowhere/joulebox", "cannot start /nowhere/joulebox"), ("/bin/true", "without an answer")],
)
def test_a_missing_or_mute_program_is_an_error(cases, user_box, program, reason):
    assert reason in cases(user_box, "says_why_it_cannot_run", JOULEBOX_PROGRAM=program).ok().out


def test_the_libraries_command_is_not_for_people(user_box):
    assert "try `joulebox run`" in user_box.joulebox("embedded/1", "true").expect(2).err


def test_the_header_the_export_list_and_the_library_agree():
    header = (REPOSITORY / "include/joulebox/joulebox.h").read_text()
    declared = set(re.findall(r"(joulebox_\w+)\(", re.sub(r"(?s)/\*.*?\*/", "", header)))
    listed = set(re.findall(r"(joulebox_\w+);", (REPOSITORY / "src/api/exports.map").read_text()))
    symbols = output_of("nm", "--dynamic", "--defined-only", BUILD / "libjoulebox.so")
    exported = set(re.findall(r" [^A] (\w+)", symbols))
    assert "joulebox_verify" in declared
    assert declared == listed == exported
    manual = (REPOSITORY / "docs/library.md").read_text()
    assert {name for name in declared if name not in manual and "_free" not in name} == set()
    assert "soname: [libjoulebox.so.0]" in output_of("readelf", "-d", BUILD / "libjoulebox.so")


@pytest.mark.skipif("JOULEBOX" in os.environ, reason="it installs the plain build")
@pytest.mark.parametrize(
    "compiler", [["cc", "-std=c99"], ["c++", "-std=c++11", "-x", "c++"]], ids=["c", "c++"]
)
def test_the_example_builds_against_an_installed_copy(user_box, compiler):
    stage = user_box.root / "stage"
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage, umask=0o022)
    (description,) = stage.rglob("joulebox.pc")
    (program,) = stage.rglob("bin/joulebox")
    variables = {"PKG_CONFIG_LIBDIR": description.parent, "PKG_CONFIG_SYSROOT_DIR": stage}
    flags = output_of("pkg-config", "--cflags", "--libs", "joulebox", env=os.environ | variables)
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    example = user_box.work / "embed"
    output_of(*compiler, *strict, REPOSITORY / "examples/embed.c", "-o", example, *flags.split())
    key = user_box.host(program, "key", "show").ok().out.strip()
    installed = {"LD_LIBRARY_PATH": description.parents[1]}
    shown = user_box.host(example, key, env=installed).ok().out
    assert shown.startswith("apple\nfig\npear\nverified at S2, ")
    program.unlink()
    assert "set JOULEBOX_PROGRAM" in user_box.host(example, key, env=installed).expect(1).err


@pytest.mark.slow
def test_s7_6_the_challenge_travels_from_the_library_into_the_report(cases, user_box):
    guest = measurement(configured(user_box))
    key = user_box.joulebox("key", "show").ok().out.strip()
    cases(user_box, "runs_at_s6", key, GUEST=guest).ok()
