"""What each method does to a text."""

import functools
import gzip
import re
import struct
import time
from collections import Counter
from pathlib import Path

import pytest
import torch
from augmenting import augmenter_for, corpus_of, texts_from
from helpers import BERT_TINY, reviews
from hypothesis import given, settings
from hypothesis import strategies as st

from augcheck.arms import diff, registry
from augcheck.arms.methods import english, masked, vectors
from augcheck.arms.spans import Row, find_words
from augcheck.arms.style import article_for
from augcheck.errors import UserError
from augcheck.io import resources

WITH_RATE = [name for name, method in registry.METHODS.items() if method.rate]
LOCAL = [*WITH_RATE, "subject_object_switch", "summarization", "copy"]
SUBSTITUTIONS = [name for name in WITH_RATE if name.endswith("substitution") and name != "char_substitution"]
MODELS = {"bert_model": BERT_TINY, "lm_model": BERT_TINY}


@functools.cache
def augmenter(name, protect=(), **options):
    return augmenter_for(name, protect=list(protect), **MODELS | options)


@functools.cache
def editor(name):
    (step,) = augmenter(name).method.steps
    return step.entry.builder(**step.arguments(augmenter(name).options))


def variants(name, text, count=12, **options):
    return texts_from(augmenter(name, **options), [text] * count)


MESSY = "I don't owe $3.50, @ana_b: https://ex.org/a?b=1"


@pytest.mark.parametrize("name", WITH_RATE)
def test_rate_zero_returns_the_same_string(name):
    for text in MESSY, "it 's dull , but sweet .":
        assert variants(name, text, 4, rate=0.0) == [text] * 4


@pytest.mark.parametrize("name", LOCAL)
def test_awkward_texts(name):
    options = {"protect": ("[order_id]", "new york"), "rate": 1.0 if name in WITH_RATE else None}
    for text in variants(name, MESSY, **options):
        assert "@ana_b" in text and "https://ex.org/a?b=1" in text
        assert not re.search(r"don ' t|\bdon\b(?!')| 't\b", text)
    for text in variants(name, "Ship [order_id] to New York", **options):
        assert "[order_id]" in text and "New York" in text
    assert all("\n\t" in text for text in variants(name, "Line one.\n\tLine two.", **options))
    for odd in (
        "Café was 2/10, I won't return!",
        "12345",
        "很好",
        "no no no",
        "zxqv blorp",
        "Thanks.",
        "?!",
        "a [MASK] b",
    ):
        assert all(text.strip() and not re.search(r"\[UNK]|##|▁", text) for text in variants(name, odd, 4, **options))


@pytest.mark.parametrize("name", WITH_RATE)
@settings(max_examples=40)
@given(
    st.lists(st.one_of(st.text(max_size=4), st.sampled_from([" ", " ", "\n", "a", "good", "film", "don't", "is not"])))
)
def test_word_level_methods_change_nothing_outside_their_edits(name, parts):
    text = "Films " + "".join(parts)
    row = Row(text, "key")
    edits = sorted(editor(name)([row])[0])
    inside = {i for word in find_words(text) for i in range(word.start, word.end)}
    touched = {i for edit in edits for i in range(edit.start, edit.end)}
    assert all(text[i] == " " for i in touched - inside)  # no punctuation, symbol or line break
    for word in find_words(text):  # never half a word
        assert len({i in touched for i in range(word.start, word.end)}) == 1
    untouched = [
        text[a:b] for a, b in zip([0, *(e.end for e in edits)], [*(e.start for e in edits), len(text)], strict=True)
    ]
    assert re.fullmatch(".*".join(map(re.escape, untouched)), row.apply(edits), re.DOTALL)


def test_what_counts_as_one_word():
    text = "The U.K. didn't pay $3.50 , wo n't , won 't , it 's 2/10 re-imagining Cafe\u0301"
    assert [word.text for word in find_words(text)] == [
        *("The", "U.K.", "didn't", "pay", "$3.50", "wo n't", "won 't", "it 's", "2/10", "re-imagining", "Cafe\u0301")
    ]


TWELVE = "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima"


