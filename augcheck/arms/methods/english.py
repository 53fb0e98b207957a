"""English grammar that several methods need: tags, parses and inflection."""

__lazy_modules__ = ["lemminflect", "spacy", "thinc.api"]

import functools
from collections.abc import Sequence
from typing import Any

import spacy
from lemminflect import Inflections, Lemmatizer
from thinc.api import NumpyOps

from augcheck.arms.spans import Row, Span, find_words
from augcheck.arms.style import is_name
from augcheck.io import resources

NEGATIONS = frozenset(
    "no not n't n’t never neither nor none nobody nothing nowhere without hardly barely scarcely".split()
)
FUNCTION_WORDS = NEGATIONS | frozenset(
    """a an the this that these those some any each every all both either such another other i me my mine myself we us
    our ours ourselves you your yours yourself he him his himself she her hers herself it its itself they them
    their theirs themselves who whom whose which what when where why how whether am is are was were be been
    being do does did done doing have has had having will would shall should can cannot could may might must and
    or but so yet if because although though while as than then of in on at by for with about against between
    among into onto through during before after above below to from up down out off over under upon since until
    per via there here too very just also only even more most less least much many few own same like everyone
    everything someone something anyone anything one ones two three four five six seven eight nine ten hundred
    thousand million billion
    """.split()
)
# WordNet, and models trained on the web, offer these in harmless sentences.
OBSCENE = frozenset(
    """anal anus ass asses asshole bastard bitch bitches blowjob boobs cock cocks crap cum cunt dick dicks dildo fag
    faggot fuck fucked fucking fucks horny milf negro nigga nigger orgasm penis piss pissed porn porno pussy
    queer rape raped retarded shit shitty slut sluts tit tits vagina whore whores
    """.split()
)
Table = dict[str, dict[str, tuple[str, ...]]]
_WORD_CLASSES = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ", "RB": "ADV"}


@functools.cache
def _pipeline(parser: bool) -> Any:
    unused = ["ner", "lemmatizer", "senter"]
    if not parser:
        unused += ["parser", "attribute_ruler"]
    nlp: Any = spacy.load(resources.spacy_model(), exclude=unused)
    ops = NumpyOps(use_blis=False)  # NumPy's matrix products are several times as fast as spaCy's own
    for layer in nlp.get_pipe("tok2vec").model.walk():
        layer.ops = ops
    return nlp


class Analyser:
    """spaCy's small English pipeline, run once per distinct text."""

    def __init__(self, parser: bool) -> None:
        self._nlp = _pipeline(parser)

    def documents(self, rows: Sequence[Row]) -> list[Any]:
        texts = list(dict.fromkeys(row.text for row in rows))
        parsed = dict(zip(texts, self._nlp.pipe(texts, batch_size=32), strict=True))
        return [parsed[row.text] for row in rows]

    def content_words(self, rows: Sequence[Row]) -> list[dict[Span, str]]:
        """Each row's common nouns, full verbs, adjectives and adverbs, with their Penn tags."""
        found = []
        for row, document in zip(rows, self.documents(rows), strict=True):
            tags = {(token.idx, token.text): token.tag_ for token in document}
            tagged = ((word, tags.get((word.start, word.text), "")) for word in row.words if is_content(row, word))
            found.append({word: tag for word, tag in tagged if word_class(tag) and not tag.startswith("NNP")})
        return found


def is_content(row: Row, word: Span) -> bool:
    return word.text.isalpha() and may_stand_in(word.text.lower()) and not is_name(row.text, word)


def may_stand_in(word: str) -> bool:
    """Whether a lower-case word can replace a content word."""
    return word not in FUNCTION_WORDS and word not in OBSCENE and (len(word) > 1 or not word.isascii())


def keeps_negation(new: str, old: str) -> bool:
    """Whether a rewrite is negated if its source is, and has no more negations than the source."""
    before, after = _negations(old), _negations(new)
    return 0 < after <= before or before == after == 0


def _negations(text: str) -> int:
    words = [word.text.lower().replace("’", "'").replace(" ", "") for word in find_words(text)]
    return len([word for word in words if word in NEGATIONS or word == "cannot" or word.endswith("n't")])


def is_known(word: str) -> bool:
    return word in FUNCTION_WORDS or word in _dictionary()[0]


def word_class(tag: str) -> str | None:
    return _WORD_CLASSES.get(tag[:2])


@functools.cache
def _dictionary() -> tuple[Table, Table]:
    """Each word's lemmas by word class, and each lemma's forms by tag.

    These are lemminflect's own tables: its look-up functions deep-copy every answer, which doubles a method's time.
    """

    def corrected(table: Table, corrections: Table) -> Table:
        return table | {word: table.get(word, {}) | entry for word, entry in corrections.items()}

    lemmas, forms = Lemmatizer(), Inflections()
    return corrected(lemmas._getLemmaDict(), lemmas._getOverridesDict()), corrected(
        forms._getInflDict(), forms._getOverridesDict()
    )


def inflections(lemma: str) -> dict[str, tuple[str, ...]]:
    """Dictionary forms only: a guessed form, such as "beautifuller", is worse than none."""
    forms = _dictionary()[1].get(lemma, {})
    return {"VBN": forms["VBD"]} | forms if "VBD" in forms else forms  # regular verbs list one past form


@functools.cache
def readings(word: str) -> dict[str, str]:
    """Each Penn tag that a lower-case word can have, with its lemma under that tag."""
    found: dict[str, str] = {}
    for kind, lemmas in _dictionary()[0].get(word, {}).items():
        for lemma in lemmas if kind in _WORD_CLASSES.values() else ():
            for tag, forms in inflections(lemma).items():
                # Most nouns list their singular as a rare second plural.
                if word in (forms[:1] if tag == "NNS" else forms) and word_class(tag) == kind:
                    found.setdefault(tag, lemma)
    return found


def inflect(lemma: str, tag: str) -> str | None:
    return inflections(lemma).get(tag, [None])[0]


def related(word: str, other: str) -> bool:
    """Forms or spellings of one word: `film` and `films`, `colour` and `color`."""
    if not set(readings(word).values()).isdisjoint(readings(other).values()):
        return True
    return _skeleton(word) == _skeleton(other)


@functools.cache
def _skeleton(word: str) -> str:
    for british, american in ("our", "or"), ("is", "iz"), ("ys", "yz"), ("tre", "ter"), ("ll", "l"), ("ey", "ay"):
        word = word.replace(british, american)
    return word.removesuffix("s")
