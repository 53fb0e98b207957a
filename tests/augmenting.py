"""Shortcuts for the tests of methods."""

from augcheck.augment import registry
from augcheck.augment.arguments import MethodOptions
from augcheck.augment.engine import Augmenter
from augcheck.data.corpus import Columns, Corpus, Example


def augmenter_for(spec, seed=0, **options):
    return Augmenter(registry.resolve([spec])[0], MethodOptions(**options), seed)


def corpus_of(rows):
    """A corpus of (text, label) pairs."""
    labels = sorted({label for _, label in rows})
    examples = [Example(index, text, labels.index(label)) for index, (text, label) in enumerate(rows)]
    return Corpus("rows", Columns("text", "label"), labels, examples, [], [], label_type="string")


def texts_from(augmenter, texts):
    corpus = corpus_of([(text, "a") for text in texts])
    return [copy.text for copy in augmenter(corpus.train, corpus)]
