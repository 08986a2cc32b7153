"""The progress bar and the closing summary. All text goes in as `Text`, so none is markup."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any

from rich import progress as bars
from rich.console import Console, JustifyMethod
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from uat.analysis.findings import Finding
from uat.analysis.summary import summarise
from uat.analysis.tables import Table
from uat.analysis.wording import short_path
from uat.results.results import Results
from uat.results.stale import MAIN_FIGURES

Look = tuple[int, Any]  # the letters across, and the colour system

_FILES = ("report.html", *(f"{name}.png" for name in MAIN_FIGURES), "results.csv", "answers.csv")
_PLAIN = 120, None  # for a notebook
_VERDICT_STYLES = {"holds": "green", "proved": "green", "checked": "green", "fails": "red"}
_CONTROLS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")  # a terminal would obey these


@contextmanager
def progress(console: Console | None = None) -> Iterator[Callable[[int, int], None]]:
    """Call the value with (done, total). A log file gets a line for each tenth, not a bar."""
    console = console or Console(stderr=True)
    if not console.is_interactive:
        yield _log_lines(console)
        return
    columns = (bars.SpinnerColumn(), "Training", bars.BarColumn(), bars.MofNCompleteColumn())
    # No time remaining: wide networks take far longer than narrow ones.
    with bars.Progress(
        *columns, "networks", bars.TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def _log_lines(console: Console) -> Callable[[int, int], None]:
    last_tenth = 0

    def update(done: int, total: int) -> None:
        nonlocal last_tenth
        if total and (tenth := 10 * done // total) != last_tenth:
            last_tenth = tenth
            console.print(Text(f"Trained {done:,} of {total:,} networks."))

    return update


def print_summary(results: Results, console: Console) -> None:
    summary = summarise(results)
    _print_findings(summary.findings, console)
    for table in summary.tables:
        _print_table(table, console)
        console.print()
    _print_findings(summary.impossible, console)
    for section in summary.sections:
        console.print(_text(section.title, "bold underline"), soft_wrap=True)
        for answer in section.answers:
            _print_findings([answer.finding], console)
            if line := answer.python(results):
                console.print(_text(f"  {line}", "cyan"), soft_wrap=True)
        for table in section.tables:
            _print_table(table, console)
        for note in section.notes:
            console.print(_text(note), soft_wrap=True)
        console.print()
    for remark in summary.remarks:
        console.print(_text(remark, "yellow"), soft_wrap=True)
    for folder in results.folders:
        files = ", ".join(name for name in _FILES if (folder / name).exists())
        where = f"Results are in {short_path(folder)}{f' ({files})' if files else ''}"
        console.print(_text(where), soft_wrap=True)


def _print_findings(findings: Iterable[Finding], console: Console) -> None:
    for finding in findings:
        verdict = _text(finding.verdict, _VERDICT_STYLES.get(finding.verdict, "yellow"))
        tag = (" [", verdict, "]") if finding.verdict else ()
        console.print(Text.assemble(_text(finding.claim, "bold"), *tag), soft_wrap=True)
        if finding.measured:
            console.print(_text(f"  {finding.measured}"), soft_wrap=True)


def _print_table(table: Table, console: Console) -> None:
    console.print(_text(table.caption, "dim"), soft_wrap=True)
    header, numeric, cells = table.header, table.numeric, table.cells
    for block in table.blocks(console.width):
        grid = RichTable(box=None, pad_edge=False, header_style="underline")
        for i in block:
            justify: JustifyMethod = "right" if numeric[i] else "left"
            grid.add_column(_text(header[i]), justify=justify, overflow="fold", no_wrap=numeric[i])
        for row in cells:
            grid.add_row(*(_text(row[i]) for i in block))
        console.print(Padding(grid, (0, 0, 0, 2), expand=False))


def terminal_look() -> Look:
    console = Console()
    return console.width, console.color_system


def as_text(results: Results, findings: Sequence[Finding] = (), look: Look = _PLAIN) -> str:
    """What the terminal shows: a study's `findings`, or else the summary."""
    width, colors = look
    console = Console(
        file=(file := StringIO()), width=width, force_jupyter=False, color_system=colors
    )
    if findings:
        _print_findings(findings, console)
    else:
        print_summary(results, console)
    return file.getvalue().rstrip()


def _text(words: str, style: str = "") -> Text:
    return Text(words.translate(_CONTROLS), style)
