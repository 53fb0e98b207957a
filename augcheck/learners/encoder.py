"""A pretrained model as a sentence encoder: texts in, one vector each out.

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
from sentence_transformers.sentence_transformer.modules import Dense

from augcheck.data.corpus import Example
from augcheck.errors import require
from augcheck.learners.linear import LinearHead
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import inference_tokens
from augcheck.nn.encoding import Encoder, Row
from augcheck.nn.forward import padded, token_states
from augcheck.nn.hardware import Hardware
from augcheck.nn.loading import fetching, load_classifier_tokenizer, require_readable, window

_LONGEST = 512
_BODY = "0_Transformer"  # where `save` puts the pretrained model and its tokenizer
_CPU_BATCH_TOKENS = 1024
_E5 = re.compile(r"(?:^|[/-])e5-(?:small|base|large)(?:-v2)?/?$")  # their cards ask for a prefix; their files do not


class SentenceEncoder:
    def __init__(self, name: str, hardware: Hardware, max_length: int | None = None, plain: bool = False) -> None:
        self.name, self.hardware, self._plain = name, hardware, plain
        body_name = str(Path(name, _BODY)) if Path(name, _BODY).is_dir() else name
        with fetching(name):
            self.model = SentenceTransformer(name, device=hardware.device, model_kwargs={"dtype": torch.float32})
        self.model.eval().requires_grad_(False)
        trained_length = self.model.max_seq_length
        # The library's tokenizer goes before ours is loaded, since a multilingual one takes 250 MB.
        transformer = self.model[0]
        transformer.processor = transformer.input_formatter.processor = None
        self.tokenizer = transformer.processor = load_classifier_tokenizer(body_name)
        self.body = transformer.auto_model
        self.body.config.use_cache = False
        limit = window(self.tokenizer, self.body.config)
        require((max_length or 0) <= limit, f"{name} reads {limit} tokens at most. Lower --max_seq_length.")
        self.max_length = max_length or min(limit, trained_length or limit, _LONGEST)
        self.prefix = self.model.prompts.get(self.model.default_prompt_name, "query: " if _E5.search(name) else "")
        self._encode = Encoder(self.tokenizer, self.max_length)

    def require_readable(self, examples: Sequence[Example]) -> None:
        require_readable(
            self.tokenizer, [text for row in examples for text in (row.first, row.text) if text], self.name
        )

    def tokenise(self, examples: Sequence[Example]) -> list[Row]:
        """A pair becomes one input, so that the model reads both texts together."""
        return self._encode(
            [
                row._replace(text=self.prefix + row.text)
                if row.first is None
                else row._replace(first=self.prefix + row.first)
                for row in examples
            ]
        )

    def token_states(self, body: Any, rows: Sequence[Row]) -> Sequence[torch.Tensor]:
        """Each row's last hidden states."""
        ids = [row["input_ids"] for row in rows]
        types = None if rows[0]["token_type_ids"] is None else [row["token_type_ids"] for row in rows]
        with torch.autocast(self.hardware.device, self.hardware.dtype, enabled=self.hardware.precision != "fp32"):
            if self._plain:
                states = body(**padded(ids, types, self.tokenizer.pad_token_id, body.device)).last_hidden_state
                return [state[: len(row)].float() for state, row in zip(states, ids, strict=True)]
            return token_states(body, ids, types, self.tokenizer.pad_token_id).float().split(list(map(len, ids)))

    def vectors(self, body: Any, rows: Sequence[Row]) -> torch.Tensor:
        """`body` is this encoder's own, or a copy of it in training."""
        states = self.token_states(body, rows)
        lengths = torch.tensor([len(state) for state in states])
        mask = (torch.arange(int(lengths.max())) < lengths[:, None]).to(states[0].device, non_blocking=True)
        features = {
            "token_embeddings": torch.nn.utils.rnn.pad_sequence(list(states), True),
            "attention_mask": mask.long(),
        }
        for module in list(self.model)[1:]:
            features = module(features)
        return features["sentence_embedding"]

    @torch.no_grad()
    def in_batches(self, rows: Sequence[Row], compute: Callable[[list[Row]], Any]) -> list[torch.Tensor]:
        """What `compute` gives for each row, worked out in batches of similar length."""
        results: dict[int, torch.Tensor] = {}
        tokens = inference_tokens(_CPU_BATCH_TOKENS, self.hardware.device)
        for batch in by_length([len(row["input_ids"]) for row in rows], tokens, padded=self._plain):
            results.update(zip(batch, compute([rows[i] for i in batch]), strict=True))
        return [results[i] for i in range(len(rows))]

    def embed(self, examples: Sequence[Example]) -> np.ndarray:
        """Return one vector for each example. A text that occurs again is not embedded again."""
        distinct = {(row.first, row.text): row for row in examples}
        vectors = self.in_batches(self.tokenise(list(distinct.values())), lambda rows: self.vectors(self.body, rows))
        vector_of = dict(zip(distinct, vectors, strict=True))
        return torch.stack([vector_of[row.first, row.text] for row in examples]).cpu().numpy()

    def save(self, folder: Path, body: Any = None, head: LinearHead | None = None) -> None:
        """With a head, `SentenceTransformer(folder).encode(texts)` gives the logits."""
        modules = list(self.model)
        not_copied = {id(self.body): body or self.body, id(self.tokenizer): self.tokenizer}
        first = modules[0] = copy.deepcopy(modules[0], not_copied)
        first.max_seq_length = self.max_length
        # In a folder of its own, where `transformers.pipeline` cannot take it for a classifier and add a random head.
        first.save_in_root = False
        if head is not None:
            weight, bias = (torch.tensor(array, dtype=torch.float32) for array in (head.weight, head.bias))
            modules.append(Dense(weight.shape[1], len(bias), True, torch.nn.Identity(), weight, bias))
        prompts = {"prompts": {"text": self.prefix}, "default_prompt_name": "text"} if self.prefix else {}
        saved = SentenceTransformer(modules=modules, device=self.hardware.device, **prompts)
        saved.save(str(folder), create_model_card=False)
