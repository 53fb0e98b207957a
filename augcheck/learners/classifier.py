"""A trained classifier. A study scores it, `best/model` holds it, and `predict` and `api.load` use it."""

import threading
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from augcheck.errors import UserError, require
from augcheck.learners.review import Review
from augcheck.nn.encoding import Texts

if TYPE_CHECKING:  # an export has a copy of this module, and none of these
    from augcheck.data.corpus import Columns
    from augcheck.data.target import Target

EMBEDDING = "embedding"  # the view of a text that a sentence encoder was trained to give
_ROWS_AT_ONCE = 2_000


def composed(texts: Iterable[Texts]) -> list[Texts]:
    """In Unicode's composed form, so that a Korean syllable or an accent reads the same however it is stored."""
    return [
        (first and unicodedata.normalize("NFC", first), unicodedata.normalize("NFC", text)) for first, text in texts
    ]


class Answer(NamedTuple):
    prediction: Any  # typed as the labels were. For several labels a row it is a list
    confidence: float  # the probability that the label is right, if the text is like the training rows
    needs_review: bool | None  # None from a classifier that a release before 0.4 saved


class Classifier(ABC):
    review: Review | None = None
    columns: Columns | None = None  # of the file that it was trained on, if that is known
    text_columns: Sequence[str] = ()  # those of them that it reads, in their order in a pair
    lock: AbstractContextManager[Any] = threading.Lock()  # the libraries' settings are the whole process's
    learned_composed_texts = True  # those that releases before 0.3 saved learned their texts as they came

    def __init__(self, target: Target) -> None:
        self.target = target
        self.facts: dict[str, Any] = {}  # what all_results.json records of its training

    @abstractmethod
    def scores(self, texts: Sequence[Texts]) -> np.ndarray:
        """Each class's logit, for each of one or more texts."""

    def scores_and_embeddings(
        self, texts: Sequence[Texts], parts: Sequence[int]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """From the same pass, also the embeddings by the encoders of these parts, if it is made of parts."""
        return self.scores(texts), []

    def frozen_parts(self) -> list[int]:
        """One part for each of its encoders that training has not changed."""
        return []

    def embeddings(self, texts: Sequence[Texts], parts: Sequence[int]) -> list[np.ndarray]:
        return []

    @abstractmethod
    def count_cut(self, texts: Sequence[Texts]) -> int:
        """How many of the texts go on past what the classifier reads."""

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.target.values or self.target.names)

    def predict(self, texts: Iterable[str | Sequence[str]]) -> list[Any]:
        """The label of each text, or of each pair of texts."""
        return [answer.prediction for answer in self.answers(texts)]

    def answers(self, texts: Iterable[str | Sequence[str]]) -> list[Answer]:
        """Each text's label, with its confidence and whether it needs review."""
        target, review = self.target, self.review
        scores, trust = self.scores_and_trust(self._read(texts), review)
        answers = []
        for label, confidence, own in zip(
            target.labels(target.decide(scores)), target.confidence(scores).tolist(), trust.tolist(), strict=True
        ):
            answer = Answer(target.value(label), confidence, own < review.threshold if review else None)
            if review and answer.needs_review and review.out_of_scope is not None:
                answer = answer._replace(
                    prediction=[review.out_of_scope] if target.is_multi_label else review.out_of_scope
                )
            answers.append(answer)
        return answers

    def scores_and_trust(self, texts: Sequence[Texts], review: Review | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Of any number of texts. Without a `review`, every text has all trust."""
        target, trust = self.target, np.ones(len(texts))
        scores = np.empty((len(texts), len(target)), np.float32)
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            with self.lock:
                scores[rows], embeddings = self.scores_and_embeddings(texts[rows], review.parts if review else ())
            if review:
                trust[rows] = review.trust(texts[rows], scores[rows], embeddings, target)
        return scores, trust

    def predict_proba(self, texts: Iterable[str | Sequence[str]]) -> np.ndarray:
        """The probability of each of `classes_`."""
        return self.target.probabilities(self.decision_function(texts))

    def decision_function(self, texts: Iterable[str | Sequence[str]]) -> np.ndarray:
        return self.scores_and_trust(self._read(texts))[0]

    def _read(self, texts: Any) -> list[Texts]:
        require(not isinstance(texts, str | Mapping), "Give a list of texts, such as ['a text'].")
        if hasattr(texts, "iloc") and hasattr(texts, "columns"):  # going through a DataFrame would give their names
            has_ours = self.text_columns and set(self.text_columns) <= set(texts.columns)
            texts = np.asarray(texts[list(self.text_columns)] if has_ours else texts)
        if isinstance(texts, np.ndarray) and texts.shape[1:] == (1,):
            texts = texts[:, 0]
        given = [self._checked(text) for text in texts]
        return composed(given) if self.learned_composed_texts else given

    def _checked(self, text: Any) -> Texts:
        is_pair = isinstance(text, list | tuple | np.ndarray) and len(text) == 2
        parts = list(text) if is_pair else [text]
        require(all(isinstance(part, str) for part in parts), f"{text!r:.60} is neither a text nor a pair of texts.")
        if self.text_columns and len(self.text_columns) != len(parts):
            raise UserError(f"This classifier takes {'single' if is_pair else 'pairs of'} texts, not {text!r:.60}.")
        return (parts[0], parts[1]) if is_pair else (None, parts[0])


@dataclass(frozen=True)
class LinearHead:
    weight: np.ndarray  # classes by features
    bias: np.ndarray

    def __call__(self, features: Any) -> np.ndarray:
        return np.asarray(features @ self.weight.T + self.bias, np.float32)

    def times(self, factor: float, plus: np.ndarray | float = 0.0) -> LinearHead:
        return LinearHead(self.weight * factor, self.bias * factor + plus)

    def split(self, widths: Sequence[int]) -> list[LinearHead]:
        """A head for each block of features. Their scores add up to this head's."""
        weights = np.split(self.weight, np.cumsum(widths)[:-1], axis=1)
        return [LinearHead(weight, self.bias / len(widths)) for weight in weights]


class Reader(Protocol):
    """Turns texts into features: a TF-IDF vocabulary or an encoder. One pass can give several views of a text."""

    def features(self, texts: Sequence[Texts], views: Collection[str]) -> dict[str, Any]: ...

    def count_cut(self, texts: Sequence[Texts]) -> int: ...

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Part:
    reader: Reader
    view: str
    head: LinearHead
    is_frozen_encoder: bool = False  # known only to the learner that fitted it


class LinearClassifier(Classifier):
    """The sum of linear heads over readers' features: TF-IDF, frozen and fine-tuned encoders, and any blend of them."""

    def __init__(self, target: Target, parts: Sequence[Part]) -> None:
        super().__init__(target)
        self.parts = list(parts)

    @classmethod
    def blend(
        cls, members: Sequence[Classifier], weights: Sequence[float], offsets: Sequence[float]
    ) -> LinearClassifier:
        parts = []
        for member, weight in zip(members, weights, strict=True):
            assert isinstance(member, LinearClassifier)
            parts += [replace(part, head=part.head.times(weight)) for part in member.parts]
        return cls(members[0].target, [replace(parts[0], head=parts[0].head.times(1, np.array(offsets))), *parts[1:]])

    def by_reader(self) -> dict[Reader, list[Part]]:
        grouped = defaultdict(list)
        for part in self.parts:
            grouped[part.reader].append(part)
        return grouped

    def scores(self, texts: Sequence[Texts]) -> np.ndarray:
        return self.scores_and_embeddings(texts, ())[0]

    def scores_and_embeddings(
        self, texts: Sequence[Texts], parts: Sequence[int]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        total, embeddings = np.zeros((len(texts), len(self.target)), np.float32), dict[Reader, Any]()
        for reader, own in self.by_reader().items():
            features = reader.features(texts, {part.view for part in own})
            embeddings[reader] = features.get(EMBEDDING)
            for part in own:
                total += part.head(features[part.view])
        return total, [embeddings[self.parts[number].reader] for number in parts]

    def frozen_parts(self) -> list[int]:
        return list({part.reader: number for number, part in enumerate(self.parts) if part.is_frozen_encoder}.values())

    def embeddings(self, texts: Sequence[Texts], parts: Sequence[int]) -> list[np.ndarray]:
        return [self.parts[number].reader.features(texts, [EMBEDDING])[EMBEDDING] for number in parts]

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return max(reader.count_cut(texts) for reader in self.by_reader())
