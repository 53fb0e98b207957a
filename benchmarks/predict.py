"""`augcheck predict` and an export, against the few lines that a user would write instead.

The rival of a classifier with encoders is sentence-transformers on the same encoders, without the heads. That of
TF-IDF is a pipeline of scikit-learn over the same kinds of term. Every time includes Python's start.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from timing import header, ratio, read_rows, row, sample, timed, write_examples

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus

FIT_PIPELINE = """
import sys, joblib, pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
rows = pandas.read_csv(sys.argv[1])
terms = make_union(TfidfVectorizer(ngram_range=(1, 2)), TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)))
joblib.dump(make_pipeline(terms, LogisticRegression()).fit(rows["text"], rows["label"]), sys.argv[2])
"""
TFIDF_RIVAL = """
import sys, joblib, pandas
rows = pandas.read_csv(sys.argv[1])
rows.assign(prediction=joblib.load(sys.argv[3]).predict(rows["text"])).to_csv(sys.argv[2])
"""
ENCODER_RIVAL = """
import sys, pandas
from sentence_transformers import SentenceTransformer
rows = pandas.read_csv(sys.argv[1])
vectors = [SentenceTransformer(folder).encode(list(rows["text"])) for folder in sys.argv[3:]]
rows.assign(prediction=vectors[0].argmax(1)).to_csv(sys.argv[2])
"""
# Each of these defines `predict`, and SERVE then gives it one text at a time.
LOAD_EXPORT = "import sys; sys.path.insert(0, sys.argv[2]); from predict import predict"
LOAD_API = "import sys; from augcheck import api; predict = api.load(sys.argv[2]).predict"
LOAD_RIVAL = """
import sys
from sentence_transformers import SentenceTransformer
encoders = [SentenceTransformer(folder) for folder in sys.argv[2:]]
predict = lambda texts: [encoder.encode(texts) for encoder in encoders]
"""
SERVE = """
import json, statistics, time
predict(["a first text"])
ready, times = time.time(), []
for text in json.loads(sys.argv[1]):
    started = time.perf_counter()
    predict([text])
    times.append(time.perf_counter() - started)
print(json.dumps([ready, 1000 * statistics.median(times)]))
"""
FEW_ROWS = 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="+", type=Path, help="Finished studies of files with the columns text and label.")
parser.add_argument("--texts_file", required=True, help="A labelled file with enough rows.")
parser.add_argument("--rows", nargs="*", type=int, default=[FEW_ROWS, 50_000])
parser.add_argument("--export_python", help="A Python with an export's requirements, to time exports too.")
args = parser.parse_args()
examples = load_corpus(DataArguments(train_file=args.texts_file)).train


def encoders_of(study):
    return sorted(file.parent for file in (study / "best/model").rglob("modules.json"))


def predict_command(study, file, output):
    return "-m", "augcheck", "predict", "--model", study / "best/model", "--input_file", file, "--output_file", output


def time_command(study, size, folder):
    file, output = write_examples(folder / "new.csv", sample(examples, size)), folder / "labelled.csv"
    rival = "-c", ENCODER_RIVAL, file, output, *encoders_of(study)
    if not encoders_of(study):
        timed("-c", FIT_PIPELINE, study / "best/train.csv", folder / "pipeline")
        rival = "-c", TFIDF_RIVAL, file, output, folder / "pipeline"
    repeats = 3 if size <= FEW_ROWS else 1
    pairs = [(timed(*rival), timed(*predict_command(study, file, output))) for _ in range(repeats)]
    theirs, ours = (sorted(timings)[repeats // 2] for timings in zip(*pairs, strict=True))
    assert len(read_rows(output)) == size
    seconds = f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", ratio(theirs.seconds / ours.seconds)
    row(study.name, size, *seconds, round(ours.megabytes), round(theirs.megabytes))


def time_service(study):
    for name, flags in ("exported", []), ("exported_int8", ["--int8"]):
        if not (study / name).exists():
            timed("-m", "augcheck", "export", "--model", study / "best/model", "--output_dir", study / name, *flags)
    texts = json.dumps([example.text for example in sample(examples, 100)])
    for name, python, load, models in [
        ("sentence-transformers", sys.executable, LOAD_RIVAL, encoders_of(study)),
        ("api.load", sys.executable, LOAD_API, [study / "best/model"]),
        ("the export", args.export_python, LOAD_EXPORT, [study / "exported"]),
        ("the export, int8", args.export_python, LOAD_EXPORT, [study / "exported_int8"]),
    ]:
        started = time.time()
        timing = timed("-c", load + SERVE, texts, *models, python=python)
        ready, milliseconds = json.loads(timing.output.splitlines()[-1])
        row(study.name, name, f"{ready - started:.2f}", milliseconds, round(timing.megabytes))


with tempfile.TemporaryDirectory() as scratch:
    header("study", "rows", "predict, s", "rival, s", "ratio", "peak MB", "rival's MB")
    for study in args.studies:
        for size in args.rows:
            time_command(study, size, Path(scratch))
    if args.export_python:
        header("study", "served by", "first answer, s", "a text, ms", "peak MB")
        for study in filter(encoders_of, args.studies):
            time_service(study)
