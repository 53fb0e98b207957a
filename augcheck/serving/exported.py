"""Load the classifier of an export."""

import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from augcheck.learners.classifier import LinearClassifier, LinearHead, Part
from augcheck.learners.light.encoder import EncoderSettings, LightEncoder, Step
from augcheck.learners.review import Review
from augcheck.learners.terms import Vocabulary
from augcheck.learners.views import Views

DESCRIPTION_FILE, HEADS_FILE, REVIEW_FILE = "classifier.json", "heads.safetensors", "review.safetensors"
GRAPH_FILE, TOKENIZER_FILE = "encoder.onnx", "tokenizer.json"  # in each encoder's folder
INPUTS = "input_ids", "attention_mask", "token_type_ids"


class OnnxEncoder(LightEncoder):
    def __init__(self, session: Any, tokenizer: Tokenizer, settings: EncoderSettings, steps: list[Step]) -> None:
        super().__init__(tokenizer, settings, steps)
        self.session = session

    def states(self, ids: np.ndarray, mask: np.ndarray, types: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, dict(zip(INPUTS, (ids, mask, types), strict=True)))


@dataclass(frozen=True)
class Classes:
    """The part of a `Target` that leads from scores to labels."""

    values: list[Any]
    cutoff: float | None  # the probability from which a tag is given. None if a text has one label

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_multi_label(self) -> bool:
        return self.cutoff is not None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self.is_multi_label:
            return np.exp(-np.logaddexp(0, -scores))
        return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Whether each text is given each class."""
        if self.cutoff is not None:
            return self.probabilities(scores) > self.cutoff
        return scores.argmax(1)[:, None] == np.arange(len(self))

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        probabilities = self.probabilities(scores.astype(np.float64))
        if self.is_multi_label:
            return np.where(self.decide(scores), probabilities, 1 - probabilities).prod(1)
        return probabilities.max(1)

    def indicators(self, decided: np.ndarray) -> np.ndarray:
        return decided

    def labels(self, decided: np.ndarray) -> list[np.ndarray]:
        return [np.flatnonzero(row) for row in decided]

    def value(self, given: Sequence[int]) -> Any:
        values = [self.values[number] for number in given]
        return values if self.is_multi_label else values[0]


def load_export(folder: Path, open_graph: Callable[[str], Any]) -> LinearClassifier:
    """`open_graph` takes the name of an ONNX file, and returns a session that can `run` it."""
    description, arrays = json.loads((folder / DESCRIPTION_FILE).read_bytes()), load_file(folder / HEADS_FILE)

    def head(number: int) -> LinearHead:
        return LinearHead(arrays[f"{number}.weight"], arrays[f"{number}.bias"])

    def reader(place: Path, encoder: dict[str, Any] | None) -> Views | Vocabulary:
        if encoder is None:
            return Vocabulary.load(place)
        session, tokenizer = open_graph(str(place / GRAPH_FILE)), Tokenizer.from_file(str(place / TOKENIZER_FILE))
        steps = [step if isinstance(step, str) else head(step) for step in encoder["steps"]]
        return Views(OnnxEncoder(session, tokenizer, EncoderSettings(**encoder["settings"]), steps))

    readers = {name: reader(folder / name, encoder) for name, encoder in description["readers"].items()}
    parts = [Part(readers[part["reader"]], part["view"], head(part["head"])) for part in description["parts"]]
    classes: Any = Classes(description["classes"], description["cutoff"])
    classifier = LinearClassifier(classes, parts)
    classifier.text_columns = description["text_columns"]
    classifier.learned_composed_texts = description["learned_composed_texts"]
    classifier.lock = nullcontext()  # a session serves several threads at once
    if description["review"]:
        classifier.review = Review(**description["review"] | load_file(folder / REVIEW_FILE))
    return classifier