@pytest.mark.parametrize(("name", "rate"), [("word_deletion", 0.25), ("char_substitution", 0.3)])
def test_edits_spread_evenly_at_the_stated_rate(name, rate):
    kept = Counter(word for text in variants(name, TWELVE, 2000) for word in text.split())
    assert all(abs(1 - kept[word] / 2000 - rate) < 0.04 for word in TWELVE.split())


@pytest.mark.parametrize("name", ["char_substitution", "w2v_substitution", "synonym_substitution", "word_deletion"])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_the_realised_rate_is_the_asked_one_on_short_rows(name, rate):
    words = "Big movies often show strange people buying large quick automobiles".split()
    texts = variants(name, " ".join(words), 800, rate=rate)
    assert sum(len(set(words) - set(text.split())) for text in texts) / 8000 == pytest.approx(rate, rel=0.2)


def test_a_low_rate_inserts_few_marks():
    assert 0.1 < sum(text != TWELVE for text in variants("aeda", TWELVE, 400, rate=0.02)) / 400 < 0.35


MARKUP = [
    "don&#39;t",
    '<a href="x.html" class="big link">',
    "</a>",
    "Www.example.org",
    "example.com/good-film",
    "FTP://files.example.org/new",
    "<img alt='a good film' hidden/>",
    "<!-- old good note -->",
    "caf&eacute;",
    "(docs/good.html)",
]


@pytest.mark.parametrize("name", [*LOCAL, "nlpaug:KeyboardAug", "string:capwords"])
def test_markup_and_addresses_stay_whole(name):
    source = "I {} like {}this place{}, see {} or {} and {} now. {} {} The {} has [good food]{}.".format(*MARKUP)
    for text in variants(name, source, 4, rate=1.0):
        assert [part for part in MARKUP if part not in text] == [], text


def test_ordinary_signs_are_not_taken_for_markup():
    assert Row("I <3 it: 2 < 3 and 5 > 4, R&D is fine.So is a.m. [sic]", "key").protected == []


@pytest.mark.parametrize("name", ["word_deletion", "char_substitution", "word_paraphrase", "string:capwords"])
@pytest.mark.parametrize("phrase", ["n't", "N’T"])
def test_a_word_that_holds_a_protected_phrase_stays(name, phrase):
    for text in variants(name, "I don't like it and I can’t stay", rate=1.0, protect=(phrase,)):
        assert "don't" in text and "can’t" in text


def test_what_a_phrase_protects():
    row = Row("No refunds, I know: 我们很好", "key", protect=["refund", "no", "很好"])
    assert [span.text for span in row.protected] == ["No", "refunds", "很好"]


