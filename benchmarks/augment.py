"""The methods against nlpaug 1.1.11 on MRPC's second sentences, without loading time.

nlpaug counts punctuation as words and rounds up, so its rate is set until both change as many words. It needs an
environment of its own, with NLTK's averaged_perceptron_tagger and wordnet:

  python -m venv .venv-nlpaug
  .venv-nlpaug/bin/pip install -c constraints.txt torch transformers==4.46.3 nlpaug==1.1.11 nltk==3.8.1 gensim
"""

import argparse
import gc
import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from timing import HERE, ROOT, header, ratio, row, sample, timed

from augcheck.arms import registry
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.engine import Augmenter
from augcheck.data.tasks import load_task
from augcheck.io import resources
from augcheck.terminal import commands

commands.quieten_libraries()
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--data_dir")
parser.add_argument("--rival_python", default=".venv-nlpaug/bin/python")
parser.add_argument("--translator", default="google/flan-t5-small", help="A prompted model.")
parser.add_argument("--only", default="", help="Run the methods whose name matches this pattern.")
args = parser.parse_args()
corpus = load_task("mrpc", args.data_dir)
train = corpus.train
vectors = resources.nltk_package(resources.WORD2VEC) / "pruned.word2vec.txt"


def words_changed(examples, texts):
    def words(text):
        return Counter(re.findall(r"\w+", text.lower()))

    return sum((words(e.text) - words(text)).total() for e, text in zip(examples, texts, strict=True)) / len(texts)


def ours(method, examples, **options):
    augmenter = Augmenter(registry.resolve([method])[0], MethodOptions(**options), 0)
    augmenter.load()
    gc.collect()
    gc.freeze()  # or a collection over earlier methods' models could land in this one's time
    started = time.perf_counter()
    texts = [copy.text for chunk in augmenter.chunks(examples) for copy in augmenter(chunk, corpus)]
    return len(texts) / (time.perf_counter() - started), words_changed(examples, texts)


def nlpaug(method, examples, rate):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "texts.json")
        file.write_text(json.dumps([example.text for example in examples]))
        timed(HERE / "nlpaug_rival.py", method, rate, vectors, file, python=args.rival_python)
        seconds, texts = json.loads(file.read_text())
    return len(texts) / seconds, words_changed(examples, texts)


def plain_generate(examples):
    """As nlpaug's BackTranslationAug does it: float32, batches of 32 in input order."""
    import transformers as tf

    tokenizer, model = (
        tf.AutoTokenizer.from_pretrained(args.translator),
        tf.AutoModelForSeq2SeqLM.from_pretrained(args.translator),
    )
    started = time.perf_counter()
    for start in range(0, len(examples), 32):
        texts = [example.text for example in examples[start : start + 32]]
        for prompt in "translate English to German: ", "translate German to English: ":
            inputs = tokenizer([prompt + text for text in texts], padding=True, return_tensors="pt")
            outputs = model.generate(**inputs, max_new_tokens=2 * inputs["input_ids"].shape[1])
            texts = tokenizer.batch_decode(outputs, skip_special_tokens=True)
    return len(examples) / (time.perf_counter() - started)


header("method", "rows", "rival, rows/s", "augcheck, rows/s", "ratio", "words changed a row, rival / augcheck")
for method, size, rival_rate, variants in [
    ("bert_substitution", 96, 0.22, {"": {}, ", float32": {"augment_precision": "fp32"}}),
    ("w2v_substitution", len(train), 0.205, {"": {}}),
    ("synonym_substitution", len(train), 0.18, {"": {}}),
    ("word_deletion", len(train), 0.2, {"": {}}),
    ("char_substitution", len(train), 0.27, {"": {}}),
]:
    if not re.search(args.only, method):
        continue
    examples = sample(train, size)
    their_speed, their_edits = nlpaug(method, examples, rival_rate)
    for name, options in variants.items():
        speed, edits = ours(method, examples, **options)
        row(method + name, size, their_speed, speed, ratio(speed / their_speed), f"{their_edits:.1f} / {edits:.1f}")
    if method == "synonym_substitution":  # nlpaug has no EDA
        speed, edits = ours("eda", examples)
        row("eda, against nlpaug's synonyms", size, their_speed, speed, ratio(speed / their_speed), "not equal work")

if re.search(args.only, "back_translation"):
    examples = sample(train, 128)
    their_speed = plain_generate(examples)
    for name, precision in ("", "auto"), (", float32", "fp32"):
        speed, _ = ours("back_translation", examples, forward_model=args.translator, augment_precision=precision)
        row("back_translation" + name, len(examples), their_speed, speed, ratio(speed / their_speed), "")

with tempfile.TemporaryDirectory() as folder:
    flags = ["--task", "mrpc", "--output_dir", folder, *(["--data_dir", args.data_dir] if args.data_dir else [])]
    whole = timed(
        ROOT / "run_augment.py", *flags, "--method", "char_substitution", "word_deletion", "stammering_insertion"
    )
print(f"\nThe whole command, three rule-based methods on all {len(train):,} rows: {whole.seconds:.1f} s")
