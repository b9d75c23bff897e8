"""The jail against the pure policy, with seeded random grants and operations.

One unit tries the operations in turn. They are then replayed on a copy of the folder, each only if
the policy allows it. Every outcome must agree, and the two folders must end up equal.
"""

import os
import random
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from files import LONG_AGO, attempt, snapshot
from harness import REPOSITORY, TIER, TIMEOUT

SEEDS = range(int(os.environ.get("STORAGE_SEEDS", "12")))
READ, WRITE, DELETE = 1, 2, 4
FOLDERS = ["", "da/", "db/", "da/da/", "da/db/"]
FILES = ["a.txt", "b.txt", "a.key"]
NEW = ["c.txt", "c.key"]
PATTERNS = ["*", "*.txt", "**/*.txt", "**/*.key", "*/*.txt", "[ac].*", "d?/**", "**/db", "**/da/*"]
OPTIONS = ["--read", "--write", "--delete", "--rw", "--rw", "--deny", "--deny-write"]
LETTERS = {"read": "r", "write": "w", "delete": "d", "deny": "D", "deny_write": "W"}

# The step, the kind of its paths, and the modes that the first needs.
OPERATIONS = [
    ("read({})", "file", READ),
    ("append({})", "file", WRITE),
    ("write({})", "file", WRITE),
    ("open({}, 'r+').close()", "file", READ | WRITE),
    ("os.truncate({}, 1)", "file", WRITE),
    ("os.chmod({}, 0o600)", "file", WRITE),
    ("os.fchmod(os.open({}, os.O_RDONLY), 0o640)", "file", READ | WRITE),
    (f"os.utime({{}}, ({LONG_AGO}, {LONG_AGO}))", "file", WRITE),
    ("os.unlink({})", "file", DELETE),
    ("os.link({}, {})", "file", 0),
    ("os.rename({}, {})", "file", DELETE),
    ("os.listdir({})", "folder", READ),
    ("os.mkdir({})", "folder", WRITE),
    ("os.rmdir({})", "folder", DELETE),
    ("os.rename({}, {})", "folder", DELETE),
]


@pytest.fixture(scope="session")
def policy(tools):
    source = REPOSITORY / "src"
    sources = [Path(__file__).parent / "probes/policy.c", *source.glob("base/*.c")]
    sources += [source / f"core/{name}.c" for name in ("storage", "pattern", "glob")]
    # Only BLAKE3's header is needed.
    finder = [REPOSITORY / "scripts/find-blake3"]
    blake3 = subprocess.run(finder, check=False, capture_output=True, text=True)
    includes = [f"-I{folder}" for folder in (source, *blake3.stdout.split())]
    command = ["cc", "-D_GNU_SOURCE", *includes, "-o", tools / "policy", *sources]
    subprocess.run(command, check=True, timeout=TIMEOUT)
    return tools / "policy"


def random_options(rng):
    options = rng.choice([[], [], ["--read", "."], ["--rw", "."], ["--write", "."]])
    for _ in range(rng.randint(1, 4)):
        tails = rng.choice([PATTERNS, PATTERNS, FILES + NEW, ["./", "dc/"]])
        options += [rng.choice(OPTIONS), rng.choice(["", *FOLDERS]) + rng.choice(tails)]
    return options


def random_path(rng, kind):
    names = FILES + NEW if kind == "file" else ["da", "db", "dc"]
    return rng.choice([*FOLDERS, "dc/"]) + rng.choice(names)


def allows(answer, step, kind, needs):
    modes, modes_there, lists, widens_file, widens_folder = answer
    if "listdir" in step:
        return lists
    moves = "rename" in step or "os.link" in step
    widens = widens_file if kind == "file" else widens_folder
    return not needs & ~modes and not (moves and (widens or not modes_there & WRITE))


@pytest.mark.users_in_turn
@pytest.mark.parametrize("seed", SEEDS)
def test_s5_2_the_jail_does_what_the_policy_says(storage_box, policy, seed, monkeypatch):
    box = storage_box
    rng = random.Random(f"{seed} {box.uid == 0} {box.root.parent}")
    for name in (folder + file for folder in FOLDERS for file in FILES):
        box.write(name, name)
    twin = shutil.copytree(box.work, box.root / "twin")
    options = random_options(rng)
    storage = box.joulebox("plan", "--json", *options).ok().json["grants"]["storage"]
    globs = [LETTERS[name] + glob for name, listed in storage.items() for glob in listed]
    trials = []
    for number in range(200):
        form, kind, needs = rng.choice(OPERATIONS)
        paths = [random_path(rng, kind), random_path(rng, kind)]
        trials.append((f"{form.format(*map(repr, paths))} # {number}", kind, needs, paths))
    questions = "".join(f"{box.work / path}\n" for *_, paths in trials for path in paths)
    answers = subprocess.check_output([policy, *globs], input=questions, text=True).splitlines()

    seen = attempt(box, [step for step, *_ in trials], *options)

    replay = runpy.run_path(Path(__file__).parent / "probes/attempt.py")
    monkeypatch.chdir(twin)
    for (step, kind, needs, paths), answer in zip(trials, answers, strict=True):
        if not allows(map(int, answer.split()), step, kind, needs):
            # A folder that only leads to a grant may be scaffolding, which can be listed.
            leads = any(glob[1:].startswith(f"{box.work / paths[0]}/") for glob in globs)
            # A guest's kernel asks nobody about a rename that moves nothing.
            idle = TIER == "S5" and "rename" in step and paths[0] == paths[1]
            assert seen[step] != "ok" or ("listdir" in step and leads) or idle, (options, step)
        # A mount point cannot be moved or removed, and nothing is moved across one.
        elif seen[step] not in ("EBUSY", "EXDEV"):
            expected = replay["outcome"](step, replay["SCOPE"])
            assert (seen[step] == "ok") == (expected == "ok"), (options, step, seen[step], expected)
    assert snapshot(box.work) == snapshot(twin), options
