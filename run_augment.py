"""Augment the rows of a file or task, and save one dataset per method.

python run_augment.py --task mrpc --method eda back_translation --output_dir aug
python run_augment.py --train_file reviews.csv --method all --preview 5
python run_augment.py --train_file reviews.csv --method 'eda(rate=0.05,num_copies=4)' --output_file rows.csv
"""

__lazy_modules__ = ["augcheck.runs.selection"]

from pathlib import Path

from augcheck.arms import export, hub, registry, run
from augcheck.arms.arguments import AugmentArguments, MethodOptions
from augcheck.arms.engine import Augmenter
from augcheck.arms.llm.cost import llm_cost
from augcheck.arms.preview import preview
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Corpus, Example
from augcheck.data.load import load_corpus
from augcheck.errors import require
from augcheck.io import store
from augcheck.io.hub import check_hub_flags
from augcheck.io.writing import check_writable, write_table
from augcheck.nn.hardware import cpu_only, tune_process
from augcheck.runs.selection import for_export
from augcheck.terminal import commands
from augcheck.terminal.console import say


def main(args: AugmentArguments, data: DataArguments, options: MethodOptions) -> None:
    if args.list_methods:
        say(registry.overview())
        return
    check_flags(args, data, options)
    methods = registry.resolve_writers(args.method)
    corpus = load_corpus(data)
    todo = {method: rows_to_do(corpus, Augmenter(method, options, args.seed), args) for method in methods}
    for method in methods:  # refuse now, not after an hour of other methods
        if todo[method]:
            registry.precheck(method, options, corpus)
    say("\n".join(corpus.describe()))
    for phrase in run.unmatched_phrases(corpus, options):
        say(f"--protect {phrase!r} matches no row.")

    if not args.dry_run and any(todo[method] and method.models(options) for method in methods):
        tune_process()

    sets = []
    for method in methods:
        augmenter = Augmenter(method, options, args.seed)  # one at a time, so that each model is freed
        if (method.balance or method.filter) and not args.output_file:
            say(f"{method.name}: the set keeps all copies. Each run, and --output_file, balances and filters them.")
        if args.dry_run:
            say(f"{method.name}: {len(todo[method]):,} source rows to augment.")
            if cost := llm_cost(corpus, augmenter, todo[method]):
                say(cost)
        elif args.preview:
            with cpu_only(args.use_cpu):
                preview(corpus, augmenter, args.preview)
        else:
            with cpu_only(args.use_cpu):
                sets.append(run.make_set(corpus, augmenter, args.output_dir, remake=args.overwrite))
            say(run.summary(sets[-1]))

    if args.output_file and sets:
        copies = {
            method.name: for_export(made.copies_of(corpus.train, corpus), corpus, method.balance, method.filter)
            for method, made in zip(methods, sets, strict=True)
        }
        write_table(export.rows_with_copies(corpus, copies), Path(args.output_file))
        say(f"Wrote the source rows and {sum(map(len, copies.values())):,} copies to {args.output_file}")
    if args.hub_dataset_id and sets:
        configs = hub.push(sets, corpus, args.hub_dataset_id, args.public)
        say(f"Pushed {', '.join(configs)} to {args.hub_dataset_id} ({'public' if args.public else 'private'})")


def check_flags(args: AugmentArguments, data: DataArguments, options: MethodOptions) -> None:
    require(args.preview >= 0, "--preview needs a number of rows.")
    check_hub_flags("dataset", args.hub_dataset_id, args.push_to_hub, args.public)
    store.require_output_folder(args.output_dir)
    if args.output_file:
        require(not args.preview, "--preview writes nothing. Leave it out, or leave out --output_file.")
        output = Path(args.output_file)
        check_writable(output)
        inputs = [data.train_file, data.validation_file, data.test_file, options.label_descriptions]
        is_input = output.exists() and any(file and Path(file).exists() and output.samefile(file) for file in inputs)
        require(not is_input, f"{output} is an input of this command. Choose another --output_file.")


def rows_to_do(corpus: Corpus, augmenter: Augmenter, args: AugmentArguments) -> list[Example]:
    """The source rows that the method's set does not cover yet."""
    if args.preview:
        return corpus.train
    folder = run.folder_for(args.output_dir, augmenter.method.name)
    existing = run.reusable(folder, run.settings_for(corpus, augmenter), args.overwrite)
    if existing is None or args.overwrite:
        return corpus.train
    done = existing.covered - run.skipped_rows(existing)
    return [row for row in corpus.train if row.source_index not in done]


if __name__ == "__main__":
    commands.run(main, AugmentArguments, DataArguments, MethodOptions, description=__doc__)
