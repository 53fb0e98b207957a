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
_ENGLISH_SHARE = 0.7  # single short texts are often mistaken, so an English file does not reach 1
_NOT_LANGUAGE = regex.compile(r"https?://\S+|[@#]\w+|&\w+;|[^\p{L}\p{M}'’]+")


def detect_language(examples: Sequence[Example]) -> str:
    """An ISO 639 code. A file that mixes English with much of another language counts as that other language."""
    classify = LanguageIdentifier.from_model_file(MODEL_FILE).classify  # the library's own would stay in memory
    sample = sorted(example.text[:300] for example in examples)[:: len(examples) // _SAMPLE_ROWS + 1]
    texts = [text for text in (_NOT_LANGUAGE.sub(" ", text).strip().lower() for text in sample) if text]
    votes = Counter(classify(text)[0] for text in texts)
    if votes[ENGLISH] >= _ENGLISH_SHARE * len(texts):
        return ENGLISH
    # Texts of a word or two get scattered votes. Then no other language stands out, and all of them are read as one.
    other, count = next((code, count) for code, count in votes.most_common() if code != ENGLISH)
    return other if count >= 0.2 * len(texts) else classify(" ".join(texts))[0]
