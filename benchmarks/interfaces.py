"""What users call besides a study: `augcheck predict`, the API and `--output_file`, on few rows and on many.

Each time is that of a whole command, start-up included. The rival of `predict` is the few lines that a user would
write instead: sentence-transformers on the same saved model, or scikit-learn's TF-IDF over the same kinds of term.
"""

import argparse
import tempfile
from pathlib import Path

from timing import ROOT, header, ratio, row, sample, timed, write_examples

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.study.defaults import MINILM

API_PREDICT = """
import sys, pandas
from augcheck import api
api.predict(sys.argv[1], pandas.read_csv(sys.argv[2])).to_csv(sys.argv[3])
"""
API_AUGMENT = """
import sys, pandas
from augcheck import api
api.augment(pandas.read_csv(sys.argv[2]), sys.argv[1]).to_csv(sys.argv[3])
"""
ENCODER_RIVAL = """
import sys, pandas
from sentence_transformers import SentenceTransformer
rows = pandas.read_csv(sys.argv[2])
rows.assign(prediction=SentenceTransformer(sys.argv[1]).encode(list(rows["text"])).argmax(1)).to_csv(sys.argv[3])
"""
TFIDF_RIVAL = """
import sys, joblib, pandas
rows = pandas.read_csv(sys.argv[2])
rows.assign(prediction=joblib.load(sys.argv[1]).predict_proba(rows["text"]).argmax(1)).to_csv(sys.argv[3])
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--glue_file", required=True, help="GLUE's SST-2 train.tsv.")
examples = load_corpus(DataArguments(train_file=parser.parse_args().glue_file)).train


def save_ours(model, train_file, folder):
    flags = "--model", model, "--stopping", "steps", "--max_steps", 1, "--save_model", "--output_dir", folder
    timed(ROOT / "run_finetune.py", "--train_file", train_file, *flags)
    return next(folder.glob("runs/*/model"))


def save_scikit_learns(train, file):
    import joblib
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    terms = make_union(TfidfVectorizer(ngram_range=(1, 2)), TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)))
    pipeline = make_pipeline(terms, LogisticRegression()).fit([e.text for e in train], [e.label for e in train])
    joblib.dump(pipeline, file)
    return file


def time_prediction(folder):
    train = sample(examples, 500)
    train_file, output = write_examples(folder / "train.csv", train), folder / "labelled.csv"
    tfidf, encoder = save_ours("tfidf", train_file, folder / "tfidf"), save_ours(MINILM, train_file, folder / "encoder")
    header("model", "rows", "predict, s", "peak MB", "API, s", "rival, s", "ratio")
    for name, model, rival, rivals_model, sizes in [
        ("TF-IDF", tfidf, TFIDF_RIVAL, save_scikit_learns(train, folder / "pipeline"), (100, len(examples))),
        ("MiniLM", encoder, ENCODER_RIVAL, encoder, (100, 5_000)),
    ]:
        for size in sizes:
            file = write_examples(folder / "new.csv", sample(examples, size))
            command = timed(
                "-m", "augcheck", "predict", "--model", model, "--input_file", file, "--output_file", output
            )
            api, theirs = timed("-c", API_PREDICT, model, file, output), timed("-c", rival, rivals_model, file, output)
            times = command.seconds, round(command.megabytes), api.seconds, theirs.seconds
            row(name, size, *times, ratio(theirs.seconds / command.seconds))


def time_augmentation(folder):
    header("method", "rows", "--output_file, s", "peak MB", "API, s")
    for method in "word_deletion", "eda":
        for size in 100, len(examples):
            file, output = write_examples(folder / "rows.csv", sample(examples, size)), folder / "augmented.csv"
            flags = "--method", method, "--output_dir", folder / f"aug{size}", "--output_file", output
            command = timed(ROOT / "run_augment.py", "--train_file", file, *flags)
            api = timed("-c", API_AUGMENT, method, file, output)
            row(method, size, command.seconds, round(command.megabytes), api.seconds)


with tempfile.TemporaryDirectory() as scratch:
    time_prediction(Path(scratch))
    time_augmentation(Path(scratch))
