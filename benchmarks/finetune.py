"""run_finetune.py against stock Trainer at its fastest (plain_trainer.py), on a CPU or a GPU.

Both scripts get the same rows, batch size, epochs and precision. A time covers reading the files, loading the model,
training, validation and the test. It leaves out Python's start and the imports, unless --with_startup is given.
"""

import argparse
import random
import statistics
import string
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

from timing import HERE, ROOT, WarmProcess, header, ratio, row, run_script, sample, timed, write_splits

from augcheck.data.corpus import Example
from augcheck.data.tasks import load_task
from augcheck.terminal import commands

MODEL_NAMES = ["minilm", "distilbert", "mpnet", "roberta", "deberta", "modernbert", "gpt2"]


class Size(NamedTuple):
    batch: int
    steps: int


# A CPU trains a base model on a few hundred tokens a second, so it gets few steps, and small batches of long texts.
SIZES = {
    "cpu": {"short": Size(32, 4), "pairs": Size(32, 4), "long": Size(4, 4)},
    "gpu": {"short": Size(32, 24), "pairs": Size(32, 24), "long": Size(32, 8)},
}


def parse(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODEL_NAMES, default=MODEL_NAMES)
    parser.add_argument("--inputs", nargs="+", choices=list(SIZES["cpu"]), default=list(SIZES["cpu"]))
    parser.add_argument("--precision", nargs="+", choices=["auto", "fp32", "fp16", "bf16"], default=["auto"])
    parser.add_argument("--random_weights", action="store_true", help="Build the models here. Nothing is downloaded.")
    parser.add_argument(
        "--data_dir", help="SST-2 and SICK. Without it, the Hub, or with --random_weights made-up texts."
    )
    parser.add_argument("--scale", type=int, default=1, help="Multiplies the number of rows.")
    parser.add_argument("--with_startup", action="store_true", help="Time each command in a new process.")
    parser.add_argument("--profile", action="store_true", help="Only say how much of our time is matrix products.")
    return parser.parse_args(argv)


def made_up_sentences(count, mean, spread):
    """Return sentences of made-up words, whose number has this mean and standard deviation."""
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 6))) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lengths = [max(2, round(rng.gammavariate((mean / spread) ** 2, spread**2 / mean))) for _ in range(count)]
    return [" ".join(rng.choices(words, weights, k=length)) for length in lengths]


def load_inputs(args):
    """Return the examples of each kind of input. A long text is 4 to 16 short ones."""
    if args.random_weights and not args.data_dir:
        short = [Example(i, text, i % 2) for i, text in enumerate(made_up_sentences(7000, 20, 9))]  # as in SST-2
        halves = made_up_sentences(9000, 10, 3.5)  # as in SICK, where the two of a pair have similar lengths
        pairs = [Example(i, " ".join(reversed(text.split())), i % 2, text) for i, text in enumerate(halves)]
    else:
        short, pairs = (load_task(task, args.data_dir).train for task in ("sst2", "sick"))
    rng = random.Random(0)
    long = [e._replace(text=" ".join(other.text for other in rng.sample(short, rng.randint(4, 16)))) for e in short]
    return {"short": short, "pairs": pairs, "long": long}


def splits(examples, train_rows):
    """Return training rows, and a quarter as many each for validation and the test, with the classes in turn."""
    held_out = train_rows // 4
    by_class = [sample([e for e in examples if e.label == label], train_rows) for label in (0, 1)]
    for rows in by_class:
        random.Random(0).shuffle(rows)
    rows = [example for both in zip(*by_class, strict=False) for example in both]
    return rows[2 * held_out :][:train_rows], rows[:held_out], rows[held_out : 2 * held_out]


def find_models(args, inputs, folder):
    from random_models import MODELS, build

    if not args.random_weights:
        return {name: MODELS[name][0] for name in args.models}
    texts = [text for e in inputs["short"] + inputs["pairs"] for text in (e.first, e.text) if text]
    return {name: build(name, texts, folder) for name in args.models}


@contextmanager
def both_commands(model, parts, batch, precision):
    """Provide our command and the rival's."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [*write_splits(Path(folder), parts), "--model", model, "--precision", precision]
        flags += "--num_train_epochs", 1, "--learning_rate", 2e-5, "--per_device_train_batch_size", batch
        yield [ROOT / "run_finetune.py", *flags, "--output_dir", folder], [HERE / "plain_trainer.py", *flags]


def compare(runners, *setting):
    """Return our seconds and the rival's."""
    with both_commands(*setting) as both:
        return [run(*command) for run, command in zip(runners, both, strict=True)]


def share_of_products(*setting):
    """Return the share of our time on a CPU that goes to the linear layers' matrix products."""
    from torch.profiler import ProfilerActivity, profile

    with both_commands(*setting) as (ours, _), profile(activities=[ProfilerActivity.CPU]) as profiler:
        seconds = run_script(list(map(str, ours)))
    products = [event for event in profiler.key_averages() if event.key in ("aten::mm", "aten::addmm")]
    return sum(event.self_cpu_time_total for event in products) / 1e6 / seconds


def print_profile(args, inputs, models):
    precision = args.precision[0]
    share_of_products(next(iter(models.values())), splits(inputs["short"], 8), 4, precision)  # pays for the imports
    header("model", "input", "in matrix products")
    for (name, model), kind in product(models.items(), args.inputs):
        batch, steps = SIZES["cpu"][kind]
        share = share_of_products(model, splits(inputs[kind], batch * steps * args.scale), batch, precision)
        row(name, kind, f"{share:.0%}")


def print_tables(args, inputs, models):
    from augcheck.nn.hardware import detect

    with ExitStack() as stack:
        if args.with_startup:
            runners = [lambda *command: timed(*command).seconds] * 2
        else:
            runners = [stack.enter_context(WarmProcess()) for _ in range(2)]
        for hardware in map(detect, args.precision):
            sizes = SIZES["cpu" if hardware.device == "cpu" else "gpu"]
            print(f"\n{hardware}")
            header("model", "input", "rows", "batch", "augcheck, s", "Trainer, s", "ratio")
            # A first small run pays for the imports and for starting the device.
            compare(runners, next(iter(models.values())), splits(inputs["short"], 8), 4, hardware.precision)
            ratios = []
            for name, model in models.items():
                for kind in args.inputs:
                    batch, steps = sizes[kind]
                    parts = splits(inputs[kind], batch * steps * args.scale)
                    ours, rival = compare(runners, model, parts, batch, hardware.precision)
                    ratios.append(rival / ours)
                    row(name, kind, len(parts[0]), batch, f"{ours:.2f}", f"{rival:.2f}", ratio(ratios[-1]))
            row("geometric mean", *[""] * 5, ratio(statistics.geometric_mean(ratios)))
            row("lowest", *[""] * 5, ratio(min(ratios)))


def main():
    args = parse()
    commands.quieten_libraries()
    inputs = load_inputs(args)
    with tempfile.TemporaryDirectory() as folder:
        show = print_profile if args.profile else print_tables
        show(args, inputs, find_models(args, inputs, Path(folder)))


if __name__ == "__main__":
    main()
