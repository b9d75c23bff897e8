"""joulebox conformance (§10): that it passes here, and that a vector or a boundary can fail it."""

import json
import shutil
import signal

import class_vectors
import pytest
from files import names, snapshot
from guest_host import vm_settings
from harness import PYTHON, REPOSITORY, read_line, wait_until
from surface import expect_members

VECTORS = REPOSITORY / "conformance"
PATIENCE = 1500  # from S3 up, each run may first wait for a core

# Stands for a joulebox that gives each run more than it was granted, and the wrong tier.
FAULTY = """
import os, sys
words = sys.argv[1:]
if words[0] == "run":
    words = [word for word in words if word != "--no-exec"]
    for limit in {"--cpu-time", "--energy", "--memory"} & set(words):
        words[words.index(limit) + 1] = "max"
        words[-1] = "0" if words[-2] == "spin" else words[-1]
    words[1:1] = ["--env", "CONFORMANCE_CANARY"]
    words[1:1] = ["--read", "closed"] * os.path.exists("closed")
    words[1:1] = ["--net", "localhost:" + words[-1]] * ("connect" in words)
    words[1:1] = ["--tier", "S3"] * ("--grants" in words)
os.execv(JOULEBOX, ["joulebox", *words])
"""


def conformance(box, *options):
    (box.root / "tmp").mkdir(exist_ok=True)
    box.env["TMPDIR"] = box.root / "tmp"
    result = box.joulebox("conformance", *options, timeout=PATIENCE)
    assert names(box.root / "tmp") == []
    return result


def statuses(report, kind):
    return {item["tier" if kind == "tiers" else "class"]: item["status"] for item in report[kind]}


def change(folder, name, *path):
    document = inner = json.loads((folder / name).read_bytes())
    for step in path[:-1]:
        inner = inner[step]
    value = inner[path[-1]]
    inner[path[-1]] = not value if isinstance(value, bool) else value[:-2] + "AA"
    (folder / name).write_text(json.dumps(document))


@pytest.mark.parametrize("name", class_vectors.MAKERS)
def test_s10_the_vectors_are_those_of_the_second_implementation(name):
    assert json.loads((VECTORS / f"{name}.json").read_bytes()) == class_vectors.MAKERS[name]()


@pytest.mark.users_in_turn
def test_s9_s10_each_tier_passes_everything_or_is_not_advertised(box):
    box.run("true").ok()
    state = snapshot(box.state)
    report = conformance(box, "--json").ok().json
    assert snapshot(box.state) == state
    expect_members("conformance", report)
    assert report["conformant"]
    assert statuses(report, "classes") == {f"C{number}": "passed" for number in range(1, 11)}
    assert [tier["tier"] for tier in report["tiers"]] == [f"S{number}" for number in range(8)]
    advertised = [tier for tier in report["tiers"] if tier["status"] == "passed"]
    assert {"S0", "S1", "S2", "S3"} <= {tier["tier"] for tier in advertised}
    assert len({tier["passed"] for tier in advertised}) == 1
    assert not any(tier["stand_ins"] for tier in advertised)
    for tier in report["tiers"]:
        if tier not in advertised:
            refusal = box.run("--tier", tier["tier"], box.binary.with_name("joulebox-subject"))
            assert tier["reason"] in refusal.expect(125).err


def test_s10_a_host_without_namespaces_or_cgroups_conforms_at_its_two_tiers(user_box):
    scratch = user_box.write("a [b] *c/.keep").parent
    script = """echo 0 > /proc/sys/user/max_user_namespaces && mount -t tmpfs -o noexec x "$TMPDIR"
        umask 777; setpriv --bounding-set -all --inh-caps -all "$0" conformance && ls -A "$TMPDIR"
    """
    private = "unshare", "--map-root-user", "--mount", "sh", "-ec", script, user_box.binary
    env = {"TMPDIR": scratch, "JOULEBOX_CGROUP": "none"}
    out = user_box.host(*private, env=env, timeout=PATIENCE).ok().out
    assert "S2   not advertised  cannot make a user namespace" in out
    assert out.endswith("\nconformant at S0, S1\n")


