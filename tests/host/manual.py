# SPDX-License-Identifier: GPL-2.0-or-later
"""--help, the manual page, the completions and docs/commands.md tell of the same options."""

import re
import shlex

from harness.cases import ROOT, contains, equal, host

COMMANDS = "record report top diff check convert dump doctor".split()
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
SCREEN_LINES = 24
COMPLETE = """
    . "$0"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _fxtread "$1"
    echo "${COMPREPLY[@]}"
"""


def help_of(run, command):
    return run.fxtread(command, "--help").stdout


def options_of(run, command):
    """Each as --help spells it, such as "-o, --output FILE"."""
    return re.findall(r"(?m)^ +((?:-\w, )?--[a-z-]+(?: [A-Z.]+)?)  ", help_of(run, command))


def names_of(run, command):
    return [OPTION.search(option)[0] for option in options_of(run, command)]


def completions(run, *words):
    script = ROOT / "tools/package/completion.bash"
    return sorted(run.command("bash", "-c", COMPLETE, script, run.reader, *words).stdout.split())


@host()
def the_first_screen_answers_the_usual_questions(run):
    for command, parts in [("record", ["killed", "leaks", "--find-lost  ", "--pid PID", "--engine NAME"]),
                           ("report", ["killed", "leaks", "--html FILE", "--job ID"]),
                           ("check", ["--max-leaked SIZE"])]:
        contains("\n".join(help_of(run, command).splitlines()[:SCREEN_LINES]), *parts)
    for command in COMMANDS:
        names = names_of(run, command)
        equal(len(names), len(set(names)), f"the count of {command}'s options")
        for paragraph in help_of(run, command).split("\n\n")[2:]:
            assert re.match(r"[A-Z].*:\n  ", paragraph), f"{paragraph!r} is no list under a heading"


@host()
def the_examples_parse(run):
    examples = [words for command in COMMANDS
                for words in re.findall(r"(?m)^  .*?\bfxtread ([a-z/].*?)(?: [|>#].*)?$", help_of(run, command))]
    assert len(examples) > 2 * len(COMMANDS), examples
    for command, *words in map(shlex.split, examples):
        # With --help, the rest is parsed but nothing is run.
        contains(run.fxtread(command, "--help", *words).stdout, "Usage:")


@host("""
    "$PROJECT/tools/package/man" fxtread 1.0 <"$PROJECT/tools/package/fxtread.1.in" >fxtread.1
    groff -man -ww -Tascii -P-cbou -rLL=200n fxtread.1 >manual 2>warnings
""")
def the_manual_page_has_every_option(run):
    equal(run.text("warnings"), "")
    _, *parts = re.split(r"(?m)^   (\w+)\n", run.text("manual").split("EXIT STATUS")[0])
    equal(parts[::2], COMMANDS)
    for command, section in zip(COMMANDS, parts[1::2]):
        equal(re.findall(r"(?m)^ {7}((?:-\w, )?--[a-z-]+(?: [A-Z.]+\b\.*)?)", section), options_of(run, command))
        contains(section, *re.findall(r"(?m)^[A-Z].*:$", help_of(run, command)))


@host()
def every_option_and_value_is_completed(run):
    equal(completions(run, ""), sorted(COMMANDS))
    for command in COMMANDS:
        equal(completions(run, command, "--"), sorted(names_of(run, command)))
    for command, option, rest in ("convert", "--to", ["x"]), ("report", "--by", ["x"]), ("record", "--engine", []):
        refusal = run.fxtread(command, option, "unheard-of", *rest, status=2).stderr
        values = re.split(r", | or ", re.search(r" takes (.*? or \w+)", refusal)[1])
        equal(completions(run, command, option, ""), sorted(values))
    # No trace has them all, and no message lists them.
    types = re.findall(r'= { "(\w+)", "\w+" }', (ROOT / "user/model/measures.c").read_text())
    equal(completions(run, "diff", "--sample-type", ""), sorted(types))


@host()
def the_page_of_commands_has_every_option(run):
    page = (ROOT / "docs/commands.md").read_text()
    real = {name for command in COMMANDS for name in names_of(run, command)}
    equal(real - set(OPTION.findall(page)), set(), "options that the page lacks")
    equal(set(OPTION.findall(page)) - real, set(), "options that only the page has")
