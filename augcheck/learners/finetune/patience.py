"""Fine-tuning under the paper's protocol: the model's own head, with early stopping on validation rows."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from augcheck.arms.arm import TWO_STEP
from augcheck.data.corpus import Example
from augcheck.evaluation.scores import scores
from augcheck.learners.finetune import fast, lengths, seen_rows, tracking
from augcheck.learners.finetune.batches import Route, Row, labelled
from augcheck.learners.finetune.optimiser import is_adamw
from augcheck.learners.finetune.pretrained import PretrainedClassifier, StockClassifier
from augcheck.learners.finetune.stopping import StopAtBest
from augcheck.learners.finetune.train import Stage, train
from augcheck.learners.learner import Context, TrainingRows, texts_of
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.encoding import Texts
from augcheck.nn.loading import require_readable


class PatienceLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        self._spec, self._context, self._hardware = spec, context, spec.hardware()
        context.log(f"Hardware: {self._hardware}")
        context.log(f"Model: {spec.name}, learning rate {spec.hyper.learning_rate:g}, batch {spec.batch_size}")
        self._pretrained = PretrainedClassifier(spec.name, context.corpus.target, spec.hyper.max_seq_length)
        texts = [text for pair in texts_of(context.corpus.train) for text in pair if text]
        require_readable(self._pretrained.tokenizer, texts, spec.name)
        for note in self._pretrained.notes:
            context.log(note)

    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        """Its folds share nothing but tokens, which the tokeniser remembers."""

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> StockClassifier:
        spec, context, pretrained = self._spec, self._context, self._pretrained
        in_two_steps = rows.strategy == TWO_STEP and rows.added
        stages = [rows.added, rows.originals] if in_two_steps else [rows.originals + rows.added]
        model = pretrained.new_model(seed, context.single_use).to(self._hardware.device)
        route = fast.choose_route(model.config, spec.hyper.plain, spec.trainer_flags)
        classifier = StockClassifier(context.corpus.target, model, pretrained.tokenise, self._hardware, route)

        stoppers = []
        for number, examples in enumerate(stages, 1):
            path = "plain path" if route is Route.PLAIN else f"fast path ({route.value})"
            context.log(f"Step {number} of {len(stages)}: {len(examples):,} rows, {path}")
            stage = self._stage(examples, rows.validation)
            stoppers.append(stage.callbacks[0])
            # Each step counts its updates from 0, so an earlier step is tracked as a run of its own.
            is_last = number == len(stages)
            log_dir = context.results_dir / "logs" / (name if is_last else f"{name}-step{number}")
            with ExitStack() as stack:
                stack.enter_context(fast.installed(model, route))
                if route is not Route.PLAIN and is_adamw(spec.trainer_flags) and seen_rows.applies(model):
                    seen = {token for row in stage.rows for token in row["input_ids"]}
                    stack.enter_context(seen_rows.seen_rows_only(model, {*seen, *pretrained.tokenizer.all_special_ids}))
                train(model, stage, classifier.collator, spec, seed, log_dir)
            if not is_last:
                tracking.end_run(spec.trainer_flags.get("report_to"))
        classifier.facts = self._facts(stoppers) | {"fast_path": route is not Route.PLAIN}
        return classifier

    def _rows(self, examples: Sequence[Example]) -> list[Row]:
        return labelled(self._pretrained.tokenise(texts_of(examples)), examples)

    def _stage(self, examples: Sequence[Example], validation: Sequence[Example]) -> Stage:
        hyper, target = self._spec.hyper, self._context.corpus.target

        def report(entry: dict[str, float]) -> None:
            self._context.log(
                f"  epoch {entry['epoch']:.3g}: training loss {entry['train_loss']:.4f}, "
                f"validation macro-F1 {entry['validation_macro_f1']:.4f}"
            )

        def compute_metrics(output: Any) -> dict[str, float]:
            return scores(target, output.label_ids, target.decide(output.predictions))

        epochs = hyper.num_train_epochs or lengths.most_epochs(math.ceil(len(examples) / self._spec.batch_size))
        guesser = target.guesser([row.label for row in examples])
        stopper = StopAtBest(hyper.patience, lengths.LEAST_STEPS, guesser, report)
        return Stage(
            self._rows(examples), {"num_train_epochs": epochs}, [stopper], self._rows(validation), compute_metrics
        )

    def _facts(self, stoppers: Sequence[StopAtBest]) -> dict[str, Any]:
        def for_json(entry: dict[str, float]) -> dict[str, float | None]:
            return {name: value if math.isfinite(value) else None for name, value in entry.items()}

        return {
            "epochs": sum(stopper.history[-1]["epoch"] for stopper in stoppers if stopper.history),
            "best_epoch": stoppers[-1].best.get("epoch"),
            "validation_macro_f1": stoppers[-1].best.get("validation_macro_f1"),
            "flags": [] if all(stopper.finite for stopper in stoppers) else ["loss not finite"],
            "hardware": self._hardware.name,
            "precision": self._hardware.precision,
            "history": [list(map(for_json, stopper.history)) for stopper in stoppers],
        }
