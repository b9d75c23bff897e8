"""Durable runs (§13): their life on one host."""

import contextlib
import json
import shutil
import signal

import durables
import pytest
import wasm
from api_server import SECRET, grant
from durables import Run, refused, started
from guest_host import host_file
from harness import TIMEOUT, host_id, wait_until
from terminal import Terminal


def test_s13_files_last_across_execs_and_a_suspension(box):
    run = started(box)
    assert run.sh("pwd; echo one > count; echo gone > /tmp/x").ok().out == "/workspace\n"
    run.sh("echo two >> count; cat /tmp/x").expect(1)
    snapshot, _ = durables.snapshot_of(run.workspace())
    assert run.suspend("--json").ok().json["snapshot"] == snapshot
    assert not run.workspace().exists()
    refused(run.sh("true"), "resume it first", status=125)
    run.resume().ok()
    assert run.sh("cat count").ok().out == "one\ntwo\n"

    assert run.kinds() == ["Started", "Executed", "Executed", "Suspended", "Resumed", "Executed"]
    facts = run.verify("--json").ok().json
    found = durables.verify(run.show("--record").ok().stdout, host_id(box))
    assert found == (facts["head"], facts["energy"]["total_uj"])


def test_s13_parked_time_is_charged_and_show_gives_the_total(user_box):
    run = started(user_box)
    run.sh("truncate -s 50M large").ok()
    assert run.facts()["energy"]["idle_uj"] == 0
    first = run.suspend("--json").ok().json["energy"]["parked_uj"]
    assert first > 0
    wait_until(lambda: run.facts()["energy"]["parked_uj"] > first)
    run.resume().ok()
    facts = run.facts()
    _, executed, suspended, resumed = facts["segments"]
    idle_uj = durables.idle_uj(suspended["snapshot"], resumed["at_us"] - suspended["at_us"])
    assert facts["energy"] == {
        "executed_uj": executed["estimated_uj"],
        "idle_uj": idle_uj,
        "parked_uj": 0,
        "total_uj": executed["estimated_uj"] + idle_uj,
    }
    assert "J in all" in run.show().ok().out


def test_s13_every_exec_has_the_grants_of_the_start(box):
    box.write("data/open", "open\n")
    box.write("data/closed", "closed\n")
    box.env["TOKEN"] = "hunter2"
    options = "--read", "data", "--deny", "data/closed", "--mount", "data:/data"
    run = started(box, *options, "--env", "A=b", "--env", "TOKEN")
    result = run.sh("cat /data/open /data/closed; echo $A $TOKEN; touch /data/new", cwd="/")
    assert (result.status, result.out) == (1, "open\nb hunter2\n")
    assert b"hunter2" not in run.record.read_bytes()
    refused(run.exec("--rw", ".", "true"), "--rw", status=125)
    tool = box.write("tool", "#!/bin/sh\necho ran\n", 0o755)
    assert run.exec(tool).status in (125, 126, 127)
    assert run.kinds() == ["Started", "Executed"]


def test_a_link_left_in_a_grants_place_widens_no_later_exec(user_box):
    secret = user_box.write(user_box.home / "private/file", "private").parent
    inner = user_box.write("shared/inner/file", "own").parent
    run = started(user_box, "--rw", "shared", "--read", "shared/inner")
    assert run.sh(f"cat {inner}/file").ok().out == "own"
    shutil.rmtree(inner)
    inner.symlink_to(secret)
    assert "private" not in run.sh(f"cat {inner}/file {secret}/file").out


def test_a_unit_sees_neither_its_record_nor_another_run(box):
    other = started(box, name="other")
    other.sh("echo theirs > file").ok()
    run = started(box, "--read", box.home)
    assert run.sh(f"cat {other.workspace()}/file {run.record}").expect(1).out == ""
    assert started(box, "--rw", box.root, name="wide").sh(f"cat {run.record}").expect(1).out == ""


def test_an_exec_has_the_streams_and_statuses_of_run(user_box):
    run = started(user_box)
    result = run.sh("cat; echo err >&2; exit 7", input=b"in").expect(7)
    assert (result.out, result.err) == ("in", "err\n")
    run.sh("kill -USR1 $$").expect(128 + signal.SIGUSR1)
    run.exec("no-such-program").expect(127)
    started(user_box, "--timeout", "50ms", name="brief").exec("sleep", "60").expect(124)
    run.exec("true", "\x1b[2J", b"\xff").ok()
    assert "\x1b" not in run.show().ok().out
    assert run.facts()["executions"] == 3
    run.verify().ok()


def test_an_exec_can_be_a_shell_on_a_terminal(user_box):
    run = started(user_box)
    with contextlib.closing(Terminal(user_box.uid)) as terminal:
        shell = run.spawn("exec", "sh", **terminal.session)
        terminal.type("test -t 0 && echo $((6 * 7)) | tee file; exit 3\n")
        terminal.expect("42")
        terminal.expect("attestation")
        assert shell.wait(TIMEOUT) == 3
    with contextlib.closing(Terminal(user_box.uid)) as terminal:
        assert Run(user_box, "copy").spawn("import", "-", **terminal.session).wait(TIMEOUT) == 2
    assert (run.workspace() / "file").read_text() == "42\n"


