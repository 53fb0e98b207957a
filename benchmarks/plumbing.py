"""Our WordNet reader against NLTK's, and our decoding loop against `generate`, on equal work.

Times are processor seconds. Run it with OMP_NUM_THREADS=1.
"""

import time
import warnings
from functools import partial

import torch
import transformers

from augcheck.arms.methods import wordnet_files
from augcheck.data.tasks import load_task
from augcheck.io import resources
from augcheck.nn.batching import by_length
from augcheck.nn.decoding import decode

TRANSLATOR = "google/flan-t5-small"


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def compare_wordnet():
    from nltk import data
    from nltk.corpus.reader import WordNetCorpusReader

    root = resources.nltk_package(resources.WORDNET)
    data.path.append(str(root.parent.parent))
    lines = (root / "index.noun").read_text().splitlines()
    nouns = [line.split()[0] for line in lines if not line.startswith(" ")][::60]

    def ours():
        wordnet_files.load()
        return [
            wordnet_files.synset(offset, "NN") for noun in nouns for offset in wordnet_files.offsets(noun, "NN")[:3]
        ]

    def nltks():
        warnings.filterwarnings("ignore", "The multilingual")
        reader = WordNetCorpusReader(str(root), None)
        synsets = [synset for noun in nouns for synset in reader.synsets(noun, "n")[:3]]
        return [([lemma.count() for lemma in synset.lemmas()], synset.usage_domains()) for synset in synsets]

    print(f"WordNet, start and {len(nouns):,} nouns: NLTK {seconds(nltks):.2f} s, ours {seconds(ours):.2f} s")


def compare_decoding():
    """Both get the same batches, sorted by length, and the same precision, attention and limit."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TRANSLATOR)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(TRANSLATOR, attn_implementation="eager")
    texts = [f"translate English to German: {row.text}" for row in load_task("polarity", None).train[:64]]
    lengths = [len(ids) for ids in tokenizer(texts)["input_ids"]]
    ours = theirs = 0.0
    for batch in by_length(lengths, 3072, padded=True):
        inputs = tokenizer([texts[i] for i in batch], padding=True, return_tensors="pt")
        budgets = [2 * lengths[i] for i in batch]
        arguments = (
            inputs["input_ids"],
            inputs["attention_mask"],
            [None] * len(batch),
            budgets,
            {tokenizer.eos_token_id},
        )
        ours += seconds(partial(decode, model, *arguments))
        with torch.inference_mode():
            theirs += seconds(partial(model.generate, **inputs, max_new_tokens=max(budgets)))
    print(f"Translating {len(texts)} sentences with {TRANSLATOR}: generate {theirs:.1f} s, ours {ours:.1f} s")


compare_wordnet()
compare_decoding()
