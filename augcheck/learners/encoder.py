"""A pretrained model as a sentence encoder: texts in, vectors out.

sentence-transformers loads it, so it is pooled as it was trained to be. Any other model is pooled as that library
would: by the mean of its tokens, or by the last token of a decoder.
"""

import copy
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Transformer, WeightedLayerPooling

from augcheck.errors import require
from augcheck.learners.classifier import LinearHead
from augcheck.learners.views import LARGEST_HALF, pooled_layers
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import inference_tokens
from augcheck.nn.encoding import Texts, Tokenised, Tokeniser, ids_and_types
from augcheck.nn.forward import layer_states
from augcheck.nn.hardware import Hardware, without_overflow
from augcheck.nn.loading import load_classifier_tokenizer, load_sentence_model, require_readable, window
from augcheck.nn.shapes import BODY, config_of

_LONGEST = 512
_CPU_BATCH_TOKENS = 1024
_E5 = re.compile(r"(?:^|[/-])e5-(?:small|base|large)(?:-v2)?/?$")  # their cards ask for a prefix; their files do not


def load_encoder(name: str, hardware: Hardware, max_length: int | None = None, plain: bool = False) -> Encoder:
    hardware = without_overflow(config_of(name), hardware)
    model = load_sentence_model(name, hardware.device)
    if isinstance(model[0], Transformer):
        return TransformerEncoder(name, model, hardware, max_length, plain)
    return Encoder(name, model, hardware)


class Encoder:
    """Any model of sentence-transformers, such as a static one, through the library's own `encode`."""

    max_length: int | None = None

    def __init__(self, name: str, model: Any, hardware: Hardware) -> None:
        self.name, self.model, self.hardware = name, model, hardware
        self.prefix = model.prompts.get(model.default_prompt_name, "query: " if _E5.search(name) else "")

    def require_readable(self, texts: Sequence[Texts]) -> None:
        """Refuse texts that become mostly unknown tokens, if the model has such a token."""

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return 0

    def embed(self, texts: Sequence[Texts], with_layers: bool = False) -> dict[str, np.ndarray]:
        """Each text's `embedding` and, if asked, its pooled `layers`."""
        require(not with_layers, f"{self.name} has no layers. Use frozen:{self.name}.")
        joined = [" ".join(filter(None, pair)) for pair in texts]
        return {"embedding": self.model.encode(joined, prompt=self.prefix, show_progress_bar=False)}

    def save(self, folder: Path, head: LinearHead | None = None) -> None:
        """With a head, `SentenceTransformer(folder).encode(texts)` gives the classes' scores."""
        modules = self._modules_to_save()
        if head is not None:
            weight, bias = (torch.tensor(array, dtype=torch.float32) for array in (head.weight, head.bias))
            modules.append(Dense(weight.shape[1], len(bias), True, torch.nn.Identity(), weight, bias))
        prompts = {"prompts": {"text": self.prefix}, "default_prompt_name": "text"} if self.prefix else {}
        saved = SentenceTransformer(modules=modules, device=self.hardware.device, **prompts)
        saved.save(str(folder), create_model_card=False)

    def take_head(self) -> LinearHead:
        """Remove the head that `save` added, and return it."""
        layer = self.model.pop(-1).linear
        return LinearHead(layer.weight.numpy(force=True), layer.bias.numpy(force=True))

    def _modules_to_save(self) -> list[Any]:
        return list(self.model)


