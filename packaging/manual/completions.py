"""Completions for bash, zsh and fish. Each is a table of the commands, and the code to follow it.

After PROGRAM the options are no longer joulebox's, so the shell completes for that program.
"""

import re
import shlex
from collections.abc import Iterator

from .commands import Command, Option, Takes

NOTICE = "# Made from `joulebox --help`."

BASH = r"""
_joulebox() {
    local command=joulebox commands options operands cur=$2 takes='' word i
    local -A values
    _joulebox_table
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            : "${takes:=TEXT}" # bash splits a word at these
        elif [[ $takes ]]; then
            takes=''
        elif [[ $operands == NAME && $word != -* ]]; then
            operands=PROGRAM
        elif [[ $operands == PROGRAM && $word != -* ]]; then
            break
        elif [[ $operands == PROGRAM && $word == -- ]]; then
            ((i++))
            options=''
            break
        elif [[ $word == -* ]]; then
            takes=${values[$word]-}
        elif [[ " $commands " == *" $word "* ]]; then
            command+=" $word"
            _joulebox_table
        elif [[ $word ]]; then
            commands=''
        fi
    done
    COMPREPLY=()
    if ((i < COMP_CWORD)); then
        takes=ARGUMENT
    elif [[ ! $takes && $options && $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$options" -- "$cur")
        return
    elif [[ ! $takes ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$cur")
        takes=$operands
    fi
    if [[ $takes == PROGRAM || $takes == ARGUMENT ]] && declare -F _command_offset >/dev/null; then
        _command_offset "$i"
        return
    fi
    case $takes in
    FILE | ARGUMENT) word=file ;;
    FOLDER) word=directory ;;
    PROGRAM) word=command ;;
    *) return 0 ;;
    esac
    compopt -o filenames
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -A "$word" -- "$cur")
}
complete -F _joulebox joulebox
"""


def bash(root: Command) -> Iterator[str]:
    yield f"{NOTICE}\n\n_joulebox_table() {{\n    case $command in"
    for command in root.walk():
        values = (f"[{each.name}]={each.takes.name}" for each in command.options if each.value)
        yield f"    '{command.name}')"
        yield f"        commands='{' '.join(child.words[-1] for child in command.children)}'"
        yield f"        options='{' '.join(option.name for option in command.options)}'"
        yield f"        values=({' '.join(values)})"
        yield f"        operands={'NAME' if command.name_before_program else command.takes.name}"
        yield "        ;;"
    yield "    esac\n}"
    yield BASH.rstrip()


ZSH_ACTIONS = {Takes.FILE: "_files", Takes.FOLDER: "_files -/"}


def zsh_escape(text: str) -> str:
    return re.sub(r"[\\\[\]:]", r"\\\g<0>", text)


def zsh_option(option: Option) -> str:
    said = f"[{zsh_escape(option.help)}]"
    if not option.value:
        return option.name + said
    return f"*{option.name}={said}:{zsh_escape(option.value)}:{ZSH_ACTIONS.get(option.takes, ' ')}"


def zsh_function(command: Command) -> str:
    return "_" + "_".join(command.words)


def zsh(root: Command) -> Iterator[str]:
    yield f"#compdef joulebox\n{NOTICE}"
    for command in root.walk():
        yield f"\n{zsh_function(command)}() {{"
        specs = [zsh_option(option) for option in command.options]
        action = ZSH_ACTIONS.get(command.takes, "")
        if command.children:
            rows = (f"{child.words[-1]}:{child.summary}".rstrip(":") for child in command.children)
            yield f"    local -a subcommands=({shlex.join(rows)})"
            names = "|".join(child.words[-1] for child in command.children)
            yield f"    if [[ $CURRENT -gt 2 && $words[2] == ({names}) ]]; then"
            yield "        shift words\n        ((CURRENT--))"
            yield f"        {zsh_function(command)}_$words[1]\n        return\n    fi"
            specs.append(f"1: :{{_describe command subcommands; {action}}}")
        if command.name_before_program:
            yield "    if [[ $words[2] != -* ]]; then\n        ((CURRENT > 2)) || return"
            yield "        shift words\n        ((CURRENT--))\n    fi"
        if command.takes == Takes.PROGRAM:
            specs.append("*:::program:_normal")
        elif action:
            specs.append(f"*: :{action}")
        yield " \\\n        ".join(["    _arguments -S :", *map(shlex.quote, specs)]) + "\n}"
    yield '\n_joulebox "$@"'


FISH = r"""
# Prints the command that has been typed, and after it the words from PROGRAM on, if it has begun.
function __joulebox_read
    set -l command joulebox
    set -l words (commandline -opc)
    set -l names 0
    set -e words[1]
    while set -q words[1]
        if contains -- "$command $words[1]" $__joulebox_commands
            set command "$command $words[1]"
            contains -- $command $__joulebox_named; and set names 1
        else if contains -- "$command $words[1]" $__joulebox_valued
            set -q words[2]; and set -e words[2]
        else if test $names = 1; and not string match -q -- '-*' $words[1]
            set names 0
        else if contains -- $command $__joulebox_runners
            string match -qr -- '^-.' $words[1]; or break
        end
        set -e words[1]
    end
    printf '%s\n' $command $words
end

function __joulebox_at
    set -l typed (__joulebox_read)
    test "$typed[1]" = $argv[1] -a (count $typed) = 1
end

function __joulebox_program
    set -l typed (__joulebox_read)
    contains -- $typed[1] $__joulebox_runners; or return
    set -e typed[1]
    set -l begun (commandline -ct)
    set -l line (string join -- ' ' (string escape -- $typed) "$begun")
    string match -q -- '-*' "$line"; or complete --do-complete="$line"
end

complete -c joulebox -f -a '(__joulebox_program)'
"""
FISH_WORDS = {Takes.FILE: "-F", Takes.FOLDER: "-f -a '(__fish_complete_directories)'"}


def fish_quote(*texts: str) -> str:
    return " ".join("'" + re.sub(r"[\\']", r"\\\g<0>", text) + "'" for text in texts)


def fish(root: Command) -> Iterator[str]:
    commands = list(root.walk())
    valued = (f"{c.name} {option.name}" for c in commands for option in c.options if option.value)
    runners = (command.name for command in commands if command.takes == Takes.PROGRAM)
    named = (command.name for command in commands if command.name_before_program)
    yield NOTICE
    yield f"set -g __joulebox_commands {fish_quote(*(command.name for command in commands))}"
    yield f"set -g __joulebox_valued {fish_quote(*valued)}"
    yield f"set -g __joulebox_runners {fish_quote(*runners)}"
    yield f"set -g __joulebox_named {fish_quote(*named)}"
    yield FISH
    for command in commands:
        start = f"complete -c joulebox -n \"__joulebox_at '{command.name}'\""
        for child in command.children:
            yield f"{start} -a {child.words[-1]} -d {fish_quote(child.summary)}"
        for option in command.options:
            value = f" -r {FISH_WORDS.get(option.takes, '-f')}" if option.value else ""
            yield f"{start} -l {option.name[2:]}{value} -d {fish_quote(option.help)}"
        if command.takes in FISH_WORDS:
            yield f"{start} {FISH_WORDS[command.takes]}"
