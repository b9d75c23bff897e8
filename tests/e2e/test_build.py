"""`joulebox build`: steps over one workspace, and the receipt for them (§12)."""

import json
import os
import shutil
import signal
import sys

import pytest
from builds import (
    build,
    command,
    core_of,
    envelope_of,
    output_of,
    seed_of,
    statement_of,
    step_of,
)
from evidence import content_id, public_key, signed, tree_id
from harness import CACHE, REPOSITORY, read_line, wait_until
from wasm import assembled
from wasm import command as wasm_command


def example(box, name="app"):
    return shutil.copytree(REPOSITORY / "examples/build", box.work / name)


def test_s12_the_example_builds_and_tests_a_c_program(box):
    folder = example(box)
    before = tree_id(folder)
    done = box.joulebox("build", "app/build.json").ok()
    assert done.out == "ok empty\nok digits\nok gzip\n"
    assert "step 2 of 3: test" in done.err
    assert "build completed 3 steps" in done.err

    receipt = box.joulebox("build", "export").ok().json
    names = ["compile", "test", "use"]
    bundles = [step["bundle"] for step in receipt["core"]["steps"]]
    steps = [step_of(bundle, name) for bundle, name in zip(bundles, names, strict=True)]
    outputs = {name: output_of((folder / name).read_bytes()) for name in ("crc32", "source.crc")}
    intent = "Build crc32, and test it against known checksums and gzip's"
    core = core_of(intent, steps, tree_id(folder), outputs=outputs)
    assert receipt == signed(core, seed_of(box))
    assert core["workspace"]["before"] == before
    assert core["total"]["estimated_uj"] > 0
    assert box.joulebox("build", "verify").ok().out.startswith("valid: 1 build, head b3:")
    assert box.joulebox("log", "verify").ok().out.startswith("valid: 3 runs")


def test_s12_a_failed_step_is_recorded_and_stops_the_build(box):
    source = example(box) / "crc32.c"
    source.write_text(source.read_text().replace("0xedb88320", "0xedb88321"))
    done = box.joulebox("build", "app/build.json", "--json").expect(1)
    assert "FAIL digits" in done.err
    assert "build failed (exit 1) at step 2 of 3" in done.err
    core = done.json["core"]
    assert (core["outcome"], core["planned_steps"], "outputs" in core) == ("Failed", 3, False)
    assert [step["outcome"]["kind"] for step in core["steps"]] == ["Completed", "Failed"]
    assert not (box.work / "app/source.crc").exists()
    box.joulebox("build", "verify").ok()
    for option in (["--require-completed"], ["--build-id", core["build_id"]], ["--output", "app"]):
        assert "did not complete" in box.joulebox("build", "verify", *option).expect(1).err
    assert "completed" in box.joulebox("build", "export", "--provenance").expect(1).err


def test_s12_identical_builds_share_an_id_and_others_do_not(make_box):
    def identity(steps=("cat in > out", "pwd >> out"), data="a", **members):
        box = make_box()
        box.write("in", data)
        file = command(box, steps, folder="../home", **members)
        return box.host(*file, "--workspace", ".").ok().json["core"]["build_id"]

    first = identity()
    assert identity() == first
    others = [identity(data="b"), identity(intent="Other"), identity(["cat in > out", "pwd"])]
    assert len({first, *others}) == 4


def test_a_step_gets_the_workspace_and_only_what_the_options_grant(box):
    secret = box.write("secret", "#!/bin/sh\necho private\n", 0o755)
    steps = ["test $PWD = /workspace; echo $A > made", f"cat {secret}"]
    assert "private" not in build(box, steps, "--env", "A=1", folder="app").expect(1).err
    assert (box.work / "app/made").read_text() == "1\n"
    assert "private" in build(box, steps, "--read", secret, folder="app").ok().err
    for argv in ([str(secret)], ["./link"]):
        steps = [f"ln -sf {secret} link", {"argv": argv}]
        assert build(box, steps, folder="app").expect(1).json["core"]["outcome"] == "Stopped"
        build(box, steps, "--read", secret, folder="app").ok()


@pytest.mark.parametrize("tier", ["S1", "S3"])
def test_other_tiers(user_box, tier):
    done = build(user_box, ["echo a > made", "test -s made"], "--tier", tier).ok()
    assert [step["tier"] for step in done.json["core"]["steps"]] == [tier, tier]


