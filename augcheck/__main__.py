"""Train the best classifier that a labelled file allows, and find out whether augmentation helps it.

  augcheck --train_file reviews.csv
  augcheck predict --model study/best/model --input_file new.csv --output_file labelled.csv
  augcheck export --model study/best/model --output_dir exported
  augcheck --recipe paper --executor slurm

The same command goes on from where it stopped, and with more time, seeds or methods runs only what is new.
"""

__lazy_modules__ = [
    "augcheck.nn.hardware",
    "augcheck.serving.export",
    "augcheck.serving.predict",
    "augcheck.study.arguments",
    "augcheck.study.plan",
    "augcheck.study.run",
]

import re
import shlex
import sys

from augcheck.errors import listing, require
from augcheck.nn.hardware import tune_process
from augcheck.serving.export import EXPORT_USAGE, ExportArguments, write_export
from augcheck.serving.predict import USAGE, PredictArguments, label_file
from augcheck.study.arguments import from_flags
from augcheck.study.plan import load_corpora, plan_study
from augcheck.study.run import carry_out
from augcheck.terminal import commands


def study() -> None:
    argv = sys.argv[1:]
    settings = from_flags(argv, __doc__)
    planned = plan_study(settings, load_corpora(settings))
    if not planned.machine.is_cluster:
        tune_process()
    # The folder remembers what --overwrite has still to make anew, and the flag would make it all again.
    again = re.sub(r" --overwrite(?:[ =](?i:true|t|yes|y|1))?(?= |$)", "", shlex.join(["augcheck", *argv]))
    failed = [f"[{name}]" for name in carry_out(planned, again).failures]
    require(not failed, f"Some work failed: {listing(failed, 3)}. The same command tries it again.")


def predict() -> None:
    commands.call(label_file, [PredictArguments], sys.argv[2:], USAGE)


def export() -> None:
    commands.call(write_export, [ExportArguments], sys.argv[2:], EXPORT_USAGE)


def cli() -> None:
    first_word = sys.argv[1] if len(sys.argv) > 1 else ""
    commands.run_command({"predict": predict, "export": export}.get(first_word, study))


if __name__ == "__main__":
    cli()
