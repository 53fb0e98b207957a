"""Fine-tuning under the paper's protocol: Trainer, with early stopping on validation rows."""

import gc
from collections.abc import Sequence

from augcheck.arms.arm import TWO_STEP
from augcheck.data.corpus import Example
from augcheck.learners.finetune.pretrained import PretrainedClassifier
from augcheck.learners.finetune.train import Training, train
from augcheck.learners.interface import Context, Fitted, TrainingRows
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import choose_hardware


class PatienceLearner:
    def __init__(self, spec: LearnerSpec, context: Context) -> None:
        self._spec, self._context = spec, context
        self._hardware = choose_hardware(spec.hyper.precision, spec.trainer_flags.get("use_cpu", False))
        context.log(f"Hardware: {self._hardware}")
        batch = spec.settings()["batch_size"]
        context.log(f"Model: {spec.name}, learning rate {spec.hyper.learning_rate:g}, batch {batch}")
        self._classifier = PretrainedClassifier(spec.name, context.corpus.target.names, spec.hyper.max_seq_length)
        for note in self._classifier.notes:
            context.log(note)

    def begin_run(self, name: str, batches: Sequence[Sequence[Example]]) -> None:
        self._run_name, self._fits = name, 0

    def fit(self, rows: TrainingRows, seed: int, to_predict: Sequence[Example]) -> Fitted:
        spec, context = self._spec, self._context
        self._fits += 1
        if rows.strategy == TWO_STEP and rows.copies:
            stages = [rows.copies, rows.originals]
        else:
            stages = [rows.originals + rows.copies]
        training = Training(
            stages,
            rows.validation,
            list(to_predict),
            context.corpus.target.positive,
            seed,
            spec.hyper,
            spec.trainer_flags,
            context.results_dir / "logs",
            self._run_name if self._fits == 1 else f"{self._run_name}-fold{self._fits}",
        )
        gc.freeze()  # accelerate collects garbage at every step's start; this keeps the libraries out of that
        try:
            outcome = train(training, self._classifier, self._hardware, context.log, last_use=context.single_use)
        finally:
            gc.unfreeze()
        return Fitted(outcome.logits, lambda folder: self._classifier.save(outcome.model, folder), outcome.results)
