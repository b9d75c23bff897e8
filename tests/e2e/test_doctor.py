"""`joulebox doctor` reports what runs on this host really do."""

import pytest

LIMITS = ["cpu_time", "wall_time", "memory", "processes", "energy"]


def doctor(box, status=0, **options):
    report = box.joulebox("doctor", "--json", **options).expect(status).json
    assert report["ok"] == (status == 0)
    return {check["name"]: check for check in report["checks"]}


@pytest.mark.users_in_turn
def test_every_limit_is_tried_by_the_method_that_a_run_gets(limits_box):
    checks = doctor(limits_box)
    assert not limits_box.state.exists()
    assert all(checks[f"limit.{name}"]["status"] in ("ok", "limited") for name in LIMITS)
    profile = limits_box.joulebox("plan", "--json", "true").ok().json["profile"]
    for name, method in profile["limits"].items():
        assert checks[f"limit.{name}"]["method"] == method
    assert checks["landlock"]["method"] == f"ABI {profile['landlock_abi']}"
    assert ("Unix socket" in checks["landlock"]["detail"]) == (profile["landlock_abi"] < 9)


def test_tiers_and_meter_agree_with_run(user_box, probe):
    checks = doctor(user_box)
    for tier in (f"S{number}" for number in range(8)):
        program = [probe("call", "-static"), -1] if tier == "S4" else ["true"]
        runs = user_box.run("--tier", tier, *program).status == 0
        assert (checks[f"tier.{tier}"]["status"] == "ok") == runs
    assert checks["meter"]["method"] == user_box.run("true").ok().report["energy"][0]["provenance"]


def test_without_cgroups_the_cost_and_the_remedy_are_named(make_box):
    text = make_box(JOULEBOX_CGROUP="none").joulebox("doctor").ok().out
    for words in ("LeakSanitizer", "kernel memory", "systemd-run --user --scope"):
        assert words in text
    assert "kernel memory is not counted fix: name a delegated" in " ".join(text.split())


def test_the_state_folder_is_left_as_it_was(box):
    box.run("true").ok()
    before = {file.name: file.read_bytes() for file in box.state.iterdir()}
    assert box.joulebox("key", "show").out.strip() in doctor(box)["state"]["detail"]
    assert {file.name: file.read_bytes() for file in box.state.iterdir()} == before


@pytest.mark.parametrize("fault", ["open key", "linked log", "closed parent"])
def test_a_state_folder_that_stops_runs_fails(user_box, fault):
    box = user_box
    if fault == "closed parent":
        box.env["JOULEBOX_HOME"] = box.home / "a/b"
        box.home.chmod(0o500)
    else:
        box.run("true").ok()
    if fault == "open key":
        (box.state / "key.json").chmod(0o644)
    if fault == "linked log":
        (box.state / "runs.jsonl").rename(box.work / "log")
        (box.state / "runs.jsonl").symlink_to(box.work / "log")
    checks = doctor(box, 1)
    assert checks["state"]["status"] == "failed"
    assert checks["state"]["detail"] in box.run("true").expect(125).err


def test_a_jail_that_cannot_start_fails_and_leaves_the_limits_untried(make_box):
    box = make_box(JOULEBOX_CGROUP="/no/such/cgroup")
    checks = doctor(box, 1)
    assert checks["tier.S2"]["status"] == "failed"
    assert checks["tier.S2"]["detail"] in box.run("true").expect(125).err
    assert checks["limit.memory"]["status"] == "untried"
