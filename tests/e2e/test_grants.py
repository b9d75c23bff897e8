"""Grants files as people save them, and grants that must be refused rather than weakened."""

import json

import pytest
from files import check, names


def expect_refused(box, *options):
    """The message of a run that was refused, having run, written and logged nothing."""
    result = box.run(*options, "--rw", ".", "touch", "ran").expect(125)
    assert not (box.work / "ran").exists()
    assert names(box.records) == []
    assert box.joulebox("log", "--json").ok().json == []
    assert result.stdout == b""
    return result.err


def test_s1_1_the_tier_that_is_built_runs(user_box):
    result = user_box.run("--tier", "S2", "--device", "Cpu", "--rw", ".", "touch", "ran").ok()
    assert result.attestation["tier"] == "S2"
    assert (user_box.work / "ran").exists()


@pytest.mark.parametrize("tier", ["S5", "S6", "S7"])
def test_s1_1_another_tier_is_declined_and_never_replaced(user_box, tier):
    assert tier in expect_refused(user_box, "--tier", tier)


@pytest.mark.parametrize("device", ["Simd", "Lpu", "Quantum"])
def test_s5_1_a_class_that_cannot_be_isolated_and_metered_is_refused(user_box, device):
    assert "--device" in expect_refused(user_box, "--device", device)


@pytest.mark.parametrize("option", ["--no-clock", "--no-random"])
def test_s5_4_what_native_code_cannot_go_without_is_not_withheld(user_box, option):
    assert option in expect_refused(user_box, option)


@pytest.mark.parametrize(
    "option",
    [
        "--memory 0",
        "--memory lots",
        "--memory -1",
        "--cpu-time 0",
        "--timeout 5parsecs",
        "--energy 0J",
        "--max-processes many",
        "--challenge abcd",
        "--tier S9",
        "--env =x",
        "--read=",
        "--read /proc",
        "--read /sys/class",
        "--memroy 1G",
    ],
)
def test_a_bad_option_is_refused_and_named(user_box, option):
    message = expect_refused(user_box, *option.split())
    assert any(word.rstrip("=") in message for word in option.split())


def test_a_run_needs_a_program(user_box):
    assert "program" in user_box.joulebox("run", "--rw", ".").expect(125).err.lower()


@pytest.mark.parametrize(
    ("section", "member", "value"),
    [
        ("compute", "devices", ["Cpu", "Quantum"]),
        ("compute", "memory_bytes", 0),
        ("compute", "passthrough", True),
        ("compute", "confidential", True),
        ("network", "inbound", True),
        ("host", "clock", False),
        ("host", "random", False),
        ("display", "enabled", True),
    ],
)
def test_s1_2_a_grant_in_a_file_that_cannot_be_enforced_is_refused(
    user_box, section, member, value
):
    user_box.write("grants.json", json.dumps({"extends": "default", section: {member: value}}))
    message = expect_refused(user_box, "--grants", "grants.json")
    assert (section if member == "enabled" else member) in message.replace("-", "_")


CLEAN = """\
{
  "extends": "default",
  "compute": {"memory_bytes": 67108864},
  "storage": {"read": ["WORK/data/**"]}
}
"""


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "// What the job needs.\n" + text.replace('",\n', '", /* "x": 1, */\n'),
        lambda text: text.replace('"]}', '",],},'),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: "\ufeff" + text.replace("]}\n", "]}, // last\n").replace("\n", "\r\n") + "//",
    ],
    ids=["comments", "trailing-commas", "bom", "crlf", "utf-16", "all"],
)
def test_a_grants_file_means_the_same_however_it_was_saved(user_box, save):
    user_box.write("data/file", "content")
    text = CLEAN.replace("WORK", str(user_box.work))
    assert save(text) != text
    user_box.write("saved.json", save(text))
    from_file = user_box.run("--grants", "saved.json", "cat", "data/file").ok()
    from_options = user_box.run("--memory", "64MiB", "--read", "data", "cat", "data/file").ok()
    assert from_file.out == "content"
    assert from_file.attestation["grants_id"] == from_options.attestation["grants_id"]


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ('"storgae": {}', "storgae"),
        ('"storage": {"raed": []}', "raed"),
        ('"extends": "default"', "extends"),
        ('"storage": {"read": [], "read": ["/**"]}', "read"),
        ('"storage": {"read": "/usr/**"}', "read"),
        ('"storage": {"write": ["relative/**"]}', "write"),
        ('"storage": {"max_iops": 0}', "max_iops"),
        ('"compute": {"memory_bytes": 1.5}', "memory_bytes"),
        ('"compute": {"memory_bytes": -1}', "memory_bytes"),
        ('"compute": {"memory_bytes": "512M"}', "memory_bytes"),
        ('"compute": {"cpu_time_ms": 9007199254740992}', "cpu_time_ms"),
        ('"host": {"logging": "false"}', "logging"),
        ('"isolation": "strong"', "isolation"),
    ],
)
def test_a_mistake_is_refused_with_its_file_line_and_key(user_box, line, key):
    user_box.write("job.json", f'\ufeff{{ /* one\r\ntwo */ "extends": "default",\r\n{line}\r\n}}')
    message = expect_refused(user_box, "--grants", "job.json")
    for fact in ("job.json", "line 3", key):
        assert fact in message


