"""Whichever system call or allocation fails in a flow, what it acknowledges is kept, a refusal has
a cause, and the work can be taken up again."""

import json
import select
import signal

import builds
import durables
import fleets
import pytest
from fault_sweeps import require_cause, restorer, sweep_flow
from faults import FEW, Injector, require, sweep
from harness import TIMEOUT, host_id, read_line, wait_until
from pools import Pool, accounts

pytestmark = pytest.mark.slow


@pytest.fixture(params=["calls", "allocations"])
def injector(request, user_box, probe):
    user_box.joulebox("run", "/bin/true").ok()
    return Injector(user_box, probe, request.param, most=FEW)


def put(key):
    script = f"curl -fs -m 20 -X PUT -d value $JOULEBOX_KV/{key} && echo stored"
    return ["run", "--kv", "", "--", "sh", "-c", script]


@pytest.mark.parametrize("filled", [False, True], ids=["first", "later"])
def test_s5_4_a_value_is_stored(injector, filled):
    box = injector.box
    if filled:
        box.joulebox(*put("old")).ok()

    def check(result):
        require(result.status != 0 or result.out == "stored\n", "cut short", result)
        keys = box.joulebox("kv", "list", "--json").ok().json
        require(("old" in keys) == filled, "an old key is lost", result)
        if result.out or "new" in keys:
            require(box.joulebox("kv", "get", "new").out == "value", "the value is lost", result)

    sweep_flow(injector, put("new"), check)


def test_s12_a_build(injector):
    box = injector.box
    words = builds.command(box, ["echo made > out"], outputs=["out"])[1:]
    box.joulebox(*words).ok()
    (box.work / "out").unlink()

    def check(result):
        last = box.joulebox("build", "export").ok().json
        if result.status == 0 or result.out.endswith("}\n"):
            require(result.json == last and last["core"]["number"] == 2, "not kept", result)
        if result.status == 0:
            box.joulebox("build", "verify", "--output", "out").ok()
        box.joulebox(*words).ok()
        box.joulebox("build", "verify").ok()

    sweep_flow(injector, words, check)


FILL = "mkdir d; echo kept > d/file; ln -s d/file link"


def filled_run(box):
    run = durables.started(box)
    run.sh(FILL).ok()
    return run


def require_files(run, result):
    require(run.sh("cat link").out == "kept\n", "a file is lost", result)
    run.verify().ok()


def test_s13_a_start(injector):
    run = durables.Run(injector.box)

    def check(result):
        if run.verify().status != 0:
            require(result.status != 0, "nothing was done", result)
            run.start().ok()
        run.sh(FILL).ok()
        require(run.kinds() == ["Started", "Executed"], "a wrong record", result)

    sweep_flow(injector, ["durable", "start", run.name], check)


def test_s13_no_failed_listing_or_draw_spoils_a_start(user_box, probe):
    run = durables.Run(user_box)
    injector = Injector(user_box, probe, "calls", like="^(getdents64|openat|getrandom) [1-4] .* 0$")
    seen = set()

    def check(result):
        if result.status == 0:
            seen.add(str(json.loads(run.lines()[0])["core"]["unit"]["grants"]))
            require(len(seen) == 1, "other grants", result)

    user_box.joulebox("run", "/bin/true").ok()
    sweep_flow(injector, ["durable", "start", run.name], check)


def test_s13_an_exec(injector):
    run = filled_run(injector.box)

    def check(result):
        ran = (run.workspace() / "new").exists()
        if result.status == 0:
            require(ran and run.kinds()[2:] == ["Executed"], "not recorded", result)
        require_files(run, result)
        require(not ran or len(run.kinds()) == 4, "it ran without a segment", result)

    sweep_flow(injector, ["durable", "exec", run.name, "--", "touch", "new"], check)


