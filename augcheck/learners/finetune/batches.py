"""A batch of rows, as the parts that go through the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypedDict

import torch

from augcheck.data.corpus import Example
from augcheck.data.target import Label, Target
from augcheck.nn.batching import by_length, similar_lengths
from augcheck.nn.encoding import Tokenised, ids_and_types
from augcheck.nn.forward import padded


class Row(TypedDict):
    input_ids: list[int]  # under the name that Trainer's samplers look for
    tokenised: Tokenised
    label: Label


def labelled(tokenised: Sequence[Tokenised], examples: Sequence[Example]) -> list[Row]:
    pairs = zip(tokenised, examples, strict=True)
    return [Row(input_ids=own.ids, tokenised=own, label=example.label) for own, example in pairs]


class Route(Enum):
    """How rows go through a model."""

    PACKED = "without padding"
    GROUPED = "in groups of similar length"
    PLAIN = "padded"


@dataclass
class Part:
    """The rows of one forward pass, from short to long. Trainer passes this on untouched."""

    rows: list[Tokenised]
    places: list[int]  # where they stand in their batch


@dataclass
class Collator:
    """Splits a batch into parts of at most `max_tokens`."""

    route: Route
    max_tokens: int
    device: str
    target: Target
    tokenizer: Any

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        labels = self.target.tensor([row["label"] for row in rows])
        return {"parts": self.parts([row["tokenised"] for row in rows]), "labels": labels}

    def parts(self, rows: Sequence[Tokenised]) -> list[Part]:
        lengths, parts = [len(row.ids) for row in rows], []
        for group in similar_lengths(lengths, self.device) if self.route is Route.GROUPED else [range(len(rows))]:
            for chosen in by_length([lengths[i] for i in group], self.max_tokens, self.route is not Route.PACKED):
                places = [group[i] for i in chosen]
                parts.append(Part([rows[place] for place in places], places))
        return parts

    def inputs(self, part: Part, device: torch.device) -> dict[str, Any]:
        """The arguments of the model's forward pass."""
        if self.route is Route.PACKED:
            return {"part": part}
        return padded(*ids_and_types(part.rows), self.tokenizer.pad_token_id, device, self.tokenizer.padding_side)

    @torch.no_grad()
    def logits(self, model: Any, parts: Sequence[Part]) -> torch.Tensor:
        """Of a model with its own classification head, in the order of the batch."""
        found = torch.cat([model(**self.inputs(part, model.device)).logits.float() for part in parts])
        return found[torch.tensor([place for part in parts for place in part.places]).argsort()]
