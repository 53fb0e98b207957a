"""Augment a task's training rows, and save one dataset per method.

python run_augment.py --task mrpc --method eda back_translation --output_dir aug
python run_augment.py --train_file reviews.csv --method all --preview 5
"""

from augcheck import cli
from augcheck.augment import hub, registry, run
from augcheck.augment.arguments import AugmentArguments, MethodOptions
from augcheck.augment.engine import Augmenter
from augcheck.augment.preview import preview
from augcheck.console import say
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.errors import require


def main(args: AugmentArguments, data: DataArguments, options: MethodOptions) -> None:
    if args.list_methods:
        say(registry.listing())
        return
    require(args.preview >= 0, "--preview needs a number of rows.")
    hub.check_flags(args.hub_dataset_id, args.push_to_hub, args.public)
    methods = registry.resolve(args.method)
    corpus = load_corpus(data)
    for method in methods:  # refuse now, not after an hour of other methods
        settings = run.settings_for(corpus, Augmenter(method, options, args.seed))
        folder = run.folder_for(args.output_dir, method.name)
        if args.preview or not run.reusable(folder, settings, args.overwrite) or args.overwrite:
            registry.precheck(method, options)
    say("\n".join(corpus.describe()))

    sets = []
    for method in methods:
        augmenter = Augmenter(method, options, args.seed)
        if args.preview:
            preview(corpus, augmenter, args.preview)
        else:
            sets.append(run.make_set(corpus, augmenter, args.output_dir, remake=args.overwrite))
            say(run.summary(sets[-1]))

    if args.hub_dataset_id and sets:
        configs = hub.push(sets, corpus, args.hub_dataset_id, args.public)
        say(f"Pushed {', '.join(configs)} to {args.hub_dataset_id} ({'public' if args.public else 'private'})")


if __name__ == "__main__":
    cli.run(main, AugmentArguments, DataArguments, MethodOptions, description=__doc__)