@pytest.mark.parametrize(("command", "kind"), [("suspend", "Suspended"), ("resume", "Resumed")])
def test_s13_a_change_of_state(injector, command, kind):
    run = filled_run(injector.box)
    if command == "resume":
        run.suspend().ok()

    def check(result):
        run.verify().ok()
        last = run.kinds()[-1]
        require(result.status != 0 or last == kind, "nothing was done", result)
        if last == "Suspended":
            run.resume().ok()
        require_files(run, result)

    sweep_flow(injector, ["durable", command, run.name], check)


def test_s13_an_import(injector):
    run = filled_run(injector.box)
    run.suspend().ok()
    run.export("archive").ok()
    there = durables.Run(injector.box, "there")

    def check(result):
        if there.verify().status != 0:
            require(result.status != 0, "nothing was done", result)
            there.import_("archive").ok()
        there.resume().ok()
        require_files(there, result)

    run.remove().ok()
    sweep_flow(injector, ["durable", "import", there.name, "archive"], check)


def test_s16_a_fleet(injector):
    box = injector.box
    words = fleets.command(box, ["a", "b"], "--jobs", "1", "--", "echo", "{}")
    signer = host_id(box)

    def check(result):
        if not (box.work / "out/fleet.json").exists():
            require(result.status != 0, "nothing was done", result)
            box.joulebox(*words)
        box.joulebox("fleet", "verify", "out").ok()
        for number, entry in enumerate(fleets.check(box.work / "out", signer), 1):
            if entry["bundle"]["attestation"]["core"]["outcome"]["kind"] == "Completed":
                printed = (box.work / f"out/output/{number}.stdout").read_text()
                require(printed == entry["item"] + "\n", "output is lost", result)
            else:
                require(result.status != 0, "an item failed unnoticed", result)

    sweep_flow(injector, words, check)


def pool_box(injector):
    """A pool serves only runs of its own build."""
    injector.box.binary = injector.program
    return injector.box


def test_s15_a_claim(injector):
    box = pool_box(injector)
    pool = Pool(box)
    words = ["run", "--pool", "echo", "ran"]
    log = box.state / "runs.jsonl"
    sound, faults = injector.survey(*words)
    sound.ok()

    def attempt(fault):
        before, lines = pool.full(), log.read_bytes().count(b"\n")
        result = injector.run(fault, *words)
        require_cause(result)
        logged = log.read_bytes().count(b"\n") - lines
        claims = pool.full()["claims"] - before["claims"]
        if result.status == 0:
            require((result.out, logged, claims) == ("ran\n", 1, 1), "not accounted for", result)
        require(logged or not result.out or result.status == 123, "not logged", result)

    sweep(faults, attempt)
    pool.run("true").ok()
    box.joulebox("log", "verify").ok()


def test_s15_a_server(injector):
    """It serves one run, if it can, and is stopped."""
    box = pool_box(injector)
    words = ["pool", "serve", "--slots", 1]
    pool = Pool(box)
    pool.run("true").ok()
    pool.stop()
    restore = restorer(box)
    runs = []

    def use(server):
        runs.clear()

        def speaks(seconds):
            return select.select([server.stderr], [], [], seconds)[0]

        # The write of its first line may be what fails.
        wait_until(lambda: speaks(1) or accounts(box)[pool.id]["slots"], TIMEOUT)
        said = read_line(server.stderr.fileno()) if speaks(0) else ""
        if not said or "serving the pool" in said:
            runs.append(box.joulebox("run", "--pool", "echo", "ran"))
            injector.signal(signal.SIGTERM)
        return said

    sound, faults = injector.survey(*words, meanwhile=use)
    assert (sound.status, runs[0].ok().out) == (0, "ran\n")

    def attempt(fault):
        restore()
        result = injector.run(fault, *words, meanwhile=use)
        require(runs or result.status != 0, "it never served", result)
        for each in (result, *runs):
            require_cause(each)
        served = sum(run.out == "ran\n" for run in runs)
        require(accounts(box)[pool.id]["claims"] >= 1 + served, "a claim is lost", result)
        Pool(box).stop()
        box.joulebox("log", "verify").ok()

    sweep(faults, attempt)
