"""Whichever system call or allocation fails, the answer is right or is a refusal with a cause."""

import json
import shutil
from pathlib import Path

import pytest
from fault_sweeps import BREACH, assert_confined, sweep_run, trials
from faults import Injector, greeting_port, require, sweep
from wasm import compiled

pytestmark = pytest.mark.slow

NO_CGROUPS = {"JOULEBOX_CGROUP": "none"}


@pytest.fixture(params=["calls", "allocations"])
def kind(request):
    return request.param


@pytest.mark.parametrize("variables", [{}, NO_CGROUPS], ids=["host-cgroups", "no-cgroups"])
def test_a_plain_run(make_box, uid, probe, kind, variables):
    box = make_box(uid, **variables)
    args = ["--max-processes", 4, probe("powers"), *trials(box)]
    assert_confined(sweep_run(Injector(box, probe, kind), args))


def test_the_first_run_of_all(user_box, probe, kind):
    args = ["--max-processes", 4, "--read", user_box.root, probe("powers")]
    args += ["read", user_box.state / "key.json"]
    assert_confined(sweep_run(Injector(user_box, probe, kind), args, fresh=True))


def test_a_run_with_carve_outs_and_the_state_folder_behind_a_link(user_box, probe, kind):
    """Mounts alone hold these."""
    box = user_box
    hidden, kept = (box.write(name, "x") for name in ("hidden/b.txt", "kept/c.txt"))
    box.state.mkdir(0o700)
    (box.home / "link").symlink_to(box.state)
    box.env["JOULEBOX_HOME"] = box.home / "link"
    args = ["--max-processes", 4, "--read", box.root, "--rw", ".", "--deny", "hidden"]
    args += ["--deny-write", "kept", probe("powers"), "read", box.state / "key.json"]
    args += [word for path in (hidden, kept) for word in ("read", path, "write", path)]
    assert_confined(sweep_run(Injector(box, probe, kind), args), f"read {kept}")


def test_a_run_that_breaches_its_memory(box, probe, kind):
    args = ["--memory", "16M", probe("powers"), "hold", 48]
    assert_confined(sweep_run(Injector(box, probe, kind), args, BREACH))


def test_s7_4_no_failed_look_at_a_path_shows_the_key(user_box, probe):
    injector = Injector(user_box, probe, "calls", like="^newfstatat .* 0$", most=0)
    args = ["--max-processes", 4, "--read", user_box.root, probe("powers")]
    assert_confined(sweep_run(injector, [*args, "read", user_box.state / "key.json"]))


def test_s5_1_no_lost_message_lets_a_unit_outlast_its_limit(make_box, probe):
    injector = Injector(make_box(**NO_CGROUPS), probe, "calls", like="^send.* [1-6] of", most=0)
    assert_confined(sweep_run(injector, ["--memory", "16M", probe("powers"), "hold", 48], BREACH))


def test_a_run_with_storage_patterns(user_box, probe, kind):
    box = user_box
    notes, hidden, kept = (box.write(name, "x") for name in ("a.txt", "hidden/b.txt", "kept/c.txt"))
    args = ["--max-processes", 4, "--rw", ".", "--deny", "**/*.key", "--deny", "hidden"]
    args += ["--deny-write", "kept", probe("powers"), *trials(box)]
    args += [word for path in (notes, hidden, kept) for word in ("read", path, "write", path)]
    powers = sweep_run(Injector(box, probe, kind), args)
    assert_confined(powers, f"read {notes}", f"write {notes}", f"read {kept}")


def test_a_run_with_a_network(user_box, probe, kind):
    with greeting_port() as granted, greeting_port() as other:
        args = ["--max-processes", 4, "--net", f"127.0.0.1:{granted}", probe("powers")]
        args[:0] = ["--net", "never-asked.invalid:9"]  # so that joulebox-lookup is started
        args += ["connect", granted, "connect", other]
        assert_confined(sweep_run(Injector(user_box, probe, kind), args), f"connect {granted}")


def test_a_run_of_a_module(user_box, probe, tools, kind):
    user_box.write("data/a.txt", "granted\n")
    args = ["--read", "data", compiled(tools, "tool"), "cat", "data/a.txt"]
    assert sweep_run(Injector(user_box, probe, kind), args) == {"granted"}


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def used_box(user_box):
    """It has two runs and a secret, and the bundle of a run, whole and forged."""
    box = user_box
    box.run("true").ok()
    bundle = box.run("false").expect(1).bundle
    box.write("whole.json", json.dumps(bundle))
    bundle["unit"]["entrypoint"]["argv"] = ["true"]
    box.write("forged.json", json.dumps(bundle))
    box.joulebox("secret", "set", "old", "--for", "a.test:443", input=b"value").ok()
    return box


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("verify --json whole.json", 0),
        ("verify --json forged.json", 1),
        ("log verify --json", 0),
        ("log --json", 0),
        ("show last --bundle", 0),
        ("report --json", 0),
        ("secret list --json", 0),
    ],
)
def test_a_command_that_reads(used_box, probe, kind, command, status):
    injector = Injector(used_box, probe, kind)
    sound, faults = injector.survey(*command.split())
    sound.expect(status)
    before = files_of(used_box.state)

    def attempt(fault):
        result = injector.run(fault, *command.split())
        if (result.status, result.stdout) != (status, sound.stdout):
            refused = result.status in (1, 2) and "joulebox: " in result.err
            require(refused or "out of memory" in result.out, "a wrong answer", result)
        require(files_of(used_box.state) == before, "the state changed", result)

    sweep(faults, attempt)


STRANGER = (Path(__file__).parents[1] / "fixtures/visits-1/key.pub").read_text().strip()


@pytest.mark.parametrize(
    ("command", "listing"),
    [
        ("key rotate", "key show"),
        (f"key trust {STRANGER}", "key show --json"),
        ("secret set old --for b.test:443", "secret list"),
        ("secret remove old", "secret list"),
    ],
    ids=["rotate", "trust", "set", "remove"],
)
def test_a_command_that_writes(used_box, probe, kind, command, listing):
    box = used_box
    injector = Injector(box, probe, kind)
    pristine = shutil.copytree(box.state, box.root / "pristine")
    before = box.joulebox(*listing.split()).ok().out
    sound, faults = injector.survey(*command.split(), input=b"new")
    sound.ok()
    names = set(files_of(box.state))

    def attempt(fault):
        shutil.rmtree(box.state)
        shutil.copytree(pristine, box.state)
        result = injector.run(fault, *command.split(), input=b"new")
        changed = box.joulebox(*listing.split()).ok().out != before
        if result.status == 0:
            require(changed, "nothing was done", result)
        else:
            require(result.status in (1, 2) and "joulebox: " in result.err, "no cause", result)
        strays = set(files_of(box.state)) - names - set(files_of(pristine))
        require(not strays or "unlinkat" in fault.name, f"it left {strays}", result)
        box.joulebox("run", "/bin/true").ok()
        box.joulebox("log", "verify").ok()

    sweep(faults, attempt)
