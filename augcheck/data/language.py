"""The language of a corpus, which decides the default encoders and the methods that apply."""

__lazy_modules__ = ["py3langid.langid"]

from collections import Counter
from collections.abc import Sequence

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from augcheck.data.corpus import Example

ENGLISH = "en"
WITHOUT_SPACES = {"zh", "ja", "th", "lo", "km", "my", "bo", "dz", "wuu", "yue"}
_SAMPLE_ROWS = 200
_SURE_MARGIN = 12  # in log-probability. Short English texts are often mistaken, but hardly ever by this much
_SURE_SHARE, _VOTES_SHARE, _MISTAKEN_SHARE = 0.05, 0.1, 0.3
_NOT_LANGUAGE = regex.compile(r"https?://\S+|[@#]\w+|&\w+;|[^\p{L}\p{M}'’]+")


def detect_language(examples: Sequence[Example]) -> str:
    """An ISO 639 code. A file that mixes English with another language counts as that other language."""
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)  # the library's own would stay in memory
    sample = sorted(example.text[:300] for example in examples)[:: len(examples) // _SAMPLE_ROWS + 1]
    texts = [text for text in (_NOT_LANGUAGE.sub(" ", text).strip().lower() for text in sample) if text]
    scores = [dict(identifier.rank(text)) for text in texts]
    likeliest = [max(own, key=own.__getitem__) for own in scores]
    sure = Counter(code for code, own in zip(likeliest, scores, strict=True) if own[code] - own[ENGLISH] > _SURE_MARGIN)
    if sure.total() >= max(2, _SURE_SHARE * len(texts)):
        return sure.most_common(1)[0][0]
    # Texts of a word or two get scattered votes. Unless another language stands out, all of them are read as one.
    votes = Counter(code for code in likeliest if code != ENGLISH)
    if votes and max(votes.values()) >= max(5, _VOTES_SHARE * len(texts)):
        return votes.most_common(1)[0][0]
    return identifier.classify(" ".join(texts))[0] if votes.total() > _MISTAKEN_SHARE * len(texts) else ENGLISH
