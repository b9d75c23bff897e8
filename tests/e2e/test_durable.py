"""Durable runs (§13): their life on one host."""

import durables
from durables import host_id, refused, started


def test_s13_files_last_across_execs_and_a_suspension(box):
    run = started(box)
    assert run.sh("pwd; echo one > count; echo gone > /tmp/x").ok().out == "/workspace\n"
    assert run.sh("echo two >> count; cat /tmp/x").expect(1)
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