def test_s10_a_changed_vector_fails_its_class(user_box):
    folder = shutil.copytree(VECTORS, user_box.work / "vectors")
    changes = [
        ("canonical.json", "jcs", 0, "id"),
        ("access.json", "storage", 0, "cases", 0, "allowed"),
        ("receipts.json", "valid", 0, "receipt_id"),
        ("bundles.json", "valid", 0, "attestation_id"),
        ("tiers.json", "required", 0, "tier"),
        ("durable.json", "valid", 0, "head"),
        ("manifests.json", "accepted", 0, "pinned"),
        ("programs.json", "exec", 0, "cases", 0, "allowed"),
        ("pools.json", "histories", 0, "id"),
        ("fleets.json", "valid", 0, "proof", "item"),
    ]
    for name, *path in changes:
        change(folder, name, *path)
    (folder / "grants.json").unlink()
    (folder / "journals.json").write_bytes(b"")
    out = conformance(user_box, "--vectors", "vectors").expect(1).out
    for number, (name, member, *_) in enumerate(changes, 1):
        section = out.partition(f"C{number:<4}FAILED")[2].partition("\nC")[0]
        assert f"{name}: {member} 1" in section, out
    tiers = len(json.loads((folder / "tiers.json").read_bytes())["required"])
    assert f"{2 * tiers - 1} of {2 * tiers} vectors: the lowest tier" in out  # with those built in
    assert "grants.json: the file is missing" in out and "journals.json: line 1: empty" in out
    assert "S2   passed" in out and out.endswith("\nnot conformant\n")
    assert not user_box.state.exists()


def test_a_folder_that_is_missing_or_has_unknown_vectors_is_refused(user_box):
    assert "nowhere" in conformance(user_box, "--vectors", "nowhere").expect(1).err
    user_box.write("vectors/newer.json", "{}")
    assert "newer.json" in conformance(user_box, "--vectors", "vectors").expect(1).err


@pytest.mark.slow
def test_s10_a_host_that_widens_grants_or_drops_limits_fails(user_box):
    start = f"#!{PYTHON} -IS\nJOULEBOX = '{user_box.binary}'"
    faulty = user_box.write("faulty", start + FAULTY, 0o755)
    failed = {"lowest tier", "storage", "network", "variables", "exec"}
    failed |= {"CPU time", "energy", "memory"}
    checker = user_box.binary.with_name("joulebox-conformance")
    report = user_box.host(checker, faulty, "--json", timeout=PATIENCE).expect(1).json
    assert not report["conformant"] and set(statuses(report, "classes").values()) == {"passed"}
    assert {text.partition(" (")[0] for text in report["tiers"][2]["failures"]} == failed


def test_an_interrupt_leaves_nothing_behind(user_box):
    scratch = user_box.root / "tmp"
    scratch.mkdir()
    endless = f"#!/bin/sh\nexec {user_box.binary} run -- sh -c 'echo up; exec sleep 900'\n"
    checker = user_box.binary.with_name("joulebox-conformance")
    process = user_box.spawn(
        checker, user_box.write("endless", endless, 0o755), env={"TMPDIR": scratch}
    )
    while not read_line(process.stdout.fileno(), PATIENCE).startswith("C10"):
        pass
    (folder,) = scratch.iterdir()
    wait_until(lambda: (folder / "stdout").exists() and (folder / "stdout").read_text(), PATIENCE)
    process.send_signal(signal.SIGINT)
    assert "conformant" not in process.finish(timeout=PATIENCE).expect(-signal.SIGINT).out
    assert names(scratch) == []


@pytest.mark.slow
def test_s9_s10_a_stand_in_counts_only_when_it_is_asked_for_and_is_labelled(user_box):
    host = {"format": "joulebox.host/1", "vm": vm_settings(user_box.binary, user_box.uid)}
    user_box.env["JOULEBOX_CONFIG"] = user_box.write("host.json", json.dumps(host))
    if "--allow-emulation" not in user_box.run("--tier", "S5", "true", timeout=PATIENCE).err:
        pytest.skip("this host runs a guest without a stand-in")
    out = conformance(user_box, "--allow-emulation").ok().out
    assert "S6   not advertised" in out and "--allow-software-tee" in out
    assert out.endswith(", S5 (stand-in: emulation)\n")
