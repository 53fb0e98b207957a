"""The quick ways to read WordNet and to run spaCy give what the libraries' usual ways give."""

import random

import nltk
import pytest
import spacy
from nltk.corpus.reader import WordNetCorpusReader

from augcheck.arms.methods import english, wordnet_files
from augcheck.arms.spans import Row
from augcheck.data.tasks import load_task
from augcheck.io import resources


@pytest.mark.filterwarnings("ignore:The multilingual")
def test_wordnets_files_read_as_nltk_reads_them(monkeypatch):
    root = resources.nltk_package(resources.WORDNET)
    monkeypatch.setattr(nltk.data, "path", [str(root.parent.parent)])
    reader = WordNetCorpusReader(str(root), None)
    special = {"NN": ["bastard", "earth", "film"], "VB": ["make"], "JJ": ["good", "alive", "galore"], "RB": ["well"]}
    for kind, pos in zip(wordnet_files.FILES, "nvar", strict=True):
        for lemma in special[kind] + random.Random(0).sample(sorted(reader.all_lemma_names(pos)), 300):
            expected = [
                (
                    synset.offset(),
                    [(sense.name(), sense.count()) for sense in synset.lemmas()],
                    {domain.lemmas()[0].name() for domain in synset.usage_domains()},
                )
                for synset in reader.synsets(lemma, pos, check_exceptions=False)
                if lemma in map(str.lower, synset.lemma_names())  # NLTK adds those of the word's stems
            ]
            found = [wordnet_files.synset(offset, kind) for offset in wordnet_files.offsets(lemma, kind)]
            assert [(s.offset, s.lemmas, set(s.usages)) for s in found] == expected[: len(found)]
            assert {s.offset for s in found} == {entry[0] for entry in expected}
    assert wordnet_files.offsets("", "NN") == wordnet_files.offsets("nosuchword", "NN") == []


def test_tags_and_parses_are_those_of_the_stock_pipeline():
    def analysis(documents):
        return [[(token.tag_, token.dep_, token.head.i) for token in document] for document in documents]

    texts = [example.text for example in load_task("polarity", None).test[:100]]
    ours = english.Analyser(parser=True).documents([Row(text, "key") for text in texts])
    assert analysis(ours) == analysis(spacy.load(resources.spacy_model()).pipe(texts))
