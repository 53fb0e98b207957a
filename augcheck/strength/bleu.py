"""Sentence BLEU."""

from collections.abc import Sequence

from sacrebleu.metrics import BLEU


class Bleu:
    perfect = 100.0

    def __init__(self) -> None:
        # Without the effective order, a text of under four words scores 0 even against itself.
        self._bleu = BLEU(effective_order=True)
        self._bleu.sentence_score("a", ["a"])  # sacrebleu has no signature before its first score
        self.signature = f"bleu|mean of rows|{self._bleu.get_signature()}"

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        return [min(self._bleu.sentence_score(new, [old]).score, self.perfect) for old, new in pairs]
