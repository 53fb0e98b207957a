"""Strength scores against known values and the reference libraries."""

import json
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset, load_from_disk
from helpers import BERT_TINY, reviews, write_csv

from augcheck import api
from augcheck.data.tasks import load_task
from augcheck.nn.hardware import detect
from augcheck.strength import scoring
from augcheck.strength.arguments import StrengthOptions

SBERT = "sentence-transformers/all-MiniLM-L6-v2"
SMALL = {"sbert_model": SBERT, "bertscore_model": BERT_TINY}
# bert-score 0.3.13 on transformers 4.46.3, with roberta-large in float32.
KNOWN = {
    ("Dogs bark.", "Dogs howl."): 0.927971,
    ("The plot drags, but the acting is superb.", "The story is slow, yet the cast is excellent."): 0.964742,
    ("Revenue rose 12% to $3.4 billion in Q2.", "Revenue rose to billion in Q2."): 0.928467,
    ("Café naïve 😀", "Cafe naive"): 0.91488,
}
ORIGINALS = [text for text, _ in reviews(12)]
EDITED = [text[: 10 + 2 * i] for i, (text, _) in enumerate(reviews(12, seed=1))]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.002)])
def test_bertscore_has_the_known_values(precision, tolerance):
    scores = api.score_strength(*zip(*KNOWN, strict=True), metrics="bertscore", precision=precision)
    np.testing.assert_allclose(list(scores["bertscore"]), list(KNOWN.values()), atol=tolerance)


def test_a_cased_model_takes_its_uncased_twins_layer():
    options = {"metrics": "bertscore", "bertscore_model": "bert-base-cased", "precision": "fp32"}
    (row,) = api.score_strength(["Dogs bark."], ["Dogs howl."], **options)
    assert row["bertscore"] == pytest.approx(0.919312, abs=1e-4)  # bert-score 0.3.13 at layer 9


def test_half_precision_stays_close_on_a_sensitive_pair():
    """From the sentence polarity data (Pang and Lee). With attention in bf16 as well, it moves by 0.0036."""
    original = next(e.text for e in load_task("polarity", None).train if e.source_index == 5220)
    pair = (
        [original],
        ["leaves him alone in the cold and undermines his phenomenal performances ."],
    )
    asked = "fp16" if detect().precision == "fp16" else "bf16"  # by name, or a CPU without bf16 would use float32
    half, full = (api.score_strength(*pair, metrics="bertscore", precision=name)[0] for name in (asked, "fp32"))
    assert half != full and half == pytest.approx(full, abs=0.002)


