"""Shortcuts for the tests of methods."""

from augcheck.arms import registry
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.engine import Augmenter
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.target import Target


def augmenter_for(spec, seed=0, **options):
    return Augmenter(registry.resolve([spec])[0], MethodOptions(**options), seed)


def corpus_of(rows):
    """A corpus of (text, label) pairs."""
    labels = sorted({label for _, label in rows})
    examples = [Example(index, text, labels.index(label)) for index, (text, label) in enumerate(rows)]
    return Corpus("rows", Columns("text", "label"), Target(labels), examples, [], [])


def texts_from(augmenter, texts):
    corpus = corpus_of([(text, "a") for text in texts])
    return [copy.text for copy in augmenter(corpus.train, corpus)]
