"""Train the best classifier that a labelled file allows, and find out whether augmentation helps it.

  augcheck --train_file reviews.csv
  augcheck predict --model study/best/model --input_file new.csv --output_file labelled.csv
  augcheck --recipe paper --executor slurm

The same command goes on from where it stopped, and with more time, seeds or methods runs only what is new.
"""

import shlex
import sys

from augcheck import cli as commands
from augcheck.errors import require, some


def study() -> None:
    from augcheck.study import arguments

    argv = sys.argv[1:]
    settings = arguments.from_flags(argv, __doc__)

    from augcheck.study.plan import load_corpora, plan_study
    from augcheck.study.run import carry_out

    planned = plan_study(settings, load_corpora(settings))
    if not planned.machine.is_cluster:
        from augcheck.nn.hardware import tune_process

        tune_process()
    again = shlex.join(["augcheck", *(word for word in argv if word != "--overwrite")])
    failed = [f"[{name}]" for name in carry_out(planned, again).failures]
    require(not failed, f"Some work failed: {some(failed, 3)}. The same command tries it again.")


def predict() -> None:
    from augcheck import predict as command

    parser = commands.parser_for([command.PredictArguments], command.__doc__)
    command.main(commands.from_values(command.PredictArguments, vars(parser.parse_args(sys.argv[2:]))))


def cli() -> None:
    commands.run_command(predict if sys.argv[1:2] == ["predict"] else study)


if __name__ == "__main__":
    cli()
