"""What must hold after each fault: of a run, and of a command that keeps state."""

import json
import os
import re
import shutil

import pytest
from faults import require, sweep
from kernel import cgroups_of

NOT_STORED, BREACH, REFUSED = 123, 124, (125, 126, 127)
CAUSE = "(?m)^joulebox: (?!runs up to number)"  # that note comes of emptying the log


def engine_box(make_box, kind):
    """A task has one tracer. So an engine's calls can be failed only where init needs none."""
    if kind != "calls":
        return make_box()
    box = make_box(os.geteuid())
    if "ptrace" in box.joulebox("plan", "--json", "--max-processes", 4, "true").ok().out:
        pytest.skip("this user has no cgroups, so init traces the engine")
    return box


def log_of(box):
    path = box.state / "runs.jsonl"
    return path.read_bytes() if path.exists() else b""


def core_of(box):
    return json.loads(log_of(box))["bundle"]["attestation"]["core"]


def sweep_run(injector, args, status=0, fresh=False, claims=lambda core: core["tier"]):
    """The unit prints what it can do. Gives what it printed without a fault.

    claims(core) picks what every attestation must agree on."""
    box = injector.box
    args = [*injector.leave, *args]
    box.joulebox("run", "/bin/true").ok()

    def reset():
        if fresh:
            shutil.rmtree(box.state)
        else:
            (box.state / "runs.jsonl").write_bytes(b"")

    def attempt(fault):
        reset()
        result = injector.run(fault, "run", "--quiet", *args)
        logged = log_of(box).count(b"\n")
        powers = {line for line in result.out.splitlines() if ": errno " not in line}
        gained = powers - set(sound.out.splitlines())
        require(not gained, f"the unit gained {gained}", result)
        if result.status in REFUSED and not logged:
            require(not result.out, "refused, but it ran", result)
            require(re.search(CAUSE, result.err), "no cause", result)
        elif result.status == NOT_STORED:
            require(re.search(CAUSE, result.err), "no cause", result)
        else:
            require(logged == 1, "not logged", result)
            outcome = core_of(box)["outcome"]
            require(claims(core_of(box)) == claimed, claims(core_of(box)), result)
            require((outcome["kind"] == "Completed") == (result.status == 0), outcome, result)
            require(result.status != 0 or result.out[-4:] == sound.out[-4:], "cut short", result)
        # Only a group that could not be removed waits for the next run.
        require("unlinkat" in fault.name or not cgroups_of([injector.pid]), "a cgroup", result)
        if fresh or result.status == NOT_STORED:
            box.joulebox("run", "/bin/true").ok()
        if log_of(box):
            box.joulebox("log", "verify").ok()

    if not fresh:
        injector.survey("run", "--quiet", *args)  # fills the caches
    reset()
    sound, faults = injector.survey("run", "--quiet", *args)
    sound.expect(status)
    claimed = claims(core_of(box))
    sweep(faults, attempt)
    return set(sound.out.splitlines())


def trials(box):
    """Arguments for the probe: what no run here may do."""
    secret = box.write("secret.key", "x")
    return ["read", secret, "write", secret, "read", box.state / "key.json", "write", "/etc/passwd"]


def assert_confined(powers, *granted):
    harmless = "start|end|run on (worker|\\d+ CPUs)|see /proc |(writable|device) mount "
    assert {line for line in powers if not re.match(harmless, line)} == set(granted)


def restorer(box):
    """Gives a function that puts the state, the workspaces and the working folder back."""
    folders = [box.state, box.root / "state.workspaces", box.work]
    copies = {
        folder: shutil.copytree(folder, box.root / "pristine" / folder.name, symlinks=True)
        for folder in folders
        if folder.exists()
    }

    def restore():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        for folder, copy in copies.items():
            shutil.copytree(copy, folder, symlinks=True)

    return restore


def require_cause(result):
    require(result.status == 0 or "joulebox: " in result.err, "no cause", result)
    require("fail_call: " not in result.err and result.status >= 0, "it died or stayed", result)


def sweep_flow(injector, words, check, **options):
    """check(result) asserts on what each attempt has left."""
    box = injector.box
    restore = restorer(box)
    sound, faults = injector.survey(*words, **options)
    check(sound.ok())

    def attempt(fault):
        restore()
        result = injector.run(fault, *words, **options)
        require_cause(result)
        check(result)
        box.joulebox("log", "verify").ok()

    sweep(faults, attempt)
