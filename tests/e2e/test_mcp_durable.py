"""Durable runs (§13) over MCP."""

import evidence
from durables import Run, started
from harness import host_id, wait_until
from images import Project
from mcp_client import Client

TOOLS = {f"durable_{name}" for name in ("start", "exec", "suspend", "resume", "show", "verify")}
NAME = "agent-a"


def sh(client, script, name=NAME, **more):
    return client.call("durable_exec", name=name, argv=["sh", "-c", script], **more)


def test_s13_an_agents_run_outlasts_its_server(box):
    assert not TOOLS & set(Client(box).tools)
    client = Client(box, "--durable", "agent-")
    assert set(client.tools) > TOOLS
    client.call("durable_start", name=NAME).ok()
    ran = sh(client, "cat > file", stdin="kept").ok()
    evidence.verify(ran["bundle"], host_id(box))
    assert client.call("durable_suspend", name=NAME).ok()["energy"]["idle_uj"] > 0
    sh(client, "true").refused("resume it first")
    client.close()

    client = Client(box, "--durable", "agent-")
    assert client.call("durable_show").ok()["names"] == [NAME]
    path = next(iter(Run(box, NAME).objects().values()))
    sound = path.read_bytes()
    path.write_bytes(sound.upper())
    client.call("durable_resume", name=NAME).refused("have changed")
    client.call("durable_verify", name=NAME).refused("have changed")
    path.write_bytes(sound)
    client.call("durable_resume", name=NAME).ok()
    ran = sh(client, "cat file; exit 3")
    assert ran.failed and ran["stdout"] == "kept"
    shown = client.call("durable_show", name=NAME).ok()
    assert shown["head"] == ran["head"] and shown["energy"] == Run(box, NAME).facts()["energy"]
    assert len(shown["segments"]) == 5 and "workspace" not in shown
    assert client.call("durable_verify", name=NAME).ok()["valid"]
    client.call("durable_remove", name=NAME).ok()
    assert client.call("durable_show").ok()["names"] == []


def test_s11_a_call_reaches_only_the_runs_and_grants_that_the_server_allows(user_box):
    data = user_box.write("data/file", "data").parent
    started(user_box, name="mine")
    started(user_box, "--read", user_box.home, name="agent-wide")
    client = Client(user_box, "--durable", "agent-", "--read", data)
    assert client.call("durable_show").ok()["names"] == ["agent-wide"]
    for tool in TOOLS - {"durable_exec"} | {"durable_remove"}:
        client.call(tool, name="mine").refused("must begin with agent-")
        client.call(tool, name="agent-/../mine").refused("a run's name")
    sh(client, "true", "mine").refused("must begin with agent-")
    sh(client, "true", "agent-wide").refused("storage.read", "joulebox mcp")
    asked = {"storage": {"read": [str(user_box.home)]}}
    client.call("durable_start", name=NAME, grants=asked).refused("storage.read")
    client.call("durable_start", name=NAME, grants={"storage": {"read": [str(data)]}}).ok()
    assert sh(client, f"cat {data}/file").ok()["stdout"] == "data"
    client.call("durable_start", name="agent-b").ok()
    denied = sh(client, f"cat {data}/file", "agent-b")
    assert denied.failed and "start another" in denied.content[-1]["text"]


def test_s14_the_servers_environment_is_the_runs(user_box):
    Project(user_box)
    started(user_box, name="agent-host")
    client = Client(user_box, "--durable", "agent-", "--environment", ".")
    client.call("durable_start", name=NAME).ok()
    assert sh(client, "cat /etc/os-release").ok()["stdout"] == "ID=sample\n"
    sh(client, "true", "agent-host").refused("has no environment")
    sh(Client(user_box, "--durable", "agent-"), "true").refused("--environment")


def test_s13_a_cancelled_call_and_a_killed_server_lose_nothing(user_box):
    run = Run(user_box, NAME)
    for number, mark in enumerate(["cancelled", "killed"]):
        client = Client(user_box, "--durable", "agent-")
        client.call("durable_show" if number else "durable_start", name=NAME).ok()
        call = client.start("durable_exec", name=NAME, argv=["sh", "-c", f">{mark}; sleep 25"])
        wait_until((run.workspace() / mark).exists)
        client.process.kill() if number else client.notify(
            "notifications/cancelled", requestId=call
        )
    assert run.sh("ls").ok().out == "cancelled\nkilled\n"
    assert run.kinds() == ["Started", "Executed", "Executed", "Executed"]