def test_modules_are_steps_like_any_other(box):
    assembled(box, wasm_command(), "good.wasm")
    assembled(box, wasm_command("unreachable"), "bad.wasm")
    steps = ["cp good.wasm made.wasm", {"argv": ["./made.wasm"]}, {"argv": ["bad.wasm"]}, "true"]
    core = build(box, steps).expect(1).json["core"]
    assert [step["outcome"]["kind"] for step in core["steps"]] == [*["Completed"] * 2, "Failed"]
    assert "trap" in core["steps"][2]["outcome"]
    assert core["steps"][1] == step_of(core["steps"][1]["bundle"])
    box.joulebox("build", "verify").ok()


def test_limits_and_a_challenge_apply_to_each_step(user_box):
    done = build(user_box, ["sleep 60", "true"], "--timeout", "50ms", "--challenge", "ab" * 32)
    assert "terminated (wall_time_ms) at step 1 of 2" in done.expect(1).err
    user_box.joulebox("build", "verify", "--challenge", "ab" * 32, "--min-tier", "S2").ok()
    user_box.joulebox("build", "verify", "--challenge", "cd" * 32).expect(1)
    user_box.joulebox("build", "verify", "--min-tier", "S3").expect(1)


@pytest.mark.parametrize(
    ("steps", "outputs", "reason"),
    [
        (["true", {"argv": ["no-such-tool"]}], [], "step 2: no-such-tool"),
        (["true"], ["app"], "the output app: cannot be opened"),
        (["ln -s /etc/passwd app"], ["./app"], "behind a link"),
        (["ln -s /etc d"], ["d/passwd"], "behind a link"),
        (["mkfifo app"], ["app"], "not a regular file"),
    ],
)
def test_a_build_that_cannot_go_on_is_recorded_with_the_reason(user_box, steps, outputs, reason):
    core = build(user_box, steps, outputs=outputs).expect(1).json["core"]
    assert (core["outcome"], len(core["steps"])) == ("Stopped", 1)
    assert reason in core["stopped"]
    assert reason in user_box.joulebox("build", "verify").ok().out


def test_s12_a_step_whose_evidence_does_not_verify_is_not_recorded(make_box):
    box = make_box()
    steps = ["true", "echo up >&2; until test -e go; do sleep 0.01; done", "true"]
    process = box.spawn(*command(box, steps, "--quiet"))
    assert read_line(process.stderr.fileno()) == "up\n"
    key = (box.state / "key.json").read_bytes()
    other = make_box()
    other.joulebox("key", "show").ok()
    (box.state / "key.json").write_bytes((other.state / "key.json").read_bytes())
    box.write("go")
    assert "not recorded: this host's key was replaced" in process.finish().expect(1).err
    (box.state / "key.json").write_bytes(key)
    assert box.joulebox("build", "verify").ok().out == "valid: 0 builds\n"

    # Opening a step's program for writing is tamper, which no verifier accepts (§7.5).
    program = box.write("waits", "#!/bin/sh\necho up >&2\nsleep 60\n", 0o755)
    process = box.spawn(*command(box, ["true", {"argv": ["./waits"]}], "--quiet"))
    assert read_line(process.stderr.fileno()) == "up\n"
    program.open("a").close()
    core = process.finish().expect(1).json["core"]
    assert len(core["steps"]) == 1
    assert "step 2: it ran, but its evidence is invalid" in core["stopped"]


def test_a_signal_cancels_the_step_and_a_second_build_is_kept_out(box):
    process = box.spawn(*command(box, ["true", "touch up; exec sleep 60", "touch late"]))
    wait_until((box.work / "up").exists)
    assert "another build is using it" in box.joulebox("build", "build.json").expect(1).err
    process.send_signal(signal.SIGINT)
    core = process.finish().expect(1).json["core"]
    assert core["steps"][-1]["outcome"] == {"kind": "Terminated", "breach": "cancelled"}
    assert core["workspace"]["after"] == tree_id(box.work)
    assert not (box.work / "late").exists()


def test_a_file_as_people_save_it(user_box):
    text = '\ufeff{ // why\r\n"intent": "Üben",\r\n"steps": [{"run": "true",},],}\r\n'
    done = user_box.joulebox("build", user_box.write("b.jsonc", text), "--json")
    assert done.ok().json["core"]["intent"] == "Üben"
    with (user_box.work / "b.jsonc").open() as file:
        assert "--workspace" in user_box.joulebox("build", "/dev/stdin", stdin=file).expect(1).err


