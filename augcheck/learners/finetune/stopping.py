"""Early stopping that waits until the model has had its chance, and restores the best weights from memory."""

import math
from collections.abc import Callable
from typing import Any

import torch
from transformers import EarlyStoppingCallback

from augcheck.data.target import Guesser

ABOVE_CHANCE = 0.1  # validation macro-F1 this far above a guesser's shows that learning has started
BELOW_PRIOR = 0.9  # so does a training loss under this share of a guesser's
FITTED = 0.02  # with a training loss under this share of a guesser's, the rows have little more to teach


class StopAtBest(EarlyStoppingCallback):
    """Counts patience only once learning has started, and `least_steps` are taken or the training rows are fitted.

    It keeps the best weights itself. Trainer's `load_best_model_at_end` writes a checkpoint per epoch, and skips
    LayerNorm when it reloads a model whose checkpoint names those tensors `gamma` and `beta`, like `bert-base-cased`.
    """

    early_stopping_patience_counter: int

    def __init__(
        self, patience: int, least_steps: int, guesser: Guesser, report: Callable[[dict[str, float]], None]
    ) -> None:
        super().__init__(patience)
        self.guess_f1, self.guess_loss = guesser
        self.least_steps, self.report = least_steps, report
        self.started, self.had_time, self.finite = False, False, True
        self.history: list[dict[str, float]] = []
        self.best: dict[str, float] = {}
        self._best_rank: tuple[float, float] | None = None
        self._weights_are_best = False
        self._weights: dict[str, torch.Tensor] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """Stay silent, where the base class would warn that nothing restores the best weights."""

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **kwargs: Any) -> None:
        scores = {name: metrics[f"eval_{name}"] for name in ("loss", "f1", "macro_f1", "accuracy")}
        train_loss = metrics.get("eval_train_loss", self.guess_loss)  # absent with --eval_on_start
        entry = {"epoch": state.epoch or 0, "train_loss": train_loss}
        entry |= {f"validation_{name}": value for name, value in scores.items()}
        self.history.append(entry)
        self.report(entry)
        self.finite &= math.isfinite(train_loss) and math.isfinite(scores["loss"])

        # A small validation set gives many ties, so the lower loss wins those. A tie still uses up patience.
        watched = scores[args.metric_for_best_model.removeprefix("eval_")]
        rank = (watched if args.greater_is_better else -watched, -scores["loss"])
        if self._best_rank is None or (self.finite and rank > self._best_rank):
            self.best, self._best_rank = entry, rank
            self._weights_are_best = control.should_training_stop  # the last epoch's need no copy
            if not self._weights_are_best:
                self._keep(kwargs["model"])

        self.started |= scores["macro_f1"] > self.guess_f1 + ABOVE_CHANCE or train_loss < BELOW_PRIOR * self.guess_loss
        self.had_time |= state.global_step >= self.least_steps or train_loss < FITTED * self.guess_loss
        if self.started and self.had_time:
            super().on_evaluate(args, state, control, metrics, **kwargs)
        if not self.finite:
            control.should_training_stop = True

    def _keep(self, model: Any) -> None:
        for name, tensor in model.state_dict().items():
            if name not in self._weights:
                self._weights[name] = torch.empty_like(tensor, device="cpu")
            self._weights[name].copy_(tensor)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._weights and not self._weights_are_best:
            kwargs["model"].load_state_dict(self._weights, strict=True)
        self._weights.clear()
