"""A saved classifier gives the same answers in NumPy as with its own libraries."""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, finish, start, write_csv
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from serving import CLASSES, PAIRS, TEXTS, assert_same_answers, encoder_of, save, saved_blend, saved_stock_model
from sklearn.feature_extraction import FeatureHasher
from threadpoolctl import threadpool_info, threadpool_limits
from transformers.models.mpnet.modeling_mpnet import MPNetEncoder

from augcheck import api
from augcheck.data.corpus import Example
from augcheck.learners import terms
from augcheck.learners.learner import TrainingRows
from augcheck.learners.light import operators
from augcheck.learners.light.body import FAMILIES, relative_buckets
from augcheck.learners.light.folder import NeedsTorch, read_encoder
from augcheck.learners.saved import NUMPY, load_classifier
from augcheck.learners.tfidf import TfidfLearner

SINGLES = [(None, text) for text in TEXTS]


def assert_same_vectors(encoder):
    encoder.save(Path("saved"))
    light = read_encoder(Path("saved"))
    for texts in SINGLES, PAIRS:
        assert [row.ids for row in light.tokenise(texts)] == [row.ids for row in encoder.tokenise(texts)]
        assert light.count_cut(texts) == encoder.count_cut(texts) > 0
        ours, theirs = light.embed(texts, with_layers=True), encoder.embed(texts, with_layers=True)
        np.testing.assert_allclose(ours["embedding"], theirs["embedding"], atol=2e-5)
        np.testing.assert_allclose(ours["layers"], theirs["layers"], atol=1e-4, rtol=1e-3)  # one step of half precision


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_vectors_of_torch(tiny, family):
    assert_same_vectors(encoder_of(tiny(family)))


@pytest.mark.parametrize("pooling", ["cls", "max"])
def test_so_do_a_prompt_a_shorter_window_and_further_modules(tiny, pooling):
    modules = [Transformer(tiny("bert")), Pooling(32, pooling), Dense(32, 8), Dense(8, 4, bias=False), Normalize()]
    SentenceTransformer(modules=modules, device="cpu", prompts={"q": "say: "}, default_prompt_name="q").save("made")
    assert_same_vectors(encoder_of("made", max_length=24))


@pytest.mark.parametrize("family", FAMILIES)
def test_so_does_a_stock_classifier(tiny, family):
    folder = saved_stock_model(tiny(family), paired=True)
    ours, theirs = (load_classifier(folder, engine).decision_function(PAIRS) for engine in (NUMPY, "fp32"))
    np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_batches_on_several_threads_give_the_same_vectors_and_leave_the_threads_as_they_were(tiny):
    encoder_of(tiny("mpnet")).save(Path("saved"))
    light, texts = read_encoder(Path("saved")), [(None, f"{text} {i}") for i in range(5) for text in TEXTS]
    alone = light.embed(texts)["embedding"]
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        np.testing.assert_allclose(light.embed(texts)["embedding"], alone, atol=1e-6)
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("file", "option", "value"),
    [
        ("0_Transformer/config.json", "hidden_act", "gelu_new"),
        ("0_Transformer/config.json", "is_decoder", True),
        ("0_Transformer/tokenizer_config.json", "tokenizer_class", "AlbertTokenizer"),
        ("1_Pooling/config.json", "pooling_mode", "lasttoken"),
        ("1_Pooling/config.json", "include_prompt", False),
    ],
)
def test_an_option_that_numpy_does_not_follow_is_not_ignored(tiny, file, option, value):
    encoder_of(tiny("bert")).save(Path("saved"))
    path = Path("saved", file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {option: value}))
    with pytest.raises(NeedsTorch, match=str(value)):
        read_encoder(Path("saved"))


def test_any_other_family_is_served_by_torch_and_reads_as_far_as_in_training(tiny, capfd):
    config = json.loads(Path(tiny("modernbert"), "config.json").read_text())
    Path(tiny("modernbert")).copy("long")
    Path("long/config.json").write_text(json.dumps(config | {"max_position_embeddings": 1024}))
    folder = saved_blend({encoder_of("long", max_length=600): ["embedding"]})
    capfd.readouterr()
    classifier = api.load(folder)
    assert capfd.readouterr() == ("", "") and classifier.parts[0].reader.encoder.max_length == 600
    assert_same_answers(classifier.answers(TEXTS), load_classifier(folder).answers(TEXTS))


def test_gelu_and_mpnets_buckets():
    values = np.concatenate([np.linspace(-12, 12, 70_001), [-1e9, 1e9]]).astype(np.float32)
    exact = [x / 2 * math.erfc(-x / math.sqrt(2)) for x in values.tolist()]
    np.testing.assert_allclose(operators.Gelu(values), exact, atol=5e-7, rtol=2e-7)
    offsets = torch.arange(-512, 512)
    assert relative_buckets(offsets.numpy()).tolist() == MPNetEncoder.relative_position_bucket(offsets).tolist()


@given(st.lists(st.lists(st.text(max_size=4), max_size=8), min_size=1, max_size=4))
def test_terms_are_hashed_as_by_scikit_learn_which_earlier_releases_used(rows):
    expected = FeatureHasher(2**22, input_type="string", alternate_sign=False).transform(rows).todok()
    assert Counter(zip(*terms._occurrences(rows), strict=True)) == dict(expected.items())


@pytest.mark.parametrize("texts", [SINGLES, PAIRS])
def test_a_loaded_vocabulary_scores_as_the_trained_one(texts):
    trained = TfidfLearner(CLASSES).fit(TrainingRows([Example(i, b, i % 3, a) for i, (a, b) in enumerate(texts[:20])]))
    loaded = load_classifier(save(trained, paired=texts is PAIRS))
    for part in texts, texts[30:31]:  # the second has no term at all
        np.testing.assert_allclose(loaded.scores(part), trained.scores(part), atol=1e-6)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="imports are lazy from Python 3.15")
def test_predicting_imports_no_heavy_library(tiny):
    saved_blend({encoder_of(tiny("bert")): ["layers", "embedding"]})
    write_csv("new.csv", [["text"], ["a fine soup"]])
    flags = "predict", "--model", "model", "--input_file", "new.csv", "--output_file", "out.csv"
    code = "from augcheck import api; api.predict(api.load('model'), ['a text'])"
    for command in ("-m", "augcheck", *flags), ("-c", code):
        # An empty PATH hides nvidia-smi.
        output = finish(start(sys.executable, "-X", "importtime", *command, PYTHONPATH=str(ROOT), PATH=""))
        imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
        assert "tokenizers" in imported
        assert not imported & {"torch", "transformers", "sklearn", "pandas", "datasets", "pyarrow", "scipy"}