def test_mistakes_are_refused_before_anything_runs(user_box):
    good = {"intent": "x", "steps": [{"run": "touch ran"}]}
    for changes, reason in [
        ({"intent": ""}, "intent: must have from 1"),
        ({"intent": "after " + content_id(b"")}, "ends in an id"),
        ({"steps": []}, "from 1 to 1000 steps"),
        ({"steps": good["steps"] * 1001}, "from 1 to 1000 steps"),
        ({"steps": [*good["steps"], {"argv": "make all"}]}, 'step 2: line 1: argv: .*"run"'),
        ({"steps": [{"argv": ["a"], "run": "b"}]}, "either"),
        ({"steps": [{"rnu": "a"}]}, "rnu"),
        ({"steps": [{"argv": ["a\0"]}]}, "zero"),
        ({"steps": [{"argv": ["no-such-tool"]}]}, "step 1: no-such-tool"),
        ({"grants": {}}, "grants"),
        ({"outputs": ["../up"]}, "path in the workspace"),
        ({"outputs": ["/etc/passwd"]}, "path in the workspace"),
        ({"format": "joulebox.build-file/2"}, "build-file/"),
    ]:
        user_box.write("b.json", json.dumps(good | changes))
        said = user_box.joulebox("build", "b.json").expect(1).err
        assert all(part in said for part in reason.split(".*")), said
    user_box.write("b.json", json.dumps(good))
    for options, status, reason in [
        (["--workspace", "gone"], 1, "/gone: cannot be opened"),
        (["--tier", "S0"], 1, "use S1 or above"),
        (["--mount", "/usr:/workspace/usr"], 1, "would hide part"),
        (["--workspace", ".."], 1, "which no unit may read"),
        (["--report", "r"], 2, "for a single run"),
        (["--memroy", "1G"], 2, "did you mean --memory"),
        (["second.json"], 2, "one build file"),
    ]:
        assert reason in user_box.joulebox("build", "b.json", *options).expect(status).err
    assert not (user_box.work / "ran").exists()
    assert "no build is recorded" in user_box.joulebox("build", "export").expect(1).err
    for words in ([], ["verify"], ["export"]):
        assert "Example:" in user_box.joulebox("build", *words, "--help").ok().out


IN_TOTO = """
import hashlib, json, sys
from google.protobuf import json_format
from in_toto_attestation.predicates.provenance.v1.provenance_pb2 import Provenance
from in_toto_attestation.v1 import statement, statement_pb2
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

keyid, public, artifact = sys.argv[1:]
envelope = Envelope.from_dict(json.load(sys.stdin))
envelope.verify([SSlibKey(keyid, "ed25519", "ed25519", {"public": public})], 1)
parsed = json_format.Parse(envelope.payload, statement_pb2.Statement())
statement.Statement.copy_from_pb(parsed).validate()
provenance = json_format.ParseDict(json.loads(envelope.payload)["predicate"], Provenance())
assert parsed.subject[0].digest["sha256"] == hashlib.sha256(open(artifact, "rb").read()).hexdigest()
details = provenance.run_details
print(details.builder.id, details.metadata.started_on.ToMicroseconds())
"""


def test_in_totos_libraries_accept_the_provenance(make_box):
    libraries = CACHE / "in-toto-0.9.3"
    if not libraries.is_dir():
        pytest.skip("in-toto's libraries are missing: run scripts/setup test")
    box = make_box(os.geteuid())
    receipt = build(box, ["echo a > app", "echo b >> app"], outputs=["app"]).ok().json
    envelope = box.joulebox("build", "export", "--provenance").ok().json
    host = receipt["core"]["host_id"]
    assert envelope == envelope_of(statement_of(receipt), seed_of(box), host)

    def check(document):
        words = [sys.executable, "-c", IN_TOTO, host, public_key(host).hex(), "app"]
        return box.host(*words, env={"PYTHONPATH": libraries}, input=json.dumps(document).encode())

    started = receipt["core"]["steps"][0]["bundle"]["attestation"]["core"]["started_at_us"]
    assert check(envelope).ok().out == f"{host} {started}\n"
    assert "VerificationError" in check(envelope | {"payloadType": "text/plain"}).expect(1).err
