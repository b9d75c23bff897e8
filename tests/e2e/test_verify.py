"""joulebox verify: each option with evidence that meets it and evidence that does not."""

import json

import pytest
from evidence import content_id, public_key, reseal

CHALLENGE = "ab" * 32
OTHER_ID = content_id(b"something else")


@pytest.fixture
def run(user_box):
    user_box.write("data.csv", "1,2\n")
    user_box.write("lib/part", "part")
    options = ["--read", ".", "--input", "lib", "--challenge", CHALLENGE]
    return user_box.run(*options, "cat", "data.csv").ok()


def expect_invalid(result, reason=""):
    assert result.expect(1).stdout == b""
    assert "invalid" in result.err
    assert reason in result.err


def test_a_run_is_named_by_file_stdin_id_or_last(user_box, run):
    whole = run.report["attestation_id"]
    user_box.run("false")
    for name in (run.bundle_path, "-", whole, whole[:12]):
        verdict = user_box.joulebox("verify", "--json", name, input=run.bundle_path.read_bytes())
        assert (verdict.ok().json["valid"], verdict.json["attestation_id"]) == (True, whole)
    assert "failed (exit 1)" in user_box.joulebox("verify", "last").ok().out
    user_box.joulebox("verify", OTHER_ID).expect(1)


def test_s1_4_another_host_verifies_with_the_key_alone(user_box, make_box, run):
    other, signer = make_box(), run.attestation["host_id"]
    expect_invalid(other.joulebox("verify", run.bundle_path), "key trust")
    other.write("signer.pub", f"{signer}\r\n")
    for key in (signer, public_key(signer).hex(), "signer.pub"):
        assert signer in other.joulebox("verify", run.bundle_path, "--key", key).ok().out
    assert not other.state.exists()


def test_s1_4_a_host_without_any_network_runs_meters_seals_and_verifies(user_box):
    offline = ["unshare", "--map-current-user", "--net"]
    assert user_box.host(*offline, "cat", "/proc/net/route").ok().out.count("\n") <= 1
    for options in [], ["--net", "example.test:443"]:
        result = user_box.run(*options, "true", wrapper=offline).ok()
        assert result.report["energy"][0]["estimated_uj"] > 0
        user_box.host(*offline, user_box.binary, "verify", "last").ok()


def test_s7_5_s7_9_below_s6_a_mechanism_does_not_meet_a_demand_for_proof(user_box, run):
    asserted = ["verify", "last", "--profile-id", run.attestation["mechanism"]["profile_id"]]
    assert "tee" not in user_box.joulebox(*asserted, "--json").ok().json
    assert user_box.joulebox(*asserted).ok().out.endswith(", signed by this host\n")
    expect_invalid(user_box.joulebox(*asserted, "--min-tier", "S6"), "S6")


def test_with_key_only_the_keys_named_count(user_box, make_box, run):
    stranger = make_box().joulebox("key", "show").ok().out.strip()
    expect_invalid(user_box.joulebox("verify", "last", "--key", stranger))
    user_box.joulebox("verify", "last", "--key", stranger, "--key", run.attestation["host_id"]).ok()


def test_each_expected_value_must_match(user_box, run):
    core = run.attestation
    for option, right, wrong in [
        ("--challenge", CHALLENGE, "cd" * 32),
        ("--min-tier", "S2", "S3"),
        ("--unit-id", core["unit_id"], OTHER_ID),
        ("--grants-id", core["grants_id"], OTHER_ID),
        ("--profile-id", core["mechanism"]["profile_id"], OTHER_ID),
    ]:
        for name in ("last", run.bundle_path):
            user_box.joulebox("verify", name, option, right).ok()
            expect_invalid(user_box.joulebox("verify", name, option, wrong))
        user_box.joulebox("verify", "last", option, "nonsense").expect(2)
        user_box.joulebox("verify", "last", option, wrong, option, right).expect(2)


def test_a_run_without_a_challenge_answers_none(user_box):
    user_box.run("true").ok()
    expect_invalid(user_box.joulebox("verify", "last", "--challenge", CHALLENGE))


