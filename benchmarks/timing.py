"""What the benchmarks share. Each runs rival and product one after the other, with the same threads."""

import atexit
import csv
import gc
import io
import multiprocessing
import os
import random
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from augcheck.data.corpus import Example

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    output: str


def timed(*command: object, python: str = sys.executable) -> Timing:
    """A whole Python command, start-up included."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen([python, *map(str, command)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status:
        sys.exit(f"{command} failed:\n{output[-3000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, output)


class WarmProcess(ProcessPoolExecutor):
    """Times scripts in one lasting process, so that only the first pays for imports and for starting a GPU."""

    def __init__(self) -> None:
        # Triton would report the frozen objects as leaked.
        super().__init__(1, multiprocessing.get_context("spawn"), atexit.register, (gc.unfreeze,))

    def __call__(self, *command: object) -> float:
        return self.submit(run_script, list(map(str, command))).result()


def run_script(argv: list[str]) -> float:
    sys.argv, output, status = argv, io.StringIO(), None
    started = time.perf_counter()
    with redirect_stdout(output), redirect_stderr(output):
        try:
            runpy.run_path(argv[0], run_name="__main__")
        except SystemExit as stop:
            status = stop.code
    seconds = time.perf_counter() - started
    if status:
        raise RuntimeError(f"{argv} failed:\n{output.getvalue()[-3000:]}")
    # The script's model must go, and later collections must not spend either side's time on the libraries.
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return seconds


def sample(examples: Sequence[Example], size: int) -> list[Example]:
    return sorted(random.Random(0).sample(examples, min(size, len(examples))))


def write_examples(path: Path, examples: Sequence[Example]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer, paired = csv.writer(file), examples[0].first is not None
        writer.writerow(["text", "text_pair", "label"] if paired else ["text", "label"])
        writer.writerows([e.first, e.text, e.label] if paired else [e.text, e.label] for e in examples)
    return path


def write_splits(folder: Path, parts: Iterable[Sequence[Example]]) -> list[object]:
    """The data flags for these train, validation and test rows, which rival and product both take."""
    named = zip(("train", "validation", "test"), parts, strict=True)
    return [flag for name, rows in named for flag in (f"--{name}_file", write_examples(folder / f"{name}.csv", rows))]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def ratio(value: float) -> str:
    return f"{value:.2f}x"
