"""Turn runs and strength scores into verdicts, the paper's two tables and a report.

python run_correlate.py --results_dir results --output_dir report
python run_correlate.py --scores_file scores.csv --strength_file strength.csv --latex --pdf
"""

from pathlib import Path

from augcheck.evaluation.design import read_design
from augcheck.report import analysis, imported, output, terminal
from augcheck.report.arguments import ReportArguments
from augcheck.runs import stored
from augcheck.terminal import commands
from augcheck.terminal.console import say


def main(args: ReportArguments) -> None:
    output.check_folder(Path(args.output_dir), args.latex)
    if args.scores_file:
        found, design = imported.read_scores(args.scores_file, args.encoding), None
    else:  # of a study's results, the intervals allow for all that the study tried
        results = Path(args.results_dir)
        found, design = stored.read_results(results), read_design(results.absolute().parent)
    if args.strength_file:
        imported.add_strength(found, args.strength_file, args.encoding)

    report = analysis.analyse(found, design)
    page = output.write(report, Path(args.output_dir), latex=args.latex, pdf=args.pdf)
    terminal.show_tables(report)
    terminal.show_answers(report)
    say(f"\nReport: {page}")


if __name__ == "__main__":
    commands.run(main, ReportArguments, description=__doc__)
