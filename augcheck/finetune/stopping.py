"""Early stopping that waits for learning to start, and restores the best weights from memory."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import EarlyStoppingCallback

ABOVE_CHANCE = 0.1  # validation macro-F1 this far above a guesser's shows that learning has started
BELOW_PRIOR = 0.9  # so does a training loss under this share of a guesser's


class StopAtBest(EarlyStoppingCallback):
    """Trainer's own `load_best_model_at_end` writes a checkpoint per epoch, and skips LayerNorm when it reloads
    a model whose checkpoint calls those tensors `gamma` and `beta`, as `bert-base-cased` does.
    """

    early_stopping_patience_counter: int

    def __init__(self, patience: int, labels: Sequence[int], report: Callable[[dict[str, float]], None]) -> None:
        super().__init__(patience)
        shares = [count / len(labels) for count in Counter(labels).values()]
        self.guess_f1, self.guess_loss = 1 / len(shares), -sum(share * math.log(share) for share in shares)
        self.report = report
        self.started, self.finite = False, True
        self.history: list[dict[str, float]] = []
        self.best: dict[str, float] = {}
        self._train_loss: dict[str, float] = {}
        self._weights: dict[str, torch.Tensor] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """The base class would warn that nothing restores the best weights."""

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **kwargs: Any) -> None:
        if "loss" in logs:
            self._train_loss = {"train_loss": logs["loss"]}
            self.started |= logs["loss"] < BELOW_PRIOR * self.guess_loss
        if not all(math.isfinite(logs.get(name, 0)) for name in ("loss", "train_loss", "eval_loss")):
            self.finite, control.should_training_stop = False, True

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **kwargs: Any) -> None:
        scores = {name: metrics[f"eval_{name}"] for name in ("loss", "f1", "macro_f1", "accuracy")}
        entry = {"epoch": state.epoch or 0, **self._train_loss} | {f"validation_{k}": v for k, v in scores.items()}
        self.history.append(entry)
        self.report(entry)
        super().on_evaluate(args, state, control, metrics, **kwargs)
        if self.early_stopping_patience_counter == 0 and (self.finite or not self.best):
            self.best = entry
            for name, tensor in kwargs["model"].state_dict().items():
                if name not in self._weights:
                    self._weights[name] = torch.empty_like(tensor, device="cpu")
                self._weights[name].copy_(tensor)
        self.started |= scores["macro_f1"] > self.guess_f1 + ABOVE_CHANCE
        if not self.started and self.early_stopping_patience_counter:
            self.early_stopping_patience_counter = 0
            control.should_training_stop = not self.finite or state.global_step >= state.max_steps

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._weights:
            kwargs["model"].load_state_dict(self._weights, strict=True)
            self._weights.clear()
