"""Saved classifiers of every make, with random weights. Serving needs no training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from helpers import reviews

from augcheck.data.corpus import Columns, Example
from augcheck.data.target import Target
from augcheck.learners.classifier import EMBEDDING, LinearClassifier, LinearHead, Part
from augcheck.learners.encoder import load_encoder
from augcheck.learners.finetune.batches import Route
from augcheck.learners.finetune.pretrained import PretrainedClassifier, StockClassifier
from augcheck.learners.learner import TrainingRows
from augcheck.learners.review import Review
from augcheck.learners.saved import save_classifier
from augcheck.learners.tfidf import TfidfLearner
from augcheck.learners.views import Views
from augcheck.nn.hardware import detect

CPU = detect("fp32", use_cpu=True)
CLASSES = Target(["7", "10", "12"], [7, 10, 12])
AWKWARD = ["", " ", "a [SEP] </s> <pad> b", "Cafe\u0301 很好 😀", "the soup was great " * 60, "bad", "bad"]
TEXTS = [text for text, _ in reviews(30)] + AWKWARD
PAIRS = list(zip(TEXTS, TEXTS[3:] + TEXTS[:3], strict=True))


def shaken(model):
    """A new model's biases are all 0 and its norms' weights all 1, which would hide a mix-up of them."""
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data = weight.data + 0.1 * torch.randn_like(weight)
    return model


def encoder_of(folder, **options):
    encoder = load_encoder(folder, CPU, **options)
    shaken(encoder.body)
    return encoder


def save(classifier, paired, folder="model"):
    save_classifier(classifier, Path(folder), Columns("text", "label", "first" if paired else None), {})
    return Path(folder)


def saved_blend(views_by_encoder, paired=False, target=CLASSES, out_of_scope=None, with_terms=True, folder="model"):
    """Half of the usual texts need review."""
    texts, rng = PAIRS if paired else [(None, text) for text in TEXTS], np.random.default_rng(0)
    readers = {Views(encoder): views for encoder, views in views_by_encoder.items()}
    if with_terms:
        rows = [Example(i, text, i % 3, first) for i, (first, text) in enumerate(texts[:20])]
        readers[TfidfLearner(CLASSES).fit(TrainingRows(rows)).parts[0].reader] = ["terms"]
    parts = []
    for reader, views in readers.items():
        for view in views:
            features = reader.features(texts, [view])[view]
            weight = rng.normal(size=(len(target), features.shape[1]))
            weight /= (features @ weight.T).std(0)[:, None]
            parts.append(Part(reader, view, LinearHead(weight, -(features @ weight.T).mean(0))))
    classifier = LinearClassifier(target, parts)
    compared = [number for number, part in enumerate(parts) if part.view == EMBEDDING and not paired]
    has = CLASSES.indicators(np.arange(12) % 3)
    review = Review.of(texts[:12], has, classifier.embeddings(texts[:12], compared), compared)
    trust = np.sort(classifier.scores_and_trust(texts[:30], review)[1])
    classifier.review = replace(review, threshold=float(trust[14:16].mean()), out_of_scope=out_of_scope)
    return save(classifier, paired, folder)


def saved_stock_model(folder, paired=False):
    pretrained = PretrainedClassifier(folder, CLASSES, 40)
    model = shaken(pretrained.new_model(0, last_use=True))
    return save(StockClassifier(CLASSES, model, pretrained.tokenise, CPU, Route.GROUPED), paired)


def assert_same_answers(ours, theirs):
    assert [(a.prediction, a.needs_review) for a in ours] == [(a.prediction, a.needs_review) for a in theirs]
    np.testing.assert_allclose([a.confidence for a in ours], [a.confidence for a in theirs], atol=2e-3)
