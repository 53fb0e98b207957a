"""The rival's side of augment.py. It runs in an environment of its own, where nlpaug still works."""

import json
import sys
import time
from pathlib import Path

import nlpaug.augmenter.char as characters
import nlpaug.augmenter.word as words

method, rate, vectors, file = sys.argv[1], float(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
texts, limits = json.loads(file.read_text()), {"aug_p": rate, "aug_max": None}
augmenter = {
    "bert_substitution": lambda: words.ContextualWordEmbsAug("bert-base-cased", **limits),
    "w2v_substitution": lambda: words.WordEmbsAug("fasttext", vectors, **limits),  # its name for the text format
    "synonym_substitution": lambda: words.SynonymAug(**limits),
    "word_deletion": lambda: words.RandomWordAug("delete", **limits),
    "char_substitution": lambda: characters.RandomCharAug(aug_word_p=rate, aug_word_max=None, min_char=1),
}[method]()
augmenter.augment("A first text loads what is loaded late.")
started = time.perf_counter()
batched = method == "bert_substitution"
results = augmenter.augment(texts) if batched else [augmenter.augment(text)[0] for text in texts]
file.write_text(json.dumps([time.perf_counter() - started, results]))
