"""Find out whether augmentation helps on your data: augment, fine-tune every arm, and report.

  augcheck --train_file reviews.csv --output_dir study
  augcheck --recipe paper --executor slurm

The same command continues an interrupted study, and with more seeds or methods runs only what is new.
"""

import sys

from augcheck import cli as commands
from augcheck.errors import require, some
from augcheck.study import arguments


def main(*parsed: object) -> None:
    from augcheck.study.plan import load_corpora, plan_study
    from augcheck.study.run import carry_out

    settings = arguments.parse(sys.argv[1:])  # again, now with the recipe's entries
    failed = list(carry_out(plan_study(settings, load_corpora(settings))).failures)
    require(
        not failed, f"Some work failed: {some([f'[{name}]' for name in failed], 3)}. The same command tries it again."
    )


def cli() -> None:
    commands.run(main, *arguments.CLASSES, description=__doc__, keep_rest=True)


if __name__ == "__main__":
    cli()
