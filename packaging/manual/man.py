"""A man page for each command that has a help of its own."""

import re
import textwrap
from collections.abc import Iterator

from .commands import TERMS, Command, one_line

ENVIRONMENT = {
    "JOULEBOX_HOME": "The state folder, which has the signing key, secrets and the log of runs."
    " The default is $XDG_STATE_HOME/joulebox, else ~/.local/state/joulebox.",
    "JOULEBOX_CONFIG": "The file that describes the host, in place of /etc/joulebox/host.json.",
    "JOULEBOX_CGROUP": "The folder of a delegated cgroup v2 subtree, or none to use no group.",
    "JOULEBOX_IMAGE_CACHE": "How much the cached images may take, as in 100G.",
}


def escape(text: str) -> str:
    for plain, roff in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("~", r"\(ti")]:
        text = text.replace(plain, roff)
    text = re.sub(r"[^\0-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def prose(text: str) -> str:
    lines = textwrap.fill(one_line(text), 70, break_long_words=False, break_on_hyphens=False)
    return re.sub(r"`([^`]+)`", r"\\fB\1\\fR", escape(lines))


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def entry(term: str, text: str) -> str:
    return f".TP\n{term}\n{prose(text)}"


def paragraphs(text: str) -> Iterator[str]:
    for number, paragraph in enumerate(text.split("\n\n")):
        if not TERMS.sub("", paragraph).strip():
            yield from (entry(bold(term), said) for term, said in TERMS.findall(paragraph))
            continue
        if number:
            yield ".PP"
        yield literal(paragraph) if "\n " in f"\n{paragraph}" else prose(paragraph)


def literal(text: str) -> str:
    return f".EX\n{escape(textwrap.dedent(text))}\n.EE"


def title(command: Command) -> str:
    return "-".join(command.words)


def lines(command: Command, related: list[Command], version: str, date: str) -> Iterator[str]:
    yield f'.TH {title(command).upper()} 1 {date} "{version}" "joulebox manual"\n.nh\n.ad l'
    yield f".SH NAME\n{escape(title(command))} \\- {escape(command.summary.replace('`', ''))}"
    usage = escape(command.usage).replace(command.name, bold(command.name))
    yield ".SH SYNOPSIS\n" + re.sub(r"\n +", "\n.br\n", usage)
    yield ".SH DESCRIPTION"
    yield from paragraphs(command.about)
    sections = dict(command.sections)
    if "Commands" in sections:
        yield ".SH COMMANDS"
        yield from paragraphs(sections.pop("Commands"))
    yield ".SH OPTIONS"
    for option in command.options:
        value = rf" \fI{escape(option.value)}\fR" if option.value else ""
        yield entry(bold(option.name) + value, option.help)
    if len(command.words) == 1:
        yield ".SH ENVIRONMENT"
        yield from (entry(bold(name), said) for name, said in ENVIRONMENT.items())
    for heading, body in sections.items():
        yield f'.SH "{escape(heading.upper())}"\n{literal(body)}'
    yield ".SH SEE ALSO\n" + ",\n".join(rf".BR \%{escape(title(other))} (1)" for other in related)


def pages(root: Command, version: str, date: str) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    commands = [command for command in root.walk() if command.has_page]
    for command in commands:
        above = [other for other in commands if other.words == command.words[:-1]]
        below = [child for child in command.children if child.has_page]
        yield f"{title(command)}.1", "\n".join(lines(command, above + below, version, date)) + "\n"
