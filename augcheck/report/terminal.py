"""The report in the terminal."""

from rich import box
from rich.table import Table
from rich.text import Text

from augcheck.report.analysis import Report
from augcheck.report.tables import Grid
from augcheck.terminal.console import console, printable, say

_NOTES_SHOWN = 12


def show_grid(grid: Grid) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, name in enumerate(grid.header):  # wide enough for every cell: a number is never cut
        widest = max((len(row[index].text) for row in grid.rows), default=0)
        table.add_column(Text(name.replace("-step ", "-step\n")), min_width=min(max(widest, 6), 24), overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell.text)) for cell in row))
    console.print(f"\n{printable(grid.title)}", style="bold")
    console.print(table, crop=False, soft_wrap=False)
    if grid.note:
        say(grid.note)


def show_tables(report: Report) -> None:
    for grid in (*report.table1, *report.table2):
        show_grid(grid)


def show_answers(report: Report) -> None:
    if report.notes:
        say("\n".join(["", *report.notes[:_NOTES_SHOWN]]))
    if len(report.notes) > _NOTES_SHOWN:
        say(f"The report has {len(report.notes) - _NOTES_SHOWN} more such notes.")
    for answer in report.answers:
        if len(report.answers) > 1:
            console.print(f"\n{printable(answer.decision.title)}", style="bold underline")
        for lead, details in (answer.classifier, answer.classifier_details), (answer.headline, answer.details):
            console.print(f"\n{printable(lead)}", style="bold")
            if details:
                say("\n".join(details))
        if answer.steps:
            console.print("\nWhat to do next", style="bold")
        for number, step in enumerate(answer.steps, 1):
            say(f"{number}. {step.action} {step.reason}".strip())
            if step.command:
                say(f"     {step.command}")
