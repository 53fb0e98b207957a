"""Trainer, for batches that come in parts."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.integrations import TensorBoardCallback
from transformers.trainer_callback import PrinterCallback

from augcheck.learners.finetune.batches import Collator, Part, Route
from augcheck.nn.encoding import Row
from augcheck.nn.forward import padded


class PartsTrainer(Trainer):
    """A batch's parts go through the model one by one, each weighted by its rows: the step is that of the whole."""

    def __init__(self, model: Any, collator: Collator, tokenizer: Any, **options: Any) -> None:
        # The stock heads take **kwargs but return a plain mean. Unless told so, Trainer does not divide by the
        # accumulation steps, and multiplies by the number of processes.
        model.accepts_loss_kwargs = False
        super().__init__(model, data_collator=collator, **options)
        self.label_names = ["labels"]
        self.pad_id, self.padding_side = tokenizer.pad_token_id, tokenizer.padding_side
        self._share = 1.0
        self._losses: list[torch.Tensor] = []
        self._counted_steps = 0
        self.remove_callback(PrinterCallback)

    def _tensor(self, values: list[int]) -> torch.Tensor:
        return torch.tensor(values).to(self.args.device, non_blocking=True)

    def _inputs(self, part: Part) -> dict[str, Any]:
        if self.data_collator.route is Route.PACKED:
            return {"part": part}
        return padded(part.ids, part.types, self.pad_id, self.args.device, self.padding_side)

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        losses = []
        for part in inputs["parts"]:
            self._share = len(part.rows) / len(inputs["labels"])
            # Processes differ in their number of parts, so only the last may exchange gradients.
            with nullcontext() if part is inputs["parts"][-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, self._inputs(part) | {"labels": self._tensor(part.labels)}))
        self._losses.append(torch.stack(losses).sum())
        return self._losses[-1]

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        """Add the mean training loss since the last evaluation, so that stopping does not depend on what is logged."""
        output = super().evaluation_loop(*args, **kwargs)
        if self._losses and kwargs["metric_key_prefix"] == "eval":
            total = self.accelerator.reduce(torch.stack(self._losses).sum(), "mean").item()
            output.metrics["eval_train_loss"] = total / (self.state.global_step - self._counted_steps)
            self._losses, self._counted_steps = [], self.state.global_step
        return output

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        return super().compute_loss(model, inputs) * self._share

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        labels = inputs["labels"].to(self.args.device)
        logits = labels.new_empty(len(labels), self.model.config.num_labels, dtype=torch.float32)
        with self.accelerator.autocast():  # one block for all parts, so that the weights are cast once
            for part in inputs["parts"]:
                logits[self._tensor(part.rows)] = self.model(**self._inputs(part)).logits.float()
        return torch.nn.functional.cross_entropy(logits, labels), logits, labels

    def get_test_dataloader(self, test_dataset: list[Row]) -> DataLoader:
        """Load every row in order. Trainer's loader would follow the flags that shuffle and drop training rows."""
        loader: DataLoader = DataLoader(test_dataset, self.args.eval_batch_size, collate_fn=self.data_collator)  # type: ignore[arg-type]
        return self.accelerator.prepare(loader)

    def get_eval_dataloader(self, eval_dataset: list[Row] | None = None) -> DataLoader:
        return self.get_test_dataloader(
            sorted(eval_dataset or self.eval_dataset, key=lambda row: len(row["input_ids"]))
        )

    def predict_and_track(self, rows: list[Row]) -> np.ndarray:
        """Return the rows' logits, and give trackers their scores. Unlike `evaluate`, early stopping sees none."""
        order = np.argsort([len(row["input_ids"]) for row in rows], kind="stable")
        output = self.predict([rows[i] for i in order])
        for callback in self.callback_handler.callbacks:
            # TensorBoard's callback ignores `predict`, and has closed its file by now.
            if isinstance(callback, TensorBoardCallback):
                callback.on_log(self.args, self.state, self.control, logs=output.metrics)
                callback.on_train_end(self.args, self.state, self.control)
        return output.predictions[np.argsort(order)]
