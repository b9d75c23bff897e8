"""The commands around a run: help, doctor, key, log and show."""

import json
import re

import pytest
from evidence import base64url, blake3, public_key
from files import snapshot

COMMANDS = [
    "run",
    "plan",
    "anchor",
    "verify",
    "tee",
    "replay",
    "manifest",
    "build",
    "durable",
    "fleet",
    "pool",
    "mcp",
    "doctor",
    "conformance",
    "calibrate",
    "key",
    "secret",
    "kv",
    "log",
    "show",
    "report",
]


def test_the_overview_lists_every_command(user_box):
    listed = re.findall(r"^  (\w+) {2,}[A-Z]", user_box.joulebox("--help").ok().out, re.MULTILINE)
    assert sorted(listed) == sorted([*COMMANDS, "help"])
    assert "Usage" in user_box.joulebox().expect(2).err
    assert "did you mean verify" in user_box.joulebox("verfy").expect(2).err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_makes_no_state(user_box, command):
    result = user_box.joulebox(command, "--help").ok()
    assert f"joulebox {command}" in result.out.partition("Example")[2]
    assert result.stderr == b""
    assert user_box.joulebox("help", command).ok().out == result.out
    assert not user_box.state.exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_an_unknown_option_is_named(user_box, command):
    result = user_box.joulebox(command, "--frobnicate", "true")
    assert "--frobnicate" in result.expect(125 if command == "run" else 2).err


def test_log_verify_takes_no_option_of_the_list(user_box):
    assert "--all" in user_box.joulebox("log", "verify", "--all").expect(2).err


@pytest.mark.users_in_turn
def test_doctor_finds_that_this_host_works_and_logs_no_run(limits_box):
    checks = limits_box.joulebox("doctor", "--json").ok().json["checks"]
    status = {check["name"]: check["status"] for check in checks}
    assert [status[f"tier.S{n}"] for n in range(4)] == ["ok"] * 4
    assert {status[f"tier.S{n}"] for n in range(4, 8)} <= {"ok", "absent"}, "by the hardware"
    for limit in ("cpu_time", "wall_time", "memory", "processes", "energy"):
        assert status[f"limit.{limit}"] in ("ok", "limited")
    assert limits_box.joulebox("log", "--json").ok().json == []


def test_doctor_fails_and_gives_the_remedy_for_a_state_folder_that_run_would_refuse(user_box):
    user_box.state.mkdir()
    user_box.state.chmod(0o777)
    assert "chmod 700" in user_box.joulebox("doctor").expect(1).out


def test_key_init_makes_one_key_and_runs_are_signed_with_it(box):
    made = box.joulebox("key", "init").ok().out
    assert box.joulebox("key", "init").ok().out == box.joulebox("key", "show").ok().out == made
    assert box.run("true").ok().attestation["host_id"] == made.strip()
    facts = box.joulebox("key", "show", "--json").ok().json
    assert facts["public_key_hex"] == public_key(made.strip()).hex()


def test_key_trust_makes_another_hosts_runs_count(user_box, make_box):
    run, verifier = user_box.run("true").ok(), make_box()
    signer = verifier.write("signer.pub", user_box.joulebox("key", "show").ok().stdout)
    verifier.joulebox("verify", run.bundle_path).expect(1)
    verifier.joulebox("key", "trust", signer).ok()
    verifier.joulebox("verify", run.bundle_path).ok()
    trusted = verifier.joulebox("key", "show", "--json").ok().json["trusted"]
    assert trusted == [run.attestation["host_id"]]
    verifier.joulebox("key", "trust", "did:key:zNonsense").expect(2)


def test_s7_4_no_command_prints_the_secret_key(user_box):
    run = user_box.run("true", quiet=False).ok()
    key_file = user_box.state / "key.json"
    commands = ["key show --json", "show last --json", "log --json", "doctor --json"]
    commands += [f"verify last --key {key_file}", f"key trust {key_file}", f"verify {key_file}"]
    results = [run, *(user_box.joulebox(*command.split()) for command in commands)]
    printed = repr([[result.out, result.err] for result in results] + [snapshot(user_box.records)])
    assert json.loads(key_file.read_bytes())["seed_hex"][:16] not in printed


