"""The tree of commands, as the program's --help describes it."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

WORD = r"[a-z][a-z-]*"
TERMS = re.compile(rf"^ *({WORD}(?:, {WORD})*)  +(\S.*(?:\n   +\S.*)*)", re.MULTILINE)
OPTION = re.compile(r"^  (--[\w-]+)(?: (\S+))? +(.*(?:\n   +\S.*)*)", re.MULTILINE)
# The names that the help gives to what may be a path.
PATHS = {"FILE", "PATH", "BUNDLE", "JOURNAL", "MODULE", "KEY", "PROOF", "SIGNED", "X"}


class Takes(Enum):
    NOTHING = 0
    TEXT = 1
    FILE = 2
    FOLDER = 3
    PROGRAM = 4  # with a command line of its own


def takes(text: str) -> Takes:
    names = set(re.findall(r"[A-Z]+", text))
    if "PROGRAM" in names:
        return Takes.PROGRAM
    if names & PATHS:
        return Takes.FILE
    if "DIR" in names:
        return Takes.FOLDER
    return Takes.TEXT if text else Takes.NOTHING


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    help: str

    @property
    def takes(self) -> Takes:
        return takes(self.value)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # from "joulebox" on
    summary: str
    usage: str
    about: str
    options: list[Option]
    sections: dict[str, str]  # the others, by heading
    has_page: bool = True  # false when it shares the help of its parent
    children: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def takes(self) -> Takes:
        """What its words are, apart from options and their values."""
        return takes(re.sub(r"--[\w-]+( [A-Z]\S*)?", "", self.usage))

    @property
    def name_before_program(self) -> bool:
        return self.takes == Takes.PROGRAM and self.usage.startswith(f"{self.name} NAME ")

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def one_line(text: str) -> str:
    return " ".join(text.split())


def ask(program: Path, *arguments: str) -> str:
    command = [str(program.absolute()), *arguments]
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def parse(words: tuple[str, ...], summary: str, text: str) -> Command:
    usage, _, rest = text.removeprefix("Usage: ").partition("\n\n")
    about, *parts = re.split(r"(?:^|(?<=\n\n))([A-Z][\w' ]*):\n", rest)
    sections = {name: body.strip("\n") for name, body in zip(parts[::2], parts[1::2], strict=True)}
    rows = OPTION.findall(sections.pop("Options", ""))
    options = [Option(name, value, one_line(said)) for name, value, said in rows]
    options.append(Option("--help", "", "Print the help"))
    first_clause = re.split(r"[.:;](?: |$)", one_line(about))[0]
    return Command(words, summary or first_clause, usage, about.strip("\n"), options, sections)


def alternatives(command: Command) -> Iterator[tuple[str, str]]:
    """The subcommands that its usage names, each with its part of that usage."""
    for part in re.split(r" \| |\n +", command.usage):
        first, _, rest = part.removeprefix(command.name).strip().partition(" ")
        if re.fullmatch(rf"\[?{WORD}(\|{WORD})*\]?", first):
            for name in first.strip("[]").split("|"):
                yield name, rest


def subcommands(command: Command) -> dict[str, str]:
    """Each name with its summary, if it has one. A help names them in one of three ways."""
    listed: dict[str, str] = {}
    for terms, said in TERMS.findall(command.sections.get("Commands", command.about)):
        listed |= dict.fromkeys(terms.split(", "), "" if "," in terms else one_line(said))
    if "COMMAND" in command.usage or "Commands" in command.sections:
        return listed
    names = [name for name, _ in alternatives(command)]
    if command.takes != Takes.PROGRAM:  # which would run the word, and not explain it
        names += re.findall(rf"`{command.words[-1]} ({WORD})`", command.about)
    return {name: listed.get(name, "").split(". ")[0].rstrip(".") for name in names}


def read(program: Path) -> Command:
    overview = ask(program, "--help")
    root = parse(("joulebox",), "Run untrusted code confined, with signed evidence", overview)
    root.options.append(Option("--version", "", "Print the version"))
    for name, summary in subcommands(root).items():
        text = ask(program, name, "--help")
        if text == overview:
            root.children.append(Command((*root.words, name), summary, "", "", [], {}, False))
            continue
        command = parse((*root.words, name), summary, text)
        root.children.append(command)
        for word, said in subcommands(command).items():
            own = ask(program, name, word, "--help")
            child = parse((*command.words, word), said, own)
            if own == text:
                usage = dict(alternatives(command)).get(word, "")
                child = replace(child, summary=said, usage=usage, has_page=False)
            command.children.append(child)
    return root


def add_borrowed_options(root: Command) -> None:
    """Some helps do not list the options of `run`, but say that they take them."""
    run = next(command for command in root.children if command.words[-1] == "run")
    for command in root.walk():
        if re.search(r"options of `(joulebox )?run`", one_line(command.about)):
            own = {option.name for option in command.options}
            command.options.extend(option for option in run.options if option.name not in own)
