"""run_finetune.py against a plain Trainer script: whole commands, equal epochs, with evaluation. CPU or GPU.

On a GPU, raise --scale until start-up is a small part of each time.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from timing import BERT_TINY, HERE, ROOT, header, ratio, row, sample, timed, write_splits

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.data.tasks import load_task
from augcheck.nn.hardware import detect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data_dir", help="As for the scripts. Without it, the Hub.")
parser.add_argument("--glue_file", help="GLUE's SST-2 train.tsv. Without it, the Hub.")
parser.add_argument("--models", nargs="+", default=["bert-base-cased", "distilgpt2"])
parser.add_argument("--tasks", nargs="+", default=["mrpc", "sick", "sst2"])
parser.add_argument("--parts", nargs="+", default=["tuned", "run_glue", "tiny", "long"])
parser.add_argument("--scale", type=int, default=1)
args = parser.parse_args()
hardware = detect()
corpora = {task: load_task(task, args.data_dir) for task in {*args.tasks, "sst2"}}
print(hardware)


def compare(model, parts, epochs, rivals):
    """Our timing, then each rival's. `plain` is our own script with --plain."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [*write_splits(Path(folder), parts), "--model", model, "--num_train_epochs", epochs]
        flags += "--learning_rate", 2e-5, "--precision", hardware.precision
        ours = [ROOT / "run_finetune.py", *flags, "--output_dir", folder]
        others = (
            [*ours, "--plain"] if r == "plain" else [HERE / "plain_trainer.py", *flags, "--variant", r] for r in rivals
        )
        return [timed(*command) for command in (ours, *others)]


def sampled(corpus, sizes):
    return [
        sample(rows, size * args.scale)
        for rows, size in zip((corpus.train, corpus.validation, corpus.test), sizes, strict=True)
    ]


def over_tasks(sizes, epochs, rivals):
    print(f"\n{[size * args.scale for size in sizes]} train, validation and test rows; epochs: {epochs}")
    header("model", "task", "augcheck, s", *(f"{rival}, s" for rival in rivals), f"peak MB, augcheck / {rivals[0]}")
    speed_ups = []
    for model in args.models:
        for task in args.tasks:
            ours, *others = compare(model, sampled(corpora[task], sizes), epochs, rivals)
            speed_ups.append([other.seconds / ours.seconds for other in others])
            row(
                model,
                task,
                ours.seconds,
                *(other.seconds for other in others),
                f"{ours.megabytes:,.0f} / {others[0].megabytes:,.0f}",
            )
    row(
        "geometric mean",
        "",
        "",
        *(ratio(statistics.geometric_mean(column)) for column in zip(*speed_ups, strict=True)),
        "",
    )


def cases():
    sst2 = corpora["sst2"]
    source = (
        {"train_file": args.glue_file}
        if args.glue_file
        else {"dataset_name": "nyu-mll/glue", "dataset_config_name": "sst2"}
    )
    glue = load_corpus(DataArguments(**source))
    texts = [example.text for example in sst2.train]
    long = [e._replace(text=" ".join(texts[12 * i : 12 * i + 12])) for i, e in enumerate(sst2.train[:128])]
    header("case", "augcheck, s", "--plain, s", "grouped, s", "peak MB, in that order")
    for name, model, parts, epochs in [
        ("BERT-tiny, 692 rows, 3 epochs", BERT_TINY, [sample(sst2.train, 692), sst2.validation, sst2.test], 3),
        (
            "BERT-tiny, GLUE's 67,349 rows",
            BERT_TINY,
            [glue.train + glue.validation + glue.test, sst2.validation, sst2.test],
            1,
        ),
        ("bert-base-cased, 64 texts of 300 tokens", "bert-base-cased", [long[:64], long[64:80], long[80:96]], 1),
    ]:
        if ("tiny" if model == BERT_TINY else "long") not in args.parts:
            continue
        timings = compare(model, parts, epochs, ["plain", "grouped"])
        row(name, *(timing.seconds for timing in timings), " / ".join(f"{timing.megabytes:,.0f}" for timing in timings))


if "tuned" in args.parts:
    over_tasks([320, 128, 256], 2, ["dynamic", "grouped"])
if "run_glue" in args.parts:
    over_tasks([192, 64, 128], 1, ["run_glue"])
if {"tiny", "long"} & set(args.parts):
    cases()
