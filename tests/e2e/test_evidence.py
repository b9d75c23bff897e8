"""What a bundle binds, checked by a verifier that shares no code with joulebox."""

import shutil
import subprocess
import time
from pathlib import Path

import evidence
import pytest
from evidence import content_id, receipt_of, tree_id
from harness import TIER, host_id
from nacl.exceptions import BadSignatureError

CHALLENGE = bytes(range(32)).hex()


@pytest.mark.parametrize(
    "command",
    [
        ["true"],
        ["--challenge", CHALLENGE, "--rw", ".", "--env", "GREETING=grüß\t", "sh", "-c", "exit 3"],
        ["--timeout", "50ms", "sleep", "10"],
    ],
    ids=["completed", "failed", "terminated"],
)
def test_s4_s6_4_s7_3_s7_8_another_verifier_accepts_the_bundle(box, command):
    result = box.run(*command)
    assert evidence.verify(result.bundle, host_id(box)) == result.report["attestation_id"]
    assert result.bundle_path.read_bytes().rstrip(b"\n") == evidence.jcs(result.bundle)


def test_the_other_verifier_can_refuse(user_box, make_box):
    bundle = user_box.run("true").ok().bundle
    with pytest.raises(BadSignatureError):
        evidence.verify(bundle, host_id(make_box()))
    bundle["unit"]["entrypoint"]["argv"] = ["false"]
    with pytest.raises(AssertionError):
        evidence.verify(bundle, host_id(user_box))


def test_s7_1_s7_2_the_attestation_says_what_ran_where_and_when(box):
    before = time.time_ns() // 1000
    core = box.run("/bin/sleep", "0.05").ok().attestation
    after = time.time_ns() // 1000
    assert core["image_id"] == content_id(Path("/bin/sleep").read_bytes())
    assert (core["tier"], core["outcome"]) == (TIER, {"kind": "Completed"})
    assert before <= core["started_at_us"] <= core["finished_at_us"] - 50_000 <= after - 50_000
    [device] = core["devices"]
    assert device["class"] == "Cpu"
    assert device["model"] and device["driver"]
    assert not {"tee", "locality", "audit_prev", "journal_root"} & set(core)


def test_s6_2_s6_3_estimated_energy_is_labelled_and_grows_with_the_work(box):
    scripts = ["true", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"]
    [idle], [busy] = (receipt_of(box.sh(script).ok().bundle)["devices"] for script in scripts)
    assert 0 < idle.pop("estimated_uj") < busy.pop("estimated_uj")
    assert idle == busy == {"class": "Cpu", "provenance": "Estimator"}


def test_s6_1_each_receipt_has_a_later_number_and_its_own_nonce(box):
    first, second = (receipt_of(box.run("true").ok().bundle) for _ in range(2))
    assert first["unit_id"] == second["unit_id"]
    assert first["sequence"] < second["sequence"]
    assert first["nonce"] != second["nonce"]


def test_a_challenge_becomes_the_nonce(user_box):
    result = user_box.run("--challenge", CHALLENGE.upper(), "true").ok()
    assert receipt_of(result.bundle)["nonce"] == CHALLENGE


def test_s7_9_the_mechanism_commits_to_the_logged_profile(limits_box):
    mechanism = limits_box.run("true").ok().attestation["mechanism"]
    record = limits_box.joulebox("show", "last", "--json").ok().json
    runtime = mechanism["runtime"]
    assert runtime == limits_box.joulebox("--version").ok().out.strip().replace(" ", "/")
    assert mechanism["profile_id"] == evidence.profile_id(
        runtime, record["profile"], record["egress"]
    )


@pytest.mark.parametrize(
    "options",
    [[], ["--rw", ".", "--memory", "64M"], ["--read", ".", "--write", "new.txt", "--no-exec"]],
    ids=["defaults", "folder", "new-file"],
)
def test_s7_9_plan_foretells_the_run(limits_box, options):
    limits_box.write("job.sh", "#!/bin/sh\necho ran\n", 0o755)
    plan = limits_box.joulebox("plan", "--json", *options, "./job.sh").ok().json
    assert not limits_box.state.exists()
    result = limits_box.run(*options, "./job.sh").ok()
    assert plan["grants"] == result.unit["grants"]
    for name in ("grants_id", "tier", "mechanism"):
        assert plan[name] == result.attestation[name]
    assert plan["profile"] == limits_box.joulebox("show", "last", "--json").ok().json["profile"]


def test_s7_9_other_grants_give_another_profile(user_box):
    runs = [user_box.run(*options, "true").ok() for options in ([], [], ["--read", "."])]
    first, again, wider = (run.attestation["mechanism"]["profile_id"] for run in runs)
    assert first == again != wider


def test_s3_the_script_its_data_and_named_inputs_are_bound_as_they_were_at_the_start(box):
    script = box.write("job.sh", 'echo changed > "$1"; echo changed > lib/deep/b')
    data, config = box.write("data.csv", "1,2\n"), box.write("config", "x")
    box.write("lib/a", "a", 0o755)
    box.write("lib/deep/b", "b")
    box.write("unnamed", "no input")
    (box.work / "lib/link").symlink_to("/nowhere")
    expected = {str(path): content_id(path.read_bytes()) for path in (script, data, config)}
    expected[f"{box.work}/lib"] = tree_id(box.work / "lib")
    command = ["sh", "job.sh", "data.csv", "--config=config"]
    result = box.run("--rw", ".", "--input", "lib", *command).ok()
    assert result.unit["entrypoint"]["inputs"] == expected
    assert data.read_text() == "changed\n"


def test_a_file_that_the_unit_may_not_read_is_no_input(user_box):
    user_box.write("private", "a guessable secret")
    assert "inputs" not in user_box.run("echo", "private").ok().unit["entrypoint"]
    assert "--read" in user_box.run("--input", "private", "true").expect(125).err


def test_s3_the_unit_id_follows_the_data(user_box):
    def unit_id(text):
        user_box.write("data", text)
        return user_box.run("--read", ".", "cat", "data").ok().attestation["unit_id"]

    assert unit_id("one") == unit_id("one") != unit_id("two")


WAIT = "#!/bin/sh\necho started; read line; exit 0\n"


def expect_tamper(box, result):
    assert result.expect(124).outcome == {"kind": "Terminated", "breach": "tamper"}
    assert "tamper" in box.joulebox("verify", result.bundle_path).expect(1).err
    box.joulebox("log", "verify").ok()


@pytest.mark.parametrize("restored", [False, True], ids=["changed", "changed-and-restored"])
def test_s7_5_an_image_that_the_host_changes_during_the_run_is_tamper(box, restored):
    script = box.write("job.sh", WAIT, 0o755)
    copy = shutil.copy2(script, box.home)
    process = box.popen("./job.sh", stdin=subprocess.PIPE)
    assert process.line() == "started\n"
    script.write_text(WAIT.replace("started", "altered"))
    if restored:
        shutil.copy2(copy, script)
    expect_tamper(box, process.finish(b"\n"))


def test_s7_5_an_image_that_changes_itself_is_tamper(box):
    box.write("job.sh", '#!/bin/sh\necho "# more" >> "$1"\n', 0o755)
    box.run("--rw", ".", "./job.sh", "other").ok()
    expect_tamper(box, box.run("--rw", ".", "./job.sh", "job.sh"))


def test_an_image_that_is_only_read_during_the_run_is_not_tamper(box):
    script = box.write("job.sh", WAIT, 0o755)
    process = box.popen("./job.sh", stdin=subprocess.PIPE)
    assert process.line() == "started\n"
    assert script.read_text() == WAIT
    process.finish(b"\n").ok()
