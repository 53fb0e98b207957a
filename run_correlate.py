"""Turn runs and strength scores into verdicts, the paper's two tables and a report.

python run_correlate.py --results_dir results --output_dir report
python run_correlate.py --scores_file scores.csv --strength_file strength.csv --latex --pdf
"""

from pathlib import Path

from augcheck.evaluation.evidence import Commitment
from augcheck.report import analysis, imported, output, terminal
from augcheck.report.arguments import ReportArguments
from augcheck.runs import stored
from augcheck.study.design import read_design
from augcheck.terminal import commands
from augcheck.terminal.console import say


def main(args: ReportArguments) -> None:
    output.check_folder(Path(args.output_dir), args.latex)
    if args.scores_file:
        found = imported.read_scores(args.scores_file, args.encoding)
    else:
        found = stored.read_results(Path(args.results_dir))
        if design := read_design(
            Path(args.results_dir).absolute().parent
        ):  # a study's intervals allow for all it tried
            found.commitment = Commitment({}, len(design.tried()), design.min_gain, is_race=design.seeds is None)
    if args.strength_file:
        imported.add_strength(found, args.strength_file, args.encoding)

    report = analysis.analyse(found)
    page = output.write(report, Path(args.output_dir), latex=args.latex, pdf=args.pdf)
    terminal.show_tables(report)
    terminal.show_answers(report)
    say(f"\nReport: {page}")


if __name__ == "__main__":
    commands.run(main, ReportArguments, description=__doc__)
