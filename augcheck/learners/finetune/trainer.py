"""Trainer, for batches that come in parts."""

from contextlib import nullcontext
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer_callback import PrinterCallback

from augcheck.learners.finetune.batches import Collator, Row
from augcheck.learners.finetune.optimiser import ClippedAdamW, Masters


class PartsTrainer(Trainer):
    """A batch's parts go through the model one by one, each weighted by its rows: the step is that of the whole."""

    def __init__(self, model: Any, collator: Collator, **options: Any) -> None:
        # The stock heads take **kwargs but return a plain mean. Unless told so, Trainer does not divide by the
        # accumulation steps, and multiplies by the number of processes.
        model.accepts_loss_kwargs = False
        super().__init__(model, data_collator=collator, **options)
        self.label_names = ["labels"]
        self.losses: list[torch.Tensor] = []  # of each batch since the last evaluation
        self._share = 1.0
        self._counted_steps = 0
        self.remove_callback(PrinterCallback)

    def use_clipped_adamw(self, masters: Masters) -> None:
        """Take the place of Trainer's AdamW and of its clipping, with the settings of both."""
        _, options = self.get_optimizer_cls_and_kwargs(self.args)
        self.optimizer_cls_and_kwargs = ClippedAdamW, options | {"masters": masters}
        self.accelerator.clip_grad_norm_ = self.create_optimizer().clip

    def training_step(self, model: Any, inputs: dict[str, Any], num_items_in_batch: Any = None) -> torch.Tensor:
        parts, labels, losses = inputs["parts"], inputs["labels"], []
        if hasattr(self.model, "begin_batch"):  # its loss sets each row against the others
            self.model.begin_batch(parts, labels)
        for part in parts:
            self._share = len(part.places) / len(labels)
            own = self.data_collator.inputs(part, self.args.device) | {"labels": labels[part.places]}
            # Processes differ in their number of parts, so only the last may exchange gradients.
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, own))
        self.losses.append(torch.stack(losses).sum())
        return self.losses[-1]

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> torch.Tensor:
        return super().compute_loss(model, inputs) * self._share

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        """Add the mean training loss since the last evaluation, so that stopping does not depend on what is logged."""
        output = super().evaluation_loop(*args, **kwargs)
        if self.losses:
            total = self.accelerator.reduce(torch.stack(self.losses).sum(), "mean").item()
            output.metrics["eval_train_loss"] = total / (self.state.global_step - self._counted_steps)
            self.losses, self._counted_steps = [], self.state.global_step
        return output

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        labels = inputs["labels"].to(self.args.device)
        with self.accelerator.autocast():  # one block for all parts, so that the weights are cast once
            logits = self.data_collator.logits(self.model, inputs["parts"])
        return self.data_collator.target.loss(logits, labels).mean(), logits, labels

    def get_eval_dataloader(self, eval_dataset: list[Row] | None = None) -> DataLoader:
        """Load every row. Trainer's loader would follow the flags that shuffle and drop training rows."""
        rows: Any = sorted(eval_dataset or self.eval_dataset, key=lambda row: len(row["input_ids"]))
        return self.accelerator.prepare(DataLoader(rows, self.args.eval_batch_size, collate_fn=self.data_collator))
