"""The docs name only links, commands, options, tests and fixtures that exist."""

import re
import shlex
import sys
from itertools import takewhile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "packaging"))

from manual import commands  # noqa: E402

PAGES = sorted(
    page for folder in (".", "docs", "conformance") for page in ROOT.glob(f"{folder}/*.md")
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")
OPTION = r"--[a-z][a-z\d-]*"
# Those that the docs name of bubblewrap, Chromium and sbatch, and a placeholder.
FOREIGN_OPTIONS = {"--unshare-all", "--no-sandbox", "--cpus-per-task", "--clusters", "--option"}


def prose(text):
    return FENCE.sub("", text)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(text):
    targets = re.findall(r"\]\(([^)\s]+)\)", SPAN.sub("", prose(text)))
    return [target for target in targets if "://" not in target]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_lines(text):
    """What follows each `joulebox` in code, to the end of its line."""
    blocks = [body for kind, body in FENCE.findall(text) if kind in ("sh", "console")]
    indented = re.findall(r"(?m)(?:^    (?!joulebox \(| +└).*\n)+", prose(text))
    spans = [" ".join(span.split()) for span in SPAN.findall(prose(text))]
    for code in [*blocks, *indented, *spans]:
        yield from re.findall(
            r"(?<![\w/.-])joulebox +(?=([a-z-][^`\n]*))", code.replace("\\\n", " ")
        )


def fault(tree, line):
    """The first word that the program would not know, if there is one."""
    lexer = shlex.shlex(re.sub(r"\$\([^)]*\)|[\[\]]", "", line), punctuation_chars=True, posix=True)
    lexer.whitespace_split = True
    words = takewhile(lambda word: word != "--" and word[:1] not in list("|&;<>)"), lexer)
    command, operands = tree, 0
    for word in words:
        children = {child.words[-1]: child for child in command.children}
        options = {option.name: option for option in command.options}
        if word.startswith("-") and word != "-":
            if (name := word.partition("=")[0]) not in options:
                return word
            if options[name].value and "=" not in word:
                next(words, None)
        elif word in children:
            command = children[word]
        elif children and word.islower() and command.name != "joulebox build":
            return word
        elif command.takes == commands.Takes.PROGRAM and word != "OPTIONS":
            operands += 1
            if operands > command.name_before_program:
                break
    return None


@pytest.fixture(scope="module")
def tree():
    root = commands.read(ROOT / "build/joulebox")
    commands.add_borrowed_options(root)
    return root


def test_every_relative_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page.read_text())]
    assert len(found) > 300
    assert [(page.name, link) for page, link in found if not resolves(page, link)] == []
    assert not any(resolves(ROOT / "README.md", link) for link in ("absent.md", "#absent"))


def test_the_readme_leads_to_every_page():
    readme = ROOT / "README.md"
    linked = {ROOT / link.partition("#")[0] for link in links(readme.read_text())}
    assert set(PAGES) - linked == {readme}


def test_every_command_line_has_only_commands_and_options_that_exist(tree):
    found = [(page.name, line) for page in PAGES for line in command_lines(page.read_text())]
    assert len(found) > 150
    assert [(name, line, word) for name, line in found if (word := fault(tree, line))] == []


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("walk", "walk"),
        ("fleet check proof.json", "check"),
        ("run --read . --reed . -- ls", "--reed"),
        ("verify last --rw .", "--rw"),
        ("durable exec work --loud ls", "--loud"),
        ("durable exec work ls --all", None),
        ("key show | wc --lines", None),
    ],
)
def test_a_wrong_word_is_found(tree, line, word):
    assert fault(tree, line) == word


def test_the_options_in_the_text_are_those_of_the_program(tree):
    known = {option.name for command in tree.walk() for option in command.options}
    texts = [page.read_text() for page in PAGES]
    spans = [span for text in texts for span in SPAN.findall(prose(text)) if span[:2] == "--"]
    named = {option for span in spans for option in re.findall(OPTION, span)}
    assert named - known - FOREIGN_OPTIONS == set()
    assert known - set(re.findall(OPTION, "".join(texts))) == set()


def test_every_test_file_that_is_named_exists():
    pages = [page for page in PAGES if page.name != "requirements.md"]  # it has its own check
    named = {
        name for page in pages for name in re.findall(r"test_[\w*]+\.(?:py|c)\b", page.read_text())
    }
    assert named
    assert {name for name in named if not any(ROOT.glob(f"tests/*/{name}"))} == set()


def test_every_fixture_is_listed_and_opened():
    page = ROOT / "docs/compatibility.md"
    listed = set(re.findall(r"\]\(\.\./tests/fixtures/([\w-]+)", page.read_text()))
    assert listed == {folder.name for folder in (ROOT / "tests/fixtures").iterdir()}
    tests = [*ROOT.glob("tests/e2e/*.py"), *ROOT.glob("tests/unit/**/*.c")]
    code = "".join(path.read_text() for path in tests)
    assert {name for name in listed if f"fixtures/{name}" not in code} == set()


def test_every_format_in_the_code_is_in_the_docs():
    code = "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]"))
    tags = set(re.findall(r'"((?:joulebox|sandbox)\.[a-z-]+/\d+)"', code))
    assert "joulebox.bundle/1" in tags
    text = "".join(page.read_text() for page in PAGES)
    assert {tag for tag in tags if tag not in text} == set()
