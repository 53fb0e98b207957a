import csv
import functools
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
ENV = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


def reviews(count, seed=0):
    """Distinct sentences whose label follows from one word."""
    rng = random.Random(seed)
    words = {"pos": ["great", "lovely", "superb", "fine"], "neg": ["awful", "dull", "poor", "bad"]}
    things, places = ["film", "soup", "room", "book", "song"], ["home", "school", "night", "work"]
    labels = [rng.choice(["pos", "neg"]) for _ in range(count)]
    return [
        (f"The {rng.choice(things)} was {rng.choice(words[label])}, said guest {i} at {rng.choice(places)}.", label)
        for i, label in enumerate(labels)
    ]


def write_csv(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return str(name)


def read_csv(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def runs(results="results"):
    """Each run's results by its folder's name."""
    files = sorted(Path(results).glob("runs/[!.]*/all_results.json"))
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def logits(results="results"):
    from datasets import load_from_disk

    return {name: list(load_from_disk(f"{results}/runs/{name}")["logits"]) for name in runs(results)}


def start(*command, **env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A shell makes its background jobs ignore Ctrl-C, and the command would inherit that.
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(list(map(str, command)), env=ENV | env, preexec_fn=hear_ctrl_c, **pipes)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=900)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def topics(count, seed=0, classes=("food", "sport", "travel"), vocabulary=150):
    """Texts of made-up words. Two of each text's words belong to its class, which has many, so more rows help."""
    rng = random.Random(seed)

    def word(*name):
        return "".join(random.Random(repr(name)).choices("abcdefghiklmnoprstuvw", k=6))

    rows = []
    for number in range(count):
        label = classes[number % len(classes)]
        words = [word(label, rng.randrange(vocabulary)) for _ in range(2)]
        words += [word(rng.randrange(400)) for _ in range(4)]
        rows.append((" ".join(rng.sample(words, len(words))), label))
    return rows


def with_random_labels(rows, seed=0):
    rng, classes = random.Random(seed), sorted({label for _, label in rows})
    return [(text, rng.choice(classes)) for text, _ in rows]


def labelled_file(name, rows):
    return write_csv(name, [("text", "label"), *rows])


def verdicts(folder="study"):
    """The rows of verdicts.csv by model, strategy and method."""
    return {(row["model"], row["strategy"], row["method"]): row for row in read_csv(f"{folder}/report/verdicts.csv")}


def answer(folder="study"):
    (entry,) = json.loads(Path(folder, "report/answer.json").read_text())
    return entry