@pytest.mark.parametrize("family", ["bert", "distilbert"])
def test_bertscore_equals_the_library_where_the_library_is_right(tiny, family):
    import bert_score
    from transformers import AutoModel, AutoTokenizer

    AutoModel.from_pretrained(tiny(family)).save_pretrained("model")
    AutoTokenizer.from_pretrained(tiny(family), model_max_length=128).save_pretrained("model")
    expected = bert_score.score(EDITED, ORIGINALS, model_type="model", num_layers=1)[2]
    ours = api.score_strength(
        ORIGINALS, EDITED, metrics="bertscore", bertscore_model="model", bertscore_layer=1, precision="fp32"
    )
    np.testing.assert_allclose(list(ours["bertscore"]), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_bertscore_needs_no_padding_token(tiny, family):
    options = {"metrics": "bertscore", "bertscore_model": tiny(family), "precision": "fp32"}
    together = api.score_strength(ORIGINALS[:3], EDITED[:3], **options)["bertscore"]
    alone = [api.score_strength([ORIGINALS[i]], [EDITED[i]], **options)[0]["bertscore"] for i in range(3)]
    np.testing.assert_allclose(list(together), alone, atol=1e-5)
    assert 0 < min(alone) < max(alone) < 1


def test_sbert_and_bleu_equal_their_libraries_in_any_chunking(monkeypatch):
    import sacrebleu
    from sentence_transformers import SentenceTransformer

    monkeypatch.setattr(scoring, "_CHUNK_CHARACTERS", 200)
    ours, model = api.score_strength(ORIGINALS, EDITED, metrics=["sbert", "bleu"], **SMALL), SentenceTransformer(SBERT)
    np.testing.assert_allclose(
        list(ours["sbert"]), model.similarity_pairwise(model.encode(ORIGINALS), model.encode(EDITED)), atol=1e-5
    )
    assert list(ours["bleu"]) == [
        sacrebleu.sentence_bleu(new, [old]).score for old, new in zip(ORIGINALS, EDITED, strict=True)
    ]


def test_identical_empty_and_long_texts():
    long = "word " * 600
    old, new = (
        ["so dull", "so dull", "Fine film.", "", long + "great"],
        ["so dull", "so  dull", "", "Fine film.", long + "awful"],
    )
    same, spaced, *empty, tail = api.score_strength(old, new, **SMALL)
    assert same == {"sbert": 1, "bleu": 100, "bertscore": 1} and spaced["bleu"] == pytest.approx(100)
    assert empty == [{"sbert": 0, "bleu": 0, "bertscore": 0}] * 2
    assert tail["sbert"] < 0.9999 and tail["bertscore"] < 0.9999 and tail["bleu"] < 100


def test_each_original_is_embedded_once_and_unchanged_rows_never(monkeypatch):
    metric = scoring.load_metric("bertscore", StrengthOptions(**SMALL), "fp32")
    seen, embed = [], metric._embed
    monkeypatch.setattr(metric, "_embed", lambda texts: seen.extend(texts) or embed(texts))
    scoring.score(metric, [("a cat", "a dog"), ("same", "same"), ("a cat", "a cow"), ("a cat", "a dog")])
    assert sorted(seen) == ["a cat", "a cow", "a dog"]


def test_a_pairs_file_is_scored_in_input_order_whatever_that_is(call):
    pairs = [("the soup was cold", "the soup was cold"), ("a fine film indeed", "trains run on time")]
    for name, rows in ("a", pairs), ("b", pairs[::-1]):
        out = call(
            "run_strength",
            "--pairs_file",
            write_csv(f"{name}.csv", [("Original", "Augmented"), *rows]),
            "--metrics",
            "bleu",
        ).out
        assert "bleu 50.00" in out and "eff:yes" in out
    assert [list(load_from_disk(str(folder))["bleu"]) for folder in sorted(Path().glob("results/strength/[ab]*"))] == [
        [100, 0],
        [0, 100],
    ]


def test_sets_are_scored_once_and_other_settings_go_beside_them(call, data):
    call("run_augment", *data, "--method", "copy", "word_deletion")
    command = (
        "run_strength",
        "--augmented_data",
        "aug/copy",
        "aug/word_deletion",
        "--sbert_model",
        SBERT,
        "--bertscore_model",
        BERT_TINY,
    )
    call(*command)
    folders = sorted(Path().glob("results/strength/[!.]*"))
    stamps = [folder.stat().st_mtime_ns for folder in folders]
    copied, deleted = (json.loads((folder / "augcheck.json").read_text())["info"] for folder in folders)
    assert copied["means"] == {"sbert": 1, "bleu": 100, "bertscore": 1} and 20 < deleted["means"]["bleu"] < 70
    assert list(load_from_disk(str(folders[1]))["augmented"]) == list(load_from_disk("aug/word_deletion")["text"])
    call(*command)
    assert "5 rows" in call(*command, "--metrics", "bleu", "--strength_rows", 5).out
    assert [folder.stat().st_mtime_ns for folder in folders] == stamps
    call(*command, "--bertscore_model", "./nowhere", fails="no model folder")


def test_the_api_augments_every_row_of_a_dataset():
    source = Dataset.from_dict({"review": ORIGINALS, "label": [i % 2 for i in range(12)]})
    rows = api.augment(source, "word_deletion", num_copies=2, protect="guest")
    assert list(rows["label"]) == [i // 2 % 2 for i in range(24)] and all("guest" in text for text in rows["review"])
    assert max(api.score_strength(rows["original_text"], rows["review"], metrics="bleu")["bleu"]) <= 100
    with pytest.raises(api.UserError, match="Did you mean 'rate'"):
        api.augment(source, "copy", rat=1)


def test_a_set_that_turns_labels_round_is_told_from_a_harmless_one(call, data, monkeypatch):
    Path("turn.py").write_text("def edit(text):\n    return text.replace('great', 'awful').replace('said', 'wrote')\n")
    monkeypatch.syspath_prepend(".")
    call("run_augment", *data, "--method", "turn:edit", "copy")
    out = call("run_strength", "--augmented_data", "aug/turn_edit", "aug/copy", "--metrics", "bleu").out
    share = sum("great" in text for text, _ in reviews(200)) / 200
    assert f"{share:.1%} of copies seem to change the label" in out and "  + The " in out and " awful, wrote" in out
    assert "0.0% of copies seem to change the label, and 0.0% of words are new" in out
