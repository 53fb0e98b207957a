"""A model under its own classification head: as it was pretrained, and once it is a classifier."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModelForSequenceClassification,
    set_seed,
)

from augcheck.data.target import Target
from augcheck.errors import listing, require
from augcheck.learners.classifier import Classifier
from augcheck.learners.finetune import fast
from augcheck.learners.finetune.batches import Collator, Route
from augcheck.nn import private
from augcheck.nn.attention import without_cudnn_attention
from augcheck.nn.budgets import training_tokens
from augcheck.nn.encoding import Texts, Tokeniser
from augcheck.nn.hardware import Hardware
from augcheck.nn.loading import from_pretrained, load_classifier_tokenizer, window

DEFAULT_MAX_LENGTH = 512


class PretrainedClassifier:
    """`new_model` gives a model to train, and `notes` says what the user should know."""

    def __init__(self, name: str, target: Target, max_length: int | None) -> None:
        self.name, labels = name, target.names
        self.notes: list[str] = []
        self.config = from_pretrained(AutoConfig, name)
        require(
            type(self.config) in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
            f"{name} is a {self.config.model_type} model, for which transformers has no text classification head. "
            "Choose another --model.",
        )
        self.tokenizer = load_classifier_tokenizer(name)
        # XLNet's head reads the last position. Other heads expect padding on the right, as default positions do.
        self.tokenizer.padding_side = "left" if getattr(self.config, "summary_type", None) == "last" else "right"
        limit = window(self.tokenizer, self.config)
        require((max_length or 0) <= limit, f"{name} reads {limit} tokens at most. Lower --max_seq_length.")
        self.tokenise = Tokeniser(self.tokenizer, max_length or min(limit, DEFAULT_MAX_LENGTH))

        old_labels = [str(label) for _, label in sorted(self.config.id2label.items())]
        self._configure(labels, target.is_multi_label)
        self._model, report = from_pretrained(
            AutoModelForSequenceClassification,
            name,
            config=self.config,
            dtype=torch.float32,  # not the checkpoint's: master weights in half precision would lose updates
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        self.config = self._model.config
        self._new = {*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])}
        require(
            len(self._new) < len(self._model.state_dict()) / 2,
            f"Most weights in {name} do not fit its config.json. Save the model again with save_pretrained.",
        )
        self._adopt_head(old_labels, labels, report["missing_keys"])

    def _configure(self, labels: Sequence[str], is_multi_label: bool) -> None:
        self.config.id2label = dict(enumerate(labels))
        self.config.label2id = {label: index for index, label in enumerate(labels)}
        self.config.problem_type = "multi_label_classification" if is_multi_label else "single_label_classification"
        # A composite model, such as Gemma 3, keeps these in the configuration of its text part.
        for config in self.config, self.config.get_text_config():
            config.pad_token_id = self.tokenizer.pad_token_id
            config.use_cache = False
        if self.config.model_type == "xlnet":
            self.config.use_mems_eval = False  # its kind of cache, which breaks batches in `pipeline`

    def _adopt_head(self, old_labels: list[str], labels: Sequence[str], missing: Sequence[str]) -> None:
        """Keep an output layer that the checkpoint brings only if its classes are ours by name."""
        body = set(self._model.base_model.modules())
        layer_name, layer = [
            (name, module)
            for name, module in self._model.named_modules()
            if isinstance(module, torch.nn.Linear) and module.out_features == len(labels) and module not in body
        ][-1]
        if f"{layer_name}.weight" in missing:
            return
        old, ours = ([label.casefold() for label in names] for names in (old_labels, labels))
        listed = listing(old_labels)
        if sorted(old) == sorted(set(ours)) and len(old) == len(ours):
            order = [old.index(label) for label in ours]
            for parameter in layer.parameters():
                parameter.data = parameter.data[order]
            self.notes.append(f"{self.name} has a head for these classes ({listed}). It is kept, matched by name.")
        else:
            self._new |= {f"{layer_name}.{name}" for name, _ in layer.named_parameters()}
            self.notes.append(f"{self.name} has a head for other classes ({listed}). A new head is made.")

    def new_model(self, seed: int, last_use: bool) -> Any:
        """Return the pretrained weights under a head drawn from `seed`, whatever ran before."""
        model = self._model if last_use else copy.deepcopy(self._model)
        set_seed(seed)
        private.initialise(model, self._new)
        return model


class StockClassifier(Classifier):
    def __init__(self, target: Target, model: Any, tokenise: Tokeniser, hardware: Hardware, route: Route) -> None:
        super().__init__(target)
        self.model, self._tokenise, self._hardware = model, tokenise, hardware
        self.collator = Collator(
            route, training_tokens(model, hardware.device), hardware.device, target, tokenise.tokenizer
        )

    @classmethod
    def load(cls, folder: Path, target: Target, hardware: Hardware) -> StockClassifier:
        tokenizer = load_classifier_tokenizer(str(folder))
        options = {"dtype": torch.float32, "use_safetensors": True}
        model = from_pretrained(AutoModelForSequenceClassification, str(folder), **options)
        require(model.config.num_labels == len(target), f"{folder} is damaged: its labels do not fit its head.")
        tokenise = Tokeniser(tokenizer, window(tokenizer, model.config))
        return cls(target, model.to(hardware.device), tokenise, hardware, Route.GROUPED)

    def scores(self, texts: Sequence[Texts]) -> np.ndarray:
        hardware, parts = self._hardware, self.collator.parts(self._tokenise(texts))
        with (
            fast.installed(self.model.eval(), self.collator.route),
            without_cudnn_attention(),
            torch.autocast(hardware.device, hardware.dtype, enabled=hardware.precision != "fp32"),
        ):
            return self.collator.logits(self.model, parts).cpu().numpy()

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return sum(row.is_cut for row in self._tokenise(texts))

    def save(self, folder: Path) -> None:
        """Write a folder that `transformers.pipeline` loads alone."""
        self.model.save_pretrained(folder)
        tokenizer = copy.deepcopy(self._tokenise.tokenizer)
        tokenizer.model_max_length = self._tokenise.max_length  # so that `truncation=True` cuts where training did
        tokenizer.save_pretrained(folder)