@pytest.mark.parametrize("name", ["subject_object_switch", "word_deletion", "string:capwords"])
def test_ten_times_the_text_takes_about_ten_times_as_long(name):
    def seconds(characters):
        started = time.process_time()
        variants(name, "@ana likes Bob. He isn't hers. " * (characters // 31), 1, protect=("n't",))
        return time.process_time() - started

    seconds(100)  # loads the method
    assert min(seconds(100_000), seconds(100_000)) < 25 * seconds(10_000)  # one of them may collect garbage


def test_a_sentence_with_a_thousand_clauses_is_summarised():
    assert variants("summarization", "dog likes cat and " * 1500, 1)[0].startswith("dog likes cat")


def test_a_long_difference_spells_both_texts_and_marks_only_the_changes():
    words = [f"w{i}" for i in range(3000)]
    old, new = " ".join(words), " ".join(word for i, word in enumerate(words) if i % 100 > 29)
    assert ["".join(side) for side in zip(*diff.pieces(old, new), strict=True)] == [old, new]
    assert {kind for kind, _ in diff.marked(old, new)} == {"same", "removed"}


def test_a_checkpoint_without_a_masked_language_head_is_refused(tiny):
    from transformers import AutoModel, AutoTokenizer

    for auto_class in AutoModel, AutoTokenizer:
        auto_class.from_pretrained(tiny("bert")).save_pretrained("bare")
    with pytest.raises(UserError, match="lacks weights that a BertForMaskedLM needs"):
        variants("bert_substitution", "The film was great.", bert_model="bare")


def test_fillers_and_marks_only_add():
    fillers = variants("stammering_insertion", TWELVE, 2000)
    assert {re.sub(r"\b(um|uh|er) ", "", text) for text in fillers} == {TWELVE}
    assert sum(len(text.split()) - 12 for text in fillers) / 2000 / 11 == pytest.approx(0.2, abs=0.01)
    assert {len(text.split()) - 12 for text in variants("aeda", TWELVE, 200)} == {1, 2, 3, 4}


def test_deletion_keeps_a_word_and_leaves_no_double_gap():
    assert set(variants("word_deletion", "one two (three)", 40, rate=1.0)) == {"one ()", "two ()", "(three)"}


@pytest.mark.parametrize("name", ["eda", "word_deletion", "w2v_substitution", "synonym_substitution"])
def test_a_rows_result_does_not_depend_on_other_rows(name):
    corpus = corpus_of(reviews(20))
    assert augmenter(name)(corpus.train, corpus)[5:8] == augmenter(name)(corpus.train[7:4:-1], corpus)[::-1]


@pytest.mark.parametrize("name", SUBSTITUTIONS)
def test_only_the_new_word_changes_and_in_the_old_ones_case(name):
    source = "The U.K. office didn't reply (again)."
    texts = variants(name, source, 20)
    assert all(re.fullmatch(r"[A-Z][a-z]* U\.K\. [a-z]+ didn't [a-z]+ \([a-z]+\)\.", text) for text in texts), texts
    assert set(texts) != {source}


@pytest.mark.parametrize("name", SUBSTITUTIONS)
def test_articles_follow_the_new_word(name, tiny):
    # A trained model would choose words that suit the old article.
    options = {"rate": 0.5, "bert_model": tiny("bert"), "lm_model": tiny("bert")}
    texts = variants(name, "It was an enormous error, a big problem, a total mistake and an old auto.", 60, **options)
    pairs = {pair for text in texts for pair in re.findall(r"\b(an?) ([a-z]+)", text)}
    spelled_as_spoken = {(article, word) for article, word in pairs if not word.startswith(("h", "u", "eu", "on", "x"))}
    assert all((article == "an") == (word[0] in "aeiou") for article, word in spelled_as_spoken), pairs
    articles = {tuple(re.findall(r"\b(an?) ", text)) for text in texts}
    assert {found for found in articles if len(found) == 4} - {("an", "a", "a", "an")}  # some article had to change


def test_articles_go_by_sound():
    assert (article_for("FBI"), article_for("U")) == ("an", "a")
    assert [article_for(w) for w in ("hour", "user", "unfair", "one", "8", "house")] == [
        "an",
        "a",
        "an",
        "a",
        "an",
        "a",
    ]


def test_synonyms_are_inflected_like_the_original():
    texts = variants("synonym_substitution", "She purchased two movies.", 30, rate=1.0)
    assert {text.split()[1] for text in texts} == {"bought"}
    assert "films." in {text.split()[3] for text in texts} and all(text.endswith("s.") for text in texts)


def test_lm_substitution_keeps_the_tag_and_changes_the_lemma():
    for text in variants("lm_substitution", "The dogs barked.", rate=1.0):
        _, noun, verb = text[:-1].split()
        assert english.readings(noun)["NNS"] != "dog" and english.readings(verb)["VBD"] != "bark"


def test_a_word_stays_when_every_candidate_is_filtered_out():
    filler = masked.Filler(BERT_TINY, "fp32", lambda word: word == "cold")
    row = Row("The soup was cold.", "key")
    edits = filler.fill([masked._Job(row, row.words[-1:])], lambda job: filler.where(bool), str.__eq__)
    assert row.apply(edits[0]) == row.text


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_masked_fast_path_equals_the_plain_model(tiny, family):
    from transformers import AutoModelForMaskedLM

    filler = masked.Filler(tiny(family), "fp32", bool)
    rows = [Row(text, "key") for text in ("The film was great.", "The soup was dull, said guest 3 at home.")]
    ids, masks = zip(*filler._masked([masked._Job(row, [row.words[3]]) for row in rows]), strict=True)
    plain = AutoModelForMaskedLM.from_pretrained(tiny(family))
    expected = torch.stack([plain(torch.tensor([row])).logits[0, mask] for row, mask in zip(ids, masks, strict=True)])
    assert [row[mask] for row, mask in zip(ids, masks, strict=True)] == [filler.tokenizer.mask_token_id] * 2
    assert "great" in filler.words
    torch.testing.assert_close(filler.logits(ids, masks), expected[:, filler._ids], atol=1e-4, rtol=0)


def test_a_long_text_is_edited_to_its_end():
    text = "The cat sat on the mat. " * 120
    (new,) = variants("bert_substitution", text, 1)
    assert len(new.split()) == 720 and new.split()[-60:] != text.split()[-60:]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("subject_object_switch", "A man is slicing some onions.", "Some onions are slicing a man."),
        ("subject_object_switch", "She likes them.", "They like her."),
        ("subject_object_switch", "It rained.", "It rained."),
        ("summarization", "The old dog did not eat the cold soup in the kitchen.", "The dog did not eat the soup."),
        ("summarization", "i did n't enjoy the cold soup much .", "i did n't enjoy the soup ."),
        ("word_paraphrase", "It does not matter.", "It doesn't matter."),
        ("word_paraphrase", "it does not matter .", "it does n't matter ."),
        ("word_paraphrase", "I know what it is.", "I know what it is."),
        ("word_paraphrase", "Colour helps.", "Color helps."),
    ],
)
def test_known_results(name, text, expected):
    assert variants(name, text, 1, rate=1.0) == [expected]


