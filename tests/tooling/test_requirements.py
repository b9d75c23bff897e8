"""scripts/check-requirements passes the table, and fails on each kind of gap."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TABLE = (ROOT / "conformance/requirements.md").read_text()
ROWS = re.findall(r"(?m)^\| §([\d.]+) \| ([A-Z ]+) \|.*\n", TABLE)
LAST = TABLE[TABLE.rindex("| §16 | MUST") :].partition("\n")[0]
CLAUSES = "".join(f"{clause} Title\nIt {word}.\n" for clause, word in ROWS)
SOUND = {
    "test_a.py": "def test_b(): ...",
    "test_a.c": "void test_b(void **s) {}\nint main(void) { RUN(test_b); }",
    "meson.build": "tests = ['a']",
}


def check(*arguments):
    command = [ROOT / "scripts/check-requirements", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_made(folder, table=TABLE, standard=CLAUSES, **files):
    """With a table whose rows all name two made tests, and a made standard."""
    for name, text in {"table": table, "standard": standard}.items():
        (folder / name).write_text(re.sub(r"`\w+\.(py|c): \w+`", "`a.py: b` `a.c: b`", text))
    (folder / "unit").mkdir()
    for name, text in (SOUND | files).items():
        (folder / "unit" / name).write_text(text)
    return check(folder / "table", folder, *[folder / "standard"] * bool(standard))


def test_s10_every_requirement_has_tests(tmp_path):
    for result in check(), check_made(tmp_path):
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"table": TABLE.replace(LAST, ""), "standard": ""}, "§16 has 1 requirements and 0 rows"),
        ({"table": f"{TABLE}{LAST}\n"}, "§16 has 1 requirements and 2 rows"),
        ({"table": TABLE.replace(LAST, "| §16 | MUST | Words | |")}, "names no test"),
        ({"table": TABLE.replace(LAST, "| §16 | MUST | Words |")}, "a row is"),
        ({"table": TABLE.replace(LAST, "| §16 | MUST | Words | `b` |")}, "runs no"),
        ({"standard": CLAUSES + "It MUST too.\n"}, "§16 has the rows"),
        ({"standard": CLAUSES + "17. More\nIt MUST.\n"}, "§17 has the rows []"),
        ({"standard": CLAUSES.replace("MUST NOT", "MUST")}, "§1.1 has the rows"),
        ({"test_a.py": "def test_renamed(): ..."}, "test_a.py runs no test_b"),
        ({"test_a.py": "@pytest.mark.skip\ndef test_b(): ..."}, "test_a.py runs no test_b"),
        ({"test_a.py": "pytestmark = [pytest.mark.skip]\ndef test_b(): ..."}, "runs no test_b"),
        ({"test_a.c": "void test_b(void **s) {}\nint main(void) { /* RUN(test_b); */ }"}, "a.c"),
        ({"meson.build": "tests = []"}, "test_a.c runs no test_b"),
    ],
    ids=range(13),
)
def test_s10_a_gap_fails(tmp_path, change, words):
    result = check_made(tmp_path, **change)
    assert result.returncode == 1 and words in result.stderr