def test_log_lists_runs_oldest_first(user_box):
    runs = [user_box.run("echo", "first"), user_box.sh("exit 7")]
    listed = user_box.joulebox("log", "--json").ok().json
    assert [entry["attestation_id"] for entry in listed] == [
        run.report["attestation_id"] for run in runs
    ]
    _, first, second = user_box.joulebox("log").ok().out.splitlines()
    assert "completed" in first and first.endswith("echo first")
    assert "failed (exit 7)" in second and second.endswith("sh -c 'exit 7'")
    assert user_box.joulebox("show", first.split()[0], "--bundle").ok().json == runs[0].bundle


def test_log_verify_gives_the_head_of_the_chain(user_box):
    head = bytes(32)
    for _ in range(3):
        head = blake3(head + user_box.run("true").ok().report["attestation_id"].encode())
    assert (
        user_box.joulebox("log", "verify").ok().out == f"valid: 3 runs, head b3:{base64url(head)}\n"
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda a, b, c: [a, b.replace(b"second", b"forged"), c],
        lambda a, b, c: [a, c],
        lambda a, b, c: [a, c, b],
        lambda a, b, c: [a, b, b, c],
        lambda a, b, c: [a, b],
    ],
    ids=["edited", "removed", "moved", "repeated", "cut"],
)
def test_log_verify_notices_a_changed_history(user_box, damage):
    for word in ("first", "second", "third"):
        user_box.run("echo", word).ok()
    log = user_box.state / "runs.jsonl"
    log.write_bytes(b"".join(damage(*log.read_bytes().splitlines(keepends=True))))
    assert user_box.joulebox("log", "verify", "--json").expect(1).json["valid"] is False
    assert "forged" not in user_box.joulebox("log").out


def test_show_prints_a_run_and_its_bundle(user_box):
    data = user_box.write("data.csv", "1,2\n")
    run = user_box.run("--rw", ".", "--memory", "64M", "cat", "data.csv").ok()
    shown = user_box.joulebox("show", "last").ok().out
    for fact in (run.report["attestation_id"], "cat data.csv", str(data), "64 MiB", "Estimator"):
        assert fact in shown
    assert user_box.joulebox("show", "last", "--json").ok().json["usage"] == run.report["usage"]
    assert user_box.joulebox("show", "last", "--bundle").ok().stdout == run.bundle_path.read_bytes()


@pytest.mark.parametrize("command", ["show last", "verify last", "log verify"])
def test_with_no_history_there_is_nothing_valid(user_box, command):
    assert "does not exist" in user_box.joulebox(*command.split()).expect(1).err
    assert not user_box.state.exists()


def test_terminal_controls_in_names_never_reach_our_messages(user_box):
    name = "a\x1b]0;title\x07\x1b[2J\r\x9b31m\u202eb"
    user_box.write(f"{name}/{name}", f'{{"{json.dumps(name)[1:-1]}": 1}}')
    path = f"{name}/{name}"
    options = ["--read", path, "--read", "absent\x1b]0;title\x07", "--env", f"{name}={name}"]
    for command in [
        ["run", *options, "true", path],
        ["log"],
        ["log", "--json"],
        ["show", "last"],
        ["show", "last", "--json"],
        ["verify", "last", "--json"],
        ["plan", *options, "true", path],
        ["plan", "--json", *options],
        ["run", "false", path],
        ["run", name],
        ["run", path],
        ["run", "--grants", path, "true"],
        ["run", "--bundle", f"{path}/x", "true"],
        ["run", f"--{name}", "true"],
        ["verify", f"{path}-absent"],
        ["verify", "last", "--input", name],
        ["key", "trust", path],
        ["show", name],
        [name],
    ]:
        result = user_box.joulebox(*command)
        said = result.out + result.err
        assert "title" in said, result
        assert not set(said) & set("\x1b\x07\r\x9b\u202e"), result