@pytest.mark.parametrize("form", ["glove.txt", "word2vec.txt", "word2vec.bin"])
def test_users_own_vectors(form):
    table = {"hund": (1.0, 0.1), "wolf": (1.0, 0.2)}
    head = b"" if form == "glove.txt" else b"2 2\n"
    cell = (lambda v: struct.pack("<2f", *v)) if form.endswith("bin") else (lambda v: b"%f %f " % v)
    Path(form).write_bytes(head + b"".join(word.encode() + b" " + cell(v) + b"\n" for word, v in table.items()))
    assert variants("w2v_substitution", "Hund !", 1, vectors=form, rate=1.0) == ["Wolf !"]


def test_the_neighbour_shortlist_equals_an_exact_search():
    neighbours = vectors.Neighbours(resources.nltk_package(resources.WORD2VEC) / "pruned.word2vec.txt")
    rows = list(range(0, 20_000, 100))
    exact = (neighbours._matrix[rows] @ neighbours._matrix.T).topk(30).values
    found = (neighbours._matrix[rows] @ neighbours._matrix.T).gather(1, neighbours.nearest(rows))
    torch.testing.assert_close(found, exact, atol=1e-5, rtol=0)


def test_the_dictionary_equals_lemminflects_public_answers():
    import lemminflect

    for word in "be", "saw", "better", "mice", "dream", "all", "zxqv":
        assert english._dictionary()[0].get(word, {}) == lemminflect.getAllLemmas(word)
        assert english._dictionary()[1].get(word, {}) == lemminflect.getAllInflections(word)


def test_ppdb_gives_equivalent_pairs_only():
    lines = [
        "[JJ] ||| hot ||| cold ||| x ||| 0-0 ||| Exclusion",
        "[NN] ||| soup ||| broth ||| x ||| 0-0 ||| Equivalence",
    ]
    Path("ppdb.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert variants("word_paraphrase", "hot soup", 1, ppdb_file="ppdb.gz", rate=1.0) == ["hot broth"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomWordAug", '{"action": "swap"}'),
        ("KeyboardAug", "{}"),
        ("ContextualWordEmbsAug", f'{{"model_path": "{BERT_TINY}"}}'),
    ],
)
def test_nlpaug_augmenters_are_seeded_and_keep_the_spacing(name, arguments):
    text = "Really good soup, though we don't come often: see https://ex.org/a?b=1"
    texts = variants(f"nlpaug:{name}", text, 6, nlpaug_args=arguments)
    assert texts == variants(f"nlpaug:{name}", text, 6, nlpaug_args=arguments) and len(set(texts)) > 2
    assert all("https://ex.org/a?b=1" in new and " ' " not in new for new in texts), texts


def test_nlpaug_still_needs_its_shim():
    from transformers import TokenizersBackend

    method = getattr(TokenizersBackend, "_convert_token_to_id", None)
    assert method in (None, TokenizersBackend.convert_tokens_to_ids)
