"""Trainer, for batches that come in parts."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer_callback import PrinterCallback

from augcheck.finetune.batches import Collator, Part
from augcheck.nn.encoding import Row
from augcheck.nn.forward import padded


class PartsTrainer(Trainer):
    """A batch's parts go through the model one by one, each weighted by its rows: the step is that of the whole."""

    def __init__(self, model: Any, fast: bool, tokenizer: Any, **options: Any) -> None:
        # The stock heads take **kwargs but return a plain mean. Unless told so, Trainer does not divide by the
        # accumulation steps, and multiplies by the number of processes.
        model.accepts_loss_kwargs = False
        super().__init__(model, data_collator=Collator(padded=not fast), **options)
        self.fast, self.label_names, self._share = fast, ["labels"], 1.0
        self.pad_id, self.padding_side = tokenizer.pad_token_id, tokenizer.padding_side
        self.remove_callback(PrinterCallback)

    def _inputs(self, part: Part, labels: torch.Tensor) -> dict[str, Any]:
        if self.fast:
            return {"part": part, "labels": labels[part.rows]}
        inputs = padded(part.ids, part.types, self.pad_id, self.args.device, self.padding_side)
        return {**inputs, "labels": labels[part.rows]}

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        losses = []
        for part in inputs["parts"]:
            self._share = len(part.rows) / len(inputs["labels"])
            # Processes differ in their number of parts, so only the last may exchange gradients.
            with nullcontext() if part is inputs["parts"][-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, self._inputs(part, inputs["labels"])))
        return torch.stack(losses).sum()

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        return super().compute_loss(model, inputs) * self._share

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        labels = inputs["labels"].to(self.args.device)
        logits = labels.new_empty(len(labels), self.model.config.num_labels, dtype=torch.float32)
        with self.accelerator.autocast():  # one block for all parts, so that the weights are cast once
            for part in inputs["parts"]:
                logits[part.rows] = self.model(**self._inputs(part, labels)).logits.float()
        return torch.nn.functional.cross_entropy(logits, labels), logits, labels

    def get_test_dataloader(self, test_dataset: list[Row]) -> DataLoader:
        """In order and complete: Trainer's would follow the flags that shuffle and drop training rows."""
        loader: DataLoader = DataLoader(test_dataset, self.args.eval_batch_size, collate_fn=self.data_collator)  # type: ignore[arg-type]
        return self.accelerator.prepare(loader)

    def get_eval_dataloader(self, eval_dataset: list[Row] | None = None) -> DataLoader:
        return self.get_test_dataloader(
            sorted(eval_dataset or self.eval_dataset, key=lambda row: len(row["input_ids"]))
        )

    def logits(self, rows: list[Row]) -> np.ndarray:
        """Through `predict`, which unlike `evaluate` never shows its scores to early stopping."""
        order = np.argsort([len(row["input_ids"]) for row in rows], kind="stable")
        return self.predict([rows[i] for i in order]).predictions[np.argsort(order)]
