"""Fine-tune a text classifier with early stopping, and score it on the test split.

accelerate launch run_finetune.py --model bert-large-cased --task mrpc                           # baseline
accelerate launch run_finetune.py --model bert-large-cased --task mrpc --augmented_data aug/eda  # 1-step
accelerate launch run_finetune.py --model gpt2-medium --task mrpc --stage1_data aug/eda          # 2-step
"""

from augcheck import cli
from augcheck.console import say
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.finetune.arguments import Hyperparameters, RunArguments, parse_trainer_flags
from augcheck.finetune.plan import plan_run
from augcheck.finetune.run import Runner


def main(run: RunArguments, data: DataArguments, hyper: Hyperparameters, other_flags: list[str]) -> None:
    trainer_flags = parse_trainer_flags(other_flags, [RunArguments, DataArguments, Hyperparameters])
    corpus = load_corpus(data)
    plan = plan_run(corpus, run, hyper, trainer_flags)
    say("\n".join(corpus.describe()))

    from augcheck.nn.hardware import tune_process  # torch loads only once the flags and data are known to be good

    tune_process()
    results = Runner(say)(plan)
    for name, value in results.items():
        if name.startswith("test_") or name in ("train_rows", "epochs"):
            say(f"{name:>16} = {round(value, 4) if isinstance(value, float) else value}")
    for problem in results.get("flags", []):
        say(f"Warning: this run is flagged ({problem}). Try another --learning_rate, or more rows.")
    say(f"Saved in {plan.folder}")


if __name__ == "__main__":
    cli.run(main, RunArguments, DataArguments, Hyperparameters, description=__doc__, keep_rest=True)