def test_a_credential_and_the_store_outlast_a_suspension(user_box, authority, api):
    run = started(user_box, *grant(user_box, authority, api.endpoint), "--kv", "app/")
    run.sh("curl -sf -X PUT -d kept $JOULEBOX_KV/app/k").ok()
    run.suspend().ok()
    run.resume().ok()
    script = f"curl -s https://{api.endpoint}/ $JOULEBOX_KV/app/k"
    assert run.sh(script).ok().out == "welcome\nkept"
    assert SECRET.encode() not in run.record.read_bytes()


def test_a_module_in_the_workspace_runs(user_box):
    run = started(user_box)
    module = wasm.assembled(user_box, wasm.command("(drop (v128.const i64x2 0 0))"))
    run.sh("cat > made.wasm", input=module.read_bytes()).ok()
    run.exec("./made.wasm").ok()
    assert run.verify("--json").ok().json["executions"] == 2


def test_s13_a_run_outlasts_its_key(user_box):
    run = started(user_box)
    run.sh("echo kept > file").ok()
    run.suspend().ok()
    first = host_id(user_box)
    user_box.joulebox("key", "rotate").ok()
    run.resume().ok()
    assert run.sh("cat file").ok().out == "kept\n"
    run.verify("--key", first, "--key", host_id(user_box)).ok()
    refused(run.verify("--key", first), "segment 4", "not trusted")


def test_names_and_states_are_checked(user_box):
    for name in "", ".", "..", "a/b", ".hidden", "x" * 65, "é":
        refused(Run(user_box, name).start(), "a run's name")
    refused(Run(user_box).show(), "no durable run called work")
    refused(Run(user_box).start("--tier", "S1", "--no-exec"), "S2 or above")
    refused(Run(user_box).start("--env", b"A=\xff"), "UTF-8")
    assert user_box.joulebox("durable", "list", "--json").ok().json == []
    run, longest = started(user_box), started(user_box, name="x" * 64)
    refused(run.start(), "already")
    refused(run.show("--record", "--json"), "drop one", status=2)
    refused(run.resume(), "not suspended")
    refused(run.export("work.run"), "suspend it first")
    run.suspend().ok()
    refused(run.suspend(), "suspended already")
    listed = user_box.joulebox("durable", "list", "--json").ok().json
    assert [(each["name"], each["state"]) for each in listed] == [
        ("work", "suspended"),
        (longest.name, "active"),
    ]
    longest.remove().ok()
    assert not list((user_box.root / "state.workspaces").iterdir())


def test_grants_that_leave_no_workspace_are_refused_at_the_start(user_box):
    for *options, reason in [
        ("--read", "/", "leaves no room"),
        ("--read", "/workspace/data", "leaves no room"),
        ("--deny", "/workspace/.env", "drop the carve-out"),
        ("--deny", user_box.root, "covers the run's own workspace"),
        ("--deny-write", user_box.root, "covers the run's own workspace"),
    ]:
        refused(Run(user_box).start(*options), reason)
    assert not list((user_box.state / "durable").iterdir())
    run = started(user_box, "--deny", user_box.home, "--deny", "/**/.env")
    run.sh("touch file").ok()
    run.suspend().ok()
    run.export("work.run").ok()
    elsewhere = {"JOULEBOX_WORKSPACES": user_box.home / "spaces"}
    refused(Run(user_box, "copy").import_("work.run", env=elsewhere), "covers the run's own")


def test_show_cuts_a_long_command_and_says_so(user_box):
    run = started(user_box)
    run.exec("true", "x" * 5000, "last").ok()
    run.exec("true", "short").ok()
    _, long, short = run.facts()["segments"]
    assert (long["argv"], long["omitted_words"]) == (["true"], 2)
    assert short["argv"] == ["true", "short"] and "omitted_words" not in short
    assert ": true ...\n" in run.show().ok().out


def test_remove_says_when_it_leaves_a_workspace(user_box):
    elsewhere = {"JOULEBOX_WORKSPACES": user_box.home / "spaces"}
    run = Run(user_box)
    run.start(env=elsewhere).ok()
    assert "is not deleted" in run.remove().ok().err
    run.start().ok()
    run.suspend().ok()
    assert run.remove().ok().err == ""


def test_workspaces_can_be_kept_elsewhere(user_box):
    refused(Run(user_box).start(env={"JOULEBOX_WORKSPACES": user_box.state / "in"}), "outside")
    user_box.env["JOULEBOX_WORKSPACES"] = user_box.home / "spaces"
    started(user_box).sh("touch file").ok()
    assert list(user_box.home.glob("spaces/work-*/file"))


@pytest.mark.slow
@pytest.mark.parametrize("tier", ["S3", "S5", "S6"])
def test_s13_a_run_keeps_its_tier(user_box, binary, tier):
    box = user_box
    box.env["JOULEBOX_CONFIG"] = host_file(binary, box.uid)
    run = started(box, "--tier", tier, "--allow-emulation", "--allow-software-tee")
    run.sh("echo kept > file", timeout=900).ok()
    run.suspend().ok()
    run.resume().ok()
    assert (run.workspace() / "file").read_text() == "kept\n"
    assert json.loads(run.lines()[1])["core"]["bundle"]["attestation"]["core"]["tier"] == tier
