"""The shell examples, and that no example goes without a test."""

import pytest
from harness import PATH, REPOSITORY, TIMEOUT

PRINTS = {
    "durable": ["written before the move\n", "\nvalid: "],
    "fleet": ["10 data/10.txt\n20 data/20.txt\n30 data/30.txt\n", "\nvalid: item 2 of 3"],
    "pool": ["one\ntwo\nthree\n", "\nvalid: completed at S2", " 3 claimed"],
}
# Each of the others, with the file that uses it.
ELSEWHERE = {
    "analyse.py": "examples/demo",
    "build": "tests/e2e/test_build.py",
    "demo": "tests/tooling/test_make.py",
    "embed.c": "tests/e2e/test_library.py",
    "embed.py": "tests/e2e/test_python.py",
}


@pytest.mark.parametrize("name", PRINTS)
def test_the_example_runs_and_leaves_nothing(box, name):
    script = box.write(name, (REPOSITORY / "examples" / name).read_bytes(), 0o755)
    env = {"PATH": f"{box.binary.parent}:{PATH}", "TMPDIR": box.home}
    out = box.host(script, env=env, timeout=4 * TIMEOUT).ok().out
    for text in PRINTS[name]:
        assert text in out
    assert not box.state.exists() and not any(box.home.iterdir())


def test_every_example_has_a_test():
    names = {path.name for path in (REPOSITORY / "examples").glob("[!_.]*")}
    assert names == {*PRINTS, *ELSEWHERE}
    for name, user in ELSEWHERE.items():
        assert f"examples/{name}" in (REPOSITORY / user).read_text()
