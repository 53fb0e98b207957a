"""BERTScore F1, as bert-score 0.3.13 computed it on transformers 4: no idf, no rescaling.

On transformers 5 that library tokenises RoBERTa's first word differently and cuts long texts, both in silence. So only
its table of layers is used here; tests hold the scores equal to its own.
"""

from collections.abc import Sequence
from typing import Any

import torch
from bert_score.utils import model2layers
from transformers import AutoConfig, AutoModel

from augcheck.errors import require
from augcheck.io import store
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import inference_tokens
from augcheck.nn.families import has_walk
from augcheck.nn.forward import token_states
from augcheck.nn.hardware import Hardware, without_overflow
from augcheck.nn.loading import from_pretrained, load_tokenizer, read_config, require_weights, window

_CPU_BATCH_TOKENS = 1024
Embedded = tuple[torch.Tensor, torch.Tensor]  # unit vectors of a text's tokens, and which are not special tokens


def _tuned_layer(name: str) -> int | None:
    """bert-score's table lacks some cased models, bert-base-cased among them. They take their uncased twin's layer."""
    short = name.split("/")[-1]
    return next(filter(None, map(model2layers.get, (name, short, short.replace("-cased", "-uncased")))), None)


class _HalfLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input.to(self.weight.dtype)).float()


class BertScore:
    perfect = 1.0

    def __init__(self, name: str, layer: int | None, hardware: Hardware) -> None:
        hardware = without_overflow(read_config(name), hardware)
        config = from_pretrained(AutoConfig, name)
        depth = config.num_hidden_layers
        layer = layer or min(_tuned_layer(name) or depth, depth)
        require(layer <= depth, f"{name} has {depth} layers. Lower --bertscore_layer.")
        config.num_hidden_layers = layer
        model = from_pretrained(AutoModel, name, config=config, dtype=torch.float32)
        self._model = model.get_encoder() if config.is_encoder_decoder else model
        require_weights(self._model, name)
        self._model.to(hardware.device).eval()
        # Only the feed-forward layers, two thirds of the work. With attention in bf16 too, single rows move by 0.004.
        for module in self._model.requires_grad_(False).modules():
            if type(module) is torch.nn.Linear and module.in_features != module.out_features:
                module.to(hardware.dtype).__class__ = _HalfLinear
        spaced = config.model_type in ("roberta", "gpt2")
        self._tokenizer = load_tokenizer(name, **{"add_prefix_space": True} if spaced else {})
        self._window, self._packed = window(self._tokenizer, config), has_walk(config)
        self._batch_tokens = inference_tokens(_CPU_BATCH_TOKENS, hardware.device)
        self.signature = f"bertscore|{store.identify(name)}|layer:{layer}|f1|no-idf|no-rescale|{hardware.precision}"

    def _hidden(self, ids: list[list[int]]) -> Sequence[torch.Tensor]:
        pad_id = self._tokenizer.pad_token_id or 0  # padding is masked, so any token serves where there is none
        return token_states(self._model, ids, None, pad_id).split([len(row) for row in ids])

    def _embed(self, texts: list[str]) -> dict[str, Embedded]:
        """A long text goes through in consecutive windows."""
        encoded = self._tokenizer(
            [text.strip() for text in texts],
            truncation=True,
            max_length=self._window,
            return_overflowing_tokens=True,
            return_special_tokens_mask=True,
            split_special_tokens=True,
        )
        ids = encoded["input_ids"]
        states: dict[int, torch.Tensor] = {}
        for batch in by_length([len(row) for row in ids], self._batch_tokens, padded=not self._packed):
            states.update(zip(batch, self._hidden([ids[i] for i in batch]), strict=True))
        windows: dict[str, list[int]] = {}
        for i, number in enumerate(encoded["overflow_to_sample_mapping"]):
            windows.setdefault(texts[number], []).append(i)
        return {
            text: (
                torch.nn.functional.normalize(torch.cat([states.pop(i) for i in parts]), dim=1),
                torch.tensor([not special for i in parts for special in encoded["special_tokens_mask"][i]]),
            )
            for text, parts in windows.items()
        }

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        embedded = self._embed(list(dict.fromkeys(text for pair in pairs for text in pair)))
        scores = []
        for old, new in pairs:
            precision, recall = _matched(embedded[new], embedded[old]), _matched(embedded[old], embedded[new])
            scores.append(2 * precision * recall / (precision + recall))
        return torch.stack(scores).nan_to_num(0.0).clamp(max=self.perfect).tolist()


def _matched(text: Embedded, other: Embedded) -> Any:
    """The mean similarity of each word piece to its best match, which may be a special token."""
    blocks = text[0].split(1024)  # two long texts would otherwise need gigabytes
    return torch.cat([(block @ other[0].T).amax(1) for block in blocks])[text[1]].mean()
