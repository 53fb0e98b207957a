"""The report in the terminal."""

from rich import box
from rich.table import Table
from rich.text import Text

from augcheck.console import console, printable, say
from augcheck.report.analysis import Report

_NOTES_SHOWN = 12


def show_tables(report: Report) -> None:
    for grid in (*report.table1, *report.table2):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for index, name in enumerate(grid.header):  # wide enough for every cell: a number is never cut
            widest = max(len(row[index].text) for row in grid.rows)
            table.add_column(
                Text(name.replace("-step ", "-step\n")), min_width=min(max(widest, 6), 24), overflow="fold"
            )
        for row in grid.rows:
            table.add_row(*(Text(printable(cell.text)) for cell in row))
        console.print(f"\n{printable(grid.title)}", style="bold")
        console.print(table, crop=False, soft_wrap=False)
        say(grid.note)


def show_answers(report: Report) -> None:
    if report.notes:
        more = len(report.notes) - _NOTES_SHOWN
        say("\n".join(["", *report.notes[:_NOTES_SHOWN], *[f"The report has {more} more such notes."] * (more > 0)]))
    for answer in report.answers:
        say(f"\n{answer.comparison.title}")
        console.print(printable(answer.headline), style="bold")
        say(" ".join(answer.details))
