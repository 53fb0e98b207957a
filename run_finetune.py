"""Fine-tune a text classifier with early stopping, and score it on the test split.

accelerate launch run_finetune.py --model bert-large-cased --task mrpc                           # baseline
accelerate launch run_finetune.py --model bert-large-cased --task mrpc --augmented_data aug/eda  # 1-step
accelerate launch run_finetune.py --model gpt2-medium --task mrpc --stage1_data aug/eda          # 2-step
python run_finetune.py --model tfidf --train_file reviews.csv --folds 5                          # as in a study
"""

__lazy_modules__ = ["augcheck.nn.hardware"]

from pathlib import Path

from augcheck.arms import registry, sources
from augcheck.arms.catalogue import FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL
from augcheck.arms.descriptions import read_descriptions
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Corpus
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.io import store
from augcheck.learners.finetune.arguments import Hyperparameters, parse_trainer_flags
from augcheck.learners.spec import resolve_learner
from augcheck.nn.hardware import tune_process
from augcheck.runs import metrics
from augcheck.runs.arguments import RunArguments
from augcheck.runs.execute import Runner
from augcheck.runs.plan import RESULTS, plan_run
from augcheck.terminal import commands
from augcheck.terminal.console import say


def main(run: RunArguments, data: DataArguments, hyper: Hyperparameters, other_flags: list[str]) -> None:
    trainer_flags = parse_trainer_flags(other_flags, [RunArguments, DataArguments, Hyperparameters])
    run.check()
    corpus = load_corpus(data)
    corpus.require_trainable()
    learner = resolve_learner(run.model, hyper, trainer_flags)
    splitter, source = Splitter(corpus), row_source(run, data, corpus)
    plan = plan_run(
        splitter, learner, Path(run.output_dir), run.strategy, source, run.folds, run.train_fraction, run.seed
    )
    folder, extra_metrics = plan.folder, metrics.load_extra(run.metric)
    say("\n".join([*corpus.describe(), *splitter.describe(plan.splits), *(source.notes if source else [])]))

    trained_on = {row.source_index for split in plan.splits for row in split.train}
    if source and source.covered is not None and (lacking := trained_on - source.covered):
        say(f"{len(lacking):,} training rows have no copy in this older set. run_augment.py makes it anew.")

    if learner.models:
        tune_process()
    results = Runner(say).run(plan, run.save_model)
    if results and extra_metrics:
        with store.locked(folder):
            rows = store.read_table(folder).to_pydict()
            results |= metrics.extra_scores(extra_metrics, rows["label"], rows["prediction"])
            store.write_json(folder / RESULTS, results)

    for name, value in results.items():
        if name.startswith("test_") or name in ("train_rows", "epochs"):
            say(f"{name:>16} = {round(value, 4) if isinstance(value, float) else value}")
    if cut := results.get("rows_at_max_length"):
        say(f"Rows that go on past what the model reads, and whose end it has not seen: {cut:,}.")
    if leaking := results.get("copies_equal_to_held_out"):
        say(f"Augmented rows left out because they equal a held-out text: {leaking:,}.")
    for problem in results.get("flags", []):
        say(f"Warning: this run is flagged ({problem}). Try another --learning_rate, or more rows.")
    say(f"Saved in {folder}")


def row_source(run: RunArguments, data: DataArguments, corpus: Corpus) -> sources.RowSource | None:
    named = run.augmented_data or run.stage1_data
    if not named:
        return None
    if Path(named).is_file():
        named = FILE_PREFIX + named
    if Path(named).is_dir() or not named.lower().replace("-", "_").startswith((FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL)):
        return sources.from_set(Path(named), corpus)
    descriptions = read_descriptions(run.label_descriptions, corpus.target.names) if run.label_descriptions else {}
    return sources.made_per_run(registry.resolve([named])[0], corpus, data, run.unlabeled_file, descriptions)


if __name__ == "__main__":
    commands.run(main, RunArguments, DataArguments, Hyperparameters, description=__doc__, keep_rest=True)
