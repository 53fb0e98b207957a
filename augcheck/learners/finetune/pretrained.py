"""A pretrained model under a classification head, loaded once for any number of runs."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModelForSequenceClassification,
    set_seed,
)

from augcheck.errors import require
from augcheck.nn import private
from augcheck.nn.encoding import Encoder
from augcheck.nn.loading import fetching, load_classifier_tokenizer, window

DEFAULT_MAX_LENGTH = 512


class PretrainedClassifier:
    """`encode` tokenises examples, `new_model` gives a model to train, and `notes` says what the user should know."""

    def __init__(self, name: str, labels: Sequence[str], max_length: int | None) -> None:
        self.name = name
        self.notes: list[str] = []
        with fetching(name):
            self.config = AutoConfig.from_pretrained(name)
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
        self.encode = Encoder(self.tokenizer, max_length or min(limit, DEFAULT_MAX_LENGTH))

        old_labels = [str(label) for _, label in sorted(self.config.id2label.items())]
        self._configure(labels)
        with fetching(name):
            self._model, report = AutoModelForSequenceClassification.from_pretrained(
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

    def _configure(self, labels: Sequence[str]) -> None:
        self.config.id2label = dict(enumerate(labels))
        self.config.label2id = {label: index for index, label in enumerate(labels)}
        self.config.problem_type = "single_label_classification"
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
        listed = ", ".join(old_labels[:8]) + (", ..." if len(old_labels) > 8 else "")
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

    def save(self, model: Any, folder: Path) -> None:
        """Write a folder that `transformers.pipeline` loads alone."""
        model.save_pretrained(folder)
        tokenizer = copy.deepcopy(self.tokenizer)
        tokenizer.model_max_length = self.encode.max_length  # so that `truncation=True` cuts where training did
        tokenizer.save_pretrained(folder)