@pytest.mark.parametrize(
    "text",
    [
        None,
        b"",
        b" \n// nothing\n",
        b"[]",
        b'{"extends": "default"',
        b"{} {}",
    ],
    ids=["missing", "empty", "only-comments", "list", "cut", "two"],
)
def test_a_file_that_holds_no_grants_never_means_the_defaults(user_box, text):
    if text is not None:
        user_box.write("job.json", text)
    assert "job.json" in expect_refused(user_box, "--grants", "job.json")


def exact_grants(box, **sections):
    grants = {
        "isolation": "untrusted",
        "compute": {
            "devices": ["Cpu"],
            "energy_budget_uj": 10**9,
            "cpu_time_ms": 10_000,
            "memory_bytes": 1 << 28,
        },
        "host": {"logging": True, "clock": True, "random": True},
    }
    return ["--grants", box.write(box.home / "grants.json", json.dumps(grants | sections))]


def test_s5_2_the_empty_grant_denies_all_storage_even_the_program(box):
    result = box.run(*exact_grants(box, storage={"read": []}), "/bin/true").expect(126)
    assert "not granted" in result.err
    box.run(*exact_grants(box, storage={"read": ["/usr/**"]}), "/bin/true").ok()


def test_s1_2_a_grants_file_implies_nothing(box):
    options = exact_grants(box, storage={"read": ["/usr/**"]})
    step = "open('/etc/ld.so.cache')"
    check(box, *options, denied=[step])
    check(box, allowed=[step])
    assert box.run(*options, "true").ok().unit["grants"]["storage"]["read"] == ["/usr/**"]


def test_s5_5_an_empty_list_of_programs_allows_none(box):
    step = "os.execv('/bin/echo', ['echo', 'started'])"
    for programs, expected in [([], ""), (["*"], "started\n")]:
        text = json.dumps({"extends": "default", "process": {"programs": programs}})
        result = box.python(f"import os; {step}", "--grants", box.write("grants.json", text))
        assert result.out == expected
        assert ("PermissionError" in result.err) == (not programs)


def test_the_grants_that_plan_prints_run_as_a_file(user_box):
    plan = user_box.joulebox("plan", "--json", "--rw", ".", "--timeout", "1m").ok().json
    user_box.write("grants.json", json.dumps(plan["grants"]))
    result = user_box.run("--grants", "grants.json", "true").ok()
    assert result.attestation["grants_id"] == plan["grants_id"]


def test_s1_2_a_grants_file_that_changes_during_the_run_widens_nothing(user_box):
    box, secret = user_box, user_box.write("closed/secret", "secret\n")

    def grants(*read):
        storage = {"read": [f"{box.work}/open/**", *read], "write": [f"{box.work}/open/**"]}
        return json.dumps({"extends": "default", "storage": storage})

    box.write("open/grants.json", grants())
    box.write("open/wider.json", grants(str(secret)))
    script = f"cat open/wider.json > open/grants.json; cat {secret}"
    narrow = box.joulebox("plan", "--json", "--grants", "open/grants.json", "sh").ok().json
    result = box.sh(script, "--grants", "open/grants.json").expect(1)
    assert result.out == ""
    assert result.unit["grants"]["storage"] == narrow["grants"]["storage"]
    assert box.sh(script, "--grants", "open/grants.json").ok().out == "secret\n"
