"""Score how close augmented texts are to their originals. A lower score means a stronger augmentation.

python run_strength.py --augmented_data aug/* --output_dir results
python run_strength.py --pairs_file pairs.csv --metrics bleu bertscore
"""

from pathlib import Path

from augcheck.errors import require
from augcheck.io import store
from augcheck.nn.hardware import cpu_only, tune_process
from augcheck.strength import run
from augcheck.strength.arguments import StrengthArguments, StrengthOptions
from augcheck.terminal import commands
from augcheck.terminal.console import say


def main(args: StrengthArguments, options: StrengthOptions) -> None:
    require(bool(args.augmented_data) != bool(args.pairs_file), "Give either --augmented_data or --pairs_file.")
    if args.pairs_file:
        sources = [run.from_file(args.pairs_file, args.encoding)]
    else:
        sources = [run.from_set(Path(folder)) for folder in args.augmented_data]

    if set(options.metrics) != {"bleu"}:  # BLEU alone needs no torch
        tune_process()
    with cpu_only(args.use_cpu):
        folders = run.score_sources(sources, options, args.precision, args.output_dir)
    signatures: dict[str, None] = {}
    for folder in folders:
        info = store.read(folder, run.KIND).info
        means = "  ".join(f"{name} {value:.{2 if name == 'bleu' else 4}f}" for name, value in info["means"].items())
        say(f"{means}  {info['rows']:,} rows in {folder}")
        diagnosis = info.get("diagnosis", {})
        if diagnosis.get("label_changes") is not None:
            changed, new = diagnosis["label_changes"], diagnosis["new_words"]
            say(f"  {changed:.1%} of copies seem to change the label, and {new:.1%} of words are new to their class")
            for original, copy in diagnosis["worst"]:
                say(f"  - {original[:200]}\n  + {copy[:200]}")
        signatures |= dict.fromkeys(info["signatures"].values())
    say("\n".join(signatures))


if __name__ == "__main__":
    commands.run(main, StrengthArguments, StrengthOptions, description=__doc__)
