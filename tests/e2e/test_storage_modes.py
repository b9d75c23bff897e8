"""Read, write and delete, in every combination, against every kind of file operation.

The steps that the modes allow are repeated unconfined on a copy. The two folders must then be
equal, so a step that reports a denial and has an effect fails the test, as does the reverse.
"""

import shutil

import pytest
from files import LONG_AGO, attempt_unconfined, check, snapshot

OPTIONS = {"r": "--read", "w": "--write", "d": "--delete"}
MODES = ["r", "w", "d", "rw", "rd", "wd", "rwd"]
NEVER = "x"

# Each step has files of its own, and maps to the modes that it needs.
ON_A_FILE = {
    "assert read('read') == 'old'": "r",
    "open('update', 'r+').close()": "rw",
    "append('append')": "w",
    "write('overwrite')": "w",
    "os.truncate('truncate', 1)": "w",
    "os.open('read-and-cut', os.O_RDONLY | os.O_TRUNC)": "rw",
    "os.chmod('chmod', 0o600)": "w",
    "os.fchmod(os.open('fchmod', os.O_RDONLY), 0o600)": "rw",
    f"os.utime('utime', ({LONG_AGO}, {LONG_AGO}))": "w",
    "os.unlink('unlink')": "d",
    "os.replace('replace', 'replaced')": "wd",
}
NEW_NAMES = {
    "write('created')": "w",
    "os.mkdir('made')": "w",
    "os.mkfifo('fifo')": "w",
    "os.symlink('read', 'symlink')": "w",
    "os.link('link', 'linked')": "w",
    "os.rename('rename', 'renamed')": "wd",
}
ON_A_FOLDER = {
    "assert 'read' in os.listdir()": "r",
    "assert os.listdir('deep/er') == ['file']": "r",
    "assert read('deep/er/file') == 'old'": "r",
    "write('deep/er/created')": "w",
    "os.link('link', 'deep/linked')": "w",
    "os.rmdir('empty')": "d",
    "os.rename('move', 'deep/moved')": "wd",
    "os.rename('full', 'deep/full')": "wd",
}
BESIDE = dict.fromkeys(
    [*NEW_NAMES, "append('move')", "os.unlink('move')", "os.rmdir('empty')"], NEVER
)
FILES = [
    *["read", "update", "append", "overwrite", "truncate", "read-and-cut", "chmod", "fchmod"],
    *["utime", "unlink", "replace", "replaced", "link", "rename"],
]
OTHERS = ["move", "deep/er/file", "full/file"]


def check_modes(box, modes, granted, steps, *more_options):
    for name in FILES + OTHERS:
        box.write(name, "old")
    (box.work / "empty").mkdir()
    twin = shutil.copytree(box.work, box.root / "twin")
    allowed = [step for step, needs in steps.items() if set(needs) <= set(modes)]
    denied = [step for step in steps if step not in allowed]
    options = [word for mode in modes for path in granted for word in (OPTIONS[mode], path)]

    check(box, *options, *more_options, allowed=allowed, denied=denied)

    assert attempt_unconfined(box, allowed, cwd=twin) == dict.fromkeys(allowed, "ok")
    assert snapshot(box.work) == snapshot(twin)


@pytest.mark.users_in_turn
@pytest.mark.parametrize("modes", MODES)
def test_s5_2_a_folder_allows_exactly_its_modes(storage_box, modes):
    check_modes(storage_box, modes, ["."], ON_A_FILE | NEW_NAMES | ON_A_FOLDER)


@pytest.mark.users_in_turn
@pytest.mark.parametrize("modes", MODES)
def test_s5_2_a_file_allows_exactly_its_modes_and_nothing_beside_it(storage_box, modes):
    check_modes(storage_box, modes, FILES, ON_A_FILE | BESIDE | {"read('move')": NEVER})


@pytest.mark.parametrize("modes", ["w", "d", "wd"])
def test_s5_2_a_file_in_a_readable_folder_adds_its_modes_to_reading(storage_box, modes):
    check_modes(storage_box, f"r{modes}", FILES, ON_A_FILE | BESIDE, "--read", ".")


def test_s5_2_without_a_grant_nothing_is_allowed(storage_box):
    check_modes(storage_box, "", [], ON_A_FILE | NEW_NAMES | ON_A_FOLDER)
