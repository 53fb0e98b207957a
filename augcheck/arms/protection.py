"""Find the parts of a text that no method may change: addresses, markup, and the phrases of --protect."""

import functools
from collections.abc import Iterator

import regex

_ADDRESSES_AND_MARKUP = regex.compile(
    r"""(?:\b(?:https?|s?ftps?|file|s3|ssh|git)://|\bwww\.|\bmailto:)[^\s<>"]*[^\s<>".,;:!?)\]']   # URLs
      | (?<![\w.+-])[\w.+-]++@\w[\w.-]*\w | (?<!\w)@\w+                                # e-mail addresses, mentions
      | (?<![\w.-])(?:[a-z0-9-]++\.){1,8}(?:com|org|net|edu|gov|info|io|ai|co|ly|uk|de|fr|eu|ru|cn|jp|br|ca|au)\b
        (?:/(?:[^\s<>"]*[^\s<>".,;:!?)\]'])?)?                                         # example.org/page
      | (?<!\w)\w*+(?:&\#?\w++;\w*+)+                                                  # entities, with their word
      | <!--.{0,2000}?--> | <(?P<code>script|style)\b.{0,2000}?</(?P=code)>            # HTML that holds no prose
      | <[/!?]?[a-z][\w:-]*+                                                           # a tag,
        (?:\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^\s<>"']++))?){0,30}+   # its attributes
        \s*+[/?]?>
      | (?<=\]\()[^\s()]++(?=\)) | \[/?(?:b|i|u|url|img|quote|code)(?:=[^\s\[\]]*+)?\]  # Markdown's targets, BBCode
      | -[lr][rcs]b-                                                                   # a treebank's brackets""",
    regex.VERBOSE | regex.IGNORECASE | regex.DOTALL,
)
# Most texts have none of these signs, and this search is many times as quick as the one above.
_MAY_HOLD_ONE = regex.compile(r"[@<&\]]|://|\.\w|[bB]-")
UNSPACED_SCRIPT = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def addresses_and_markup(text: str) -> Iterator[tuple[int, int]]:
    if _MAY_HOLD_ONE.search(text):
        yield from (match.span() for match in _ADDRESSES_AND_MARKUP.finditer(text))


@functools.cache
def phrase_pattern(phrase: str) -> regex.Pattern[str]:
    """Match the phrase in any case and spacing, with either apostrophe, and inside a word too."""
    body = r"\s+".join(map(regex.escape, phrase.split()))
    body = regex.sub("['’]", "['’]", body)
    if len(phrase) <= 2 and phrase.isalnum() and not UNSPACED_SCRIPT.search(phrase):
        body = rf"\b{body}\b"  # "I" or "no" would otherwise protect half of all words
    return regex.compile(body, regex.IGNORECASE)
