"""The man pages and the completions agree with --help, and the real shells can use them."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM, MADE = ROOT / "build/joulebox", ROOT / "build/packaging"

pytestmark = pytest.mark.slow

START = {
    "bash": "source /usr/share/bash-completion/bash_completion; source {made}/joulebox.bash\n",
    "bare bash": "source {made}/joulebox.bash\n",
    "zsh": "fpath=({made} $fpath); autoload -U compinit; compinit -u -D\n",
    "fish": "source {made}/joulebox.fish\n",
}
# Stands in for the program, and tells what the completed line came to.
ECHO = "#!/bin/sh\nprintf '<%s>\\n' \"$(IFS='|' && echo \"$*\")\"\n"

# What is typed before the tab key, and the words that the program then gets.
CASES = [
    ("veri", "verify"),
    ("run --mem", "run|--memory"),
    ("run --read data.c", "run|--read|data.csv"),
    ("run --read=data.c", "run|--read=data.csv"),
    ("run --read two", "run|--read|two words.txt"),
    ("run --cwd da", "run|--cwd|database"),
    ("run --memory data.c", "run|--memory|data.c"),
    ("run --memory 1G --qui", "run|--memory|1G|--quiet"),
    ("run --net example.test:80 --qui", "run|--net|example.test:80|--quiet"),
    ("run --env A=b --qui", "run|--env|A=b|--quiet"),
    ("run --rw . -- some-pro", "run|--rw|.|--|some-program"),
    ("run --quiet some-pro", "run|--quiet|some-program"),
    ("run some-program --qui", "run|some-program|--qui"),
    ("run -- some-program data.c", "run|--|some-program|data.csv"),
    ("verify data.c", "verify|data.csv"),
    ("verify last --min-ti", "verify|last|--min-tier"),
    ("tee fe", "tee|fetch"),
    ("tee fetch --ur", "tee|fetch|--url"),
    ("tee verify --ur", "tee|verify|--ur"),
    ("key rot", "key|rotate"),
    ("key rotate --pin", "key|rotate|--pin-file"),
    ("build exp", "build|export"),
    ("build data.c", "build|data.csv"),
    ("build export --prov", "build|export|--provenance"),
    ("build --mem", "build|--memory"),
    ("fleet run --memory 1G --job", "fleet|run|--memory|1G|--jobs"),
    ("durable exec work --qui", "durable|exec|work|--quiet"),
    ("durable exec work -- some-pro", "durable|exec|work|--|some-program"),
    ("durable exec work some-program --qui", "durable|exec|work|some-program|--qui"),
    ("doctor data.c", "doctor|data.c"),
]


def output(*command):
    return subprocess.check_output(command, text=True)


class Shell:
    def __init__(self, name, folder):
        for program in ("joulebox", "some-program"):
            (folder / "bin").mkdir(exist_ok=True)
            (folder / "bin" / program).write_text(ECHO)
            (folder / "bin" / program).chmod(0o755)
        for file in ("data.csv", "two words.txt"):
            (folder / file).touch()
        (folder / "database").mkdir()
        program = shutil.which(name.split()[-1])
        flags = {"zsh": "-f", "fish": "--no-config"}.get(name, "--norc")
        self.terminal, theirs = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", program, flags, "-i"],
            cwd=folder,
            env={"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": folder, "TERM": "dumb"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        assert self.type(START[name].format(made=MADE) + "joulebox ready\n") == "ready"

    def type(self, keys):
        os.write(self.terminal, keys.encode())
        shown = b""
        while not (words := re.search(rb"<([^<>\n]*)>\r\n", shown)):
            assert select.select([self.terminal], [], [], 60)[0], shown
            shown += os.read(self.terminal, 4096)
        return words[1].decode()

    def complete(self, line):
        return self.type(f"joulebox {line}\t\n").rstrip("/")


@pytest.fixture(scope="module", params=START)
def shell(request, tmp_path_factory):
    shell = Shell(request.param, tmp_path_factory.mktemp("shell"))
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


@pytest.mark.parametrize(("typed", "words"), CASES)
def test_the_tab_key_completes(shell, typed, words):
    assert shell.complete(typed) == words


def commands():
    names = re.findall(r"(?m)^  (\w+)  ", output(PROGRAM, "--help"))
    assert {"run", "verify"} < set(names)
    return [name for name in names if name != "help"]


def test_the_longest_option_of_every_command_completes(shell):
    for name in commands():
        options = re.findall(r"(?m)^  (--[\w-]+)", output(PROGRAM, name, "--help"))
        option = max(options, key=len, default="--help")
        assert shell.complete(f"{name} {option[:-1]}").rstrip("=") == f"{name}|{option}"


def test_every_subcommand_in_an_example_is_offered():
    """So a help that names its subcommands in a new way is noticed."""
    known = (MADE / "joulebox.bash").read_text()
    for name in commands():
        text = output(PROGRAM, name, "--help")
        for word in re.findall(rf"joulebox {name} ([a-z]+)(?= |$)", text, re.MULTILINE):
            assert word == "last" or f"'joulebox {name} {word}')" in known


def test_the_pages_are_sound_and_lose_no_word_of_the_help():
    pages = sorted((MADE / "man1").iterdir())
    assert {f"joulebox-{name}.1" for name in commands()} < {page.name for page in pages}
    assert output("mandoc", "-Tlint", "-Wwarning", *pages) == ""
    for page in pages:
        shown = re.sub(".\b", "", output("mandoc", "-Tascii", "-Owidth=500", page))
        said = output(PROGRAM, *page.stem.split("-")[1:], "--help")
        said = re.sub(r"(?m)^Usage:|^[A-Z].*:$|`", "", said)
        assert set(said.split()) - set(shown.split()) == set(), page.name
