"""A model and its tokenised texts, loaded once for any number of runs."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, set_seed

from augcheck.errors import require
from augcheck.finetune.encoding import Encoder
from augcheck.nn.loading import fetching, load_tokenizer, window

DEFAULT_MAX_LENGTH = 512


class Workbench:
    def __init__(self, name: str, labels: Sequence[str], max_length: int | None) -> None:
        self.tokenizer = load_tokenizer(name)
        self.tokenizer.padding_side = "right"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        with fetching(name):
            self._model, report = AutoModelForSequenceClassification.from_pretrained(
                name,
                dtype=torch.float32,  # not the checkpoint's: master weights in half precision would lose updates
                num_labels=len(labels),
                id2label=dict(enumerate(labels)),
                label2id={label: index for index, label in enumerate(labels)},
                problem_type="single_label_classification",
                pad_token_id=self.tokenizer.pad_token_id,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        self.config = self._model.config
        self.config.use_cache = False
        self._new = sorted({*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])})
        require(
            len(self._new) < len(self._model.state_dict()) / 2,
            f"Most weights in {name} do not fit its config.json. Save the model again with save_pretrained.",
        )
        limit = window(self.tokenizer, self.config)
        require((max_length or 0) <= limit, f"{name} reads {limit} tokens at most. Lower --max_seq_length.")
        self.encode = Encoder(self.tokenizer, max_length or min(limit, DEFAULT_MAX_LENGTH))

    def new_model(self, seed: int, last_use: bool) -> Any:
        """The pretrained weights under a head drawn from `seed`, whatever ran before."""
        model = self._model if last_use else copy.deepcopy(self._model)
        set_seed(seed)
        for name in dict.fromkeys(key.rpartition(".")[0] for key in self._new):
            module = model.get_submodule(name)
            for parameter in module.parameters(recurse=False):
                parameter._is_hf_initialized = False  # or transformers would skip it
            model._init_weights(module)
        return model
