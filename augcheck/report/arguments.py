"""The flags of the report."""

from dataclasses import dataclass

from augcheck.terminal.flags import flag


@dataclass
class ReportArguments:
    results_dir: str = flag("results", "The --output_dir of run_finetune.py and run_strength.py.")
    scores_file: str | None = flag(None, "Scores made elsewhere: task, model, fraction, strategy, method, seed, f1.")
    strength_file: str | None = flag(None, "Strengths made elsewhere: task, method, and sbert, bleu or bertscore.")
    encoding: str = flag("utf-8", "The encoding of those two files.")
    output_dir: str = flag("report", "Where the report and its CSV files go.")
    latex: bool = flag(False, "Also write the tables as LaTeX.")
    pdf: bool = flag(False, "Also write the figures as PDF.")