def test_require_completed(user_box, run):
    user_box.joulebox("verify", "last", "--require-completed").ok()
    user_box.run("false").expect(1)
    expect_invalid(user_box.joulebox("verify", "last", "--require-completed"))


def test_s7_9_require_mechanism(user_box, run):
    user_box.joulebox("verify", "last", "--require-mechanism").ok()
    seed = json.loads((user_box.state / "key.json").read_bytes())["seed_hex"]
    core = {name: value for name, value in run.attestation.items() if name != "mechanism"}
    bare = reseal(run.bundle, core | {"profile": "sandbox.attestation/1"}, bytes.fromhex(seed))
    user_box.write("bare.json", json.dumps(bare))
    user_box.joulebox("verify", "bare.json").ok()
    expect_invalid(user_box.joulebox("verify", "bare.json", "--require-mechanism"), "mechanism")


def test_stdout_must_be_what_the_run_printed(user_box, run):
    user_box.write("printed", run.stdout)
    user_box.joulebox("verify", "last", "--stdout", "printed").ok()
    user_box.write("printed", run.stdout + b"\n")
    expect_invalid(user_box.joulebox("verify", "last", "--stdout", "printed"))


@pytest.mark.parametrize(("name", "changed"), [("data.csv", "data.csv"), ("lib", "lib/more")])
def test_an_input_must_be_what_the_run_was_given(user_box, run, name, changed):
    user_box.joulebox("verify", "last", "--input", name).ok()
    user_box.write(changed, "changed")
    expect_invalid(user_box.joulebox("verify", "last", "--input", name), name)


@pytest.mark.parametrize(
    "save",
    [
        lambda bundle: json.dumps(bundle, indent=4),
        lambda bundle: json.dumps(dict(reversed(bundle.items())), ensure_ascii=True),
        lambda bundle: "\ufeff" + json.dumps(bundle, indent="\t").replace("\n", "\r\n") + "\r\n",
    ],
    ids=["pretty", "reordered", "bom-crlf"],
)
def test_a_bundle_verifies_however_it_was_saved(user_box, save):
    user_box.write("saved.json", save(user_box.run("echo", "grüß 🙂").ok().bundle))
    user_box.joulebox("verify", "saved.json").ok()


def leaves(value):
    """Each (container, key) that holds a text, number or flag."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item) if isinstance(item, dict | list) else [(value, key)]


def altered(leaf):
    if isinstance(leaf, str):
        middle = len(leaf) // 2
        return (
            leaf[:middle] + ("1" if leaf[middle : middle + 1] == "0" else "0") + leaf[middle + 1 :]
        )
    return not leaf if isinstance(leaf, bool) else leaf + 1


def test_s7_3_a_change_to_any_value_makes_the_bundle_invalid(user_box, run):
    for container, key in leaves(run.bundle):
        original = container[key]
        container[key] = altered(original)
        expect_invalid(user_box.joulebox("verify", "-", input=json.dumps(run.bundle).encode()))
        container[key] = original
    user_box.joulebox("verify", "-", input=json.dumps(run.bundle).encode()).ok()


@pytest.mark.parametrize("part", ["unit", "attestation", "receipt", "eat"])
def test_s7_8_no_part_can_be_taken_from_another_run(user_box, run, part):
    mixed = run.bundle | {part: user_box.run("true").ok().bundle[part]}
    expect_invalid(user_box.joulebox("verify", "-", input=json.dumps(mixed).encode()))


@pytest.mark.parametrize("text", [b"", b"{}", b"[" * 100_000, b"\xff\x00", b"{"], ids=len)
def test_what_is_no_bundle_is_invalid_with_a_reason(user_box, text):
    verdict = user_box.joulebox("verify", "--json", "-", input=text).expect(1).json
    assert verdict["valid"] is False
    assert verdict["reason"]


@pytest.mark.parametrize("option", ["--measurement=00", "--min-tcb=00", "--kind=tdx"])
def test_s7_5_a_lower_tier_does_not_escape_the_check_of_a_report(user_box, run, option):
    assert "no report to check" in user_box.joulebox("verify", "last", option).expect(1).err