class TransformerEncoder(Encoder):
    """Its body runs without padding, and can be fine-tuned. The library's own modules then pool the tokens."""

    def __init__(self, name: str, model: Any, hardware: Hardware, max_length: int | None, plain: bool) -> None:
        super().__init__(name, model, hardware)
        self.plain, transformer, trained_length = plain, model[0], model.max_seq_length
        # A pooling that leaves the prompt out needs its length, as the library counts it.
        self._prompt_length = model.preprocess(["a"], prompt=self.prefix).get("prompt_length") if self.prefix else None
        # The library's tokenizer goes before ours is loaded, since a multilingual one takes 250 MB.
        normalizer = transformer.tokenizer.backend_tokenizer.normalizer if transformer.do_lower_case else None
        transformer.processor = transformer.input_formatter.processor = None
        body_name = str(Path(name, BODY)) if Path(name, BODY).is_dir() else name
        self.tokenizer = transformer.processor = load_classifier_tokenizer(body_name)
        if normalizer is not None:
            self.tokenizer.backend_tokenizer.normalizer = normalizer
        self.body = transformer.auto_model
        self.body.config.use_cache = False
        limit = window(self.tokenizer, self.body.config)
        require((max_length or 0) <= limit, f"{name} reads {limit} tokens at most. Lower --max_seq_length.")
        longest = _LONGEST if body_name == name else limit  # a saved encoder reads as far as it did in training
        self.max_length = max_length or min(limit, trained_length or limit, longest)
        self._tokenise = Tokeniser(self.tokenizer, self.max_length)
        self.pools_all_layers = any(isinstance(module, WeightedLayerPooling) for module in model)

    def with_body(self, body: Any) -> TransformerEncoder:
        """This encoder around a fine-tuned copy of its body."""
        encoder = copy.copy(self)
        encoder.body = body
        return encoder

    def require_readable(self, texts: Sequence[Texts]) -> None:
        require_readable(self.tokenizer, [text for pair in texts for text in pair if text], self.name)

    def tokenise(self, texts: Sequence[Texts]) -> list[Tokenised]:
        """A pair becomes one input, so that the model reads both texts together."""
        prefix = self.prefix
        return self._tokenise(
            [(None, prefix + text) if first is None else (prefix + first, text) for first, text in texts]
        )

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return sum(row.is_cut for row in self.tokenise(texts))

    def states(self, body: Any, rows: Sequence[Tokenised], layers: Sequence[int] = ()) -> list[torch.Tensor]:
        """The rows' tokens end to end, in each of `layers` and then in the last. `body` may be a part of our own."""
        with torch.autocast(self.hardware.device, self.hardware.dtype, enabled=self.hardware.precision != "fp32"):
            found = layer_states(body, *ids_and_types(rows), self.tokenizer.pad_token_id, layers, self.plain)
        return [states.float() for states in found]

    def vectors(self, body: Any, rows: Sequence[Tokenised], with_layers: bool = False) -> dict[str, torch.Tensor]:
        depth = body.config.get_text_config().num_hidden_layers
        pooled = pooled_layers(depth)
        below = list(range(depth)) if self.pools_all_layers else pooled[:-1] if with_layers else []
        states = dict(zip([*below, depth], self.states(body, rows, below), strict=True))
        lengths = [len(row.ids) for row in rows]
        found = {"embedding": self._embedding(list(states.values()), lengths)}
        if with_layers:
            blocks = torch.cat([_pool(states[layer], lengths) for layer in pooled], 1)
            found["layers"] = blocks.clamp(-LARGEST_HALF, LARGEST_HALF).half()  # which halves the cache
        return found

    def _embedding(self, layers: Sequence[torch.Tensor], lengths: list[int]) -> torch.Tensor:
        def in_rows(states: torch.Tensor) -> torch.Tensor:
            return torch.nn.utils.rnn.pad_sequence(list(states.split(lengths)), batch_first=True)

        mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        features: dict[str, Any] = {
            "token_embeddings": in_rows(layers[-1]),
            "attention_mask": mask.long().to(layers[-1].device, non_blocking=True),
        }
        if self._prompt_length is not None:
            features["prompt_length"] = self._prompt_length
        if self.pools_all_layers:
            features["all_layer_embeddings"] = [in_rows(states) for states in layers]
        for module in list(self.model)[1:]:
            features = module(features)
        return features["sentence_embedding"]

    @torch.no_grad()
    def in_batches[Result](
        self, rows: Sequence[Tokenised], compute: Callable[[list[Tokenised]], Sequence[Result]]
    ) -> list[Result]:
        """What `compute` gives for each row, worked out in batches of similar length."""
        results: dict[int, Result] = {}
        tokens = inference_tokens(_CPU_BATCH_TOKENS, self.hardware.device)
        for batch in by_length([len(row.ids) for row in rows], tokens, padded=self.plain):
            results.update(zip(batch, compute([rows[i] for i in batch]), strict=True))
        return [results[i] for i in range(len(rows))]

    def embed(self, texts: Sequence[Texts], with_layers: bool = False) -> dict[str, np.ndarray]:
        names = ["embedding", "layers"] if with_layers else ["embedding"]

        def compute(rows: list[Tokenised]) -> list[tuple[np.ndarray, ...]]:
            found = self.vectors(self.body, rows, with_layers)
            return list(zip(*(found[name].cpu().numpy() for name in names), strict=True))

        distinct = list(dict.fromkeys(texts))
        vectors_of = dict(zip(distinct, self.in_batches(self.tokenise(distinct), compute), strict=True))
        return {name: np.stack([vectors_of[pair][i] for pair in texts]) for i, name in enumerate(names)}

    def _modules_to_save(self) -> list[Any]:
        first, *others = self.model
        first = copy.deepcopy(first, {id(first.auto_model): self.body, id(self.tokenizer): self.tokenizer})
        first.max_seq_length = self.max_length
        # In a folder of its own, where `transformers.pipeline` cannot take it for a classifier and add a random head.
        first.save_in_root = False
        return [first, *others]


def _pool(states: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """Each row's mean, first token and maximum, as rows by 3 by width."""
    return torch.stack([torch.stack([row.mean(0), row[0], row.amax(0)]) for row in states.split(lengths)])
