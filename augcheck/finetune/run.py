"""Carry out a planned run unless it is finished, and store it."""

import gc
import json
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from augcheck import store
from augcheck.finetune import metrics
from augcheck.finetune.plan import KIND, Plan

if TYPE_CHECKING:
    from augcheck.finetune.pretrained import PretrainedClassifier
    from augcheck.finetune.train import Outcome

RESULTS = "all_results.json"


class Runner:
    """With `keep_loaded`, the last model and its tokenised texts stay in memory for the next run."""

    def __init__(self, log: Callable[[str], None], keep_loaded: bool = False) -> None:
        self.log, self.keep_loaded = log, keep_loaded
        self._loaded: dict[str, PretrainedClassifier] = {}

    def __call__(self, plan: Plan) -> dict[str, Any]:
        """The run's results. Of several processes, only the first stores and returns them."""
        extra = metrics.load_extra(plan.run.metric)
        folder, first = plan.folder, os.environ.get("RANK", "0") == "0"
        with store.locked(folder) if first else nullcontext():
            finished = store.find(folder, KIND) is not None and (not plan.run.save_model or (folder / "model").is_dir())
            if _as_first_process_sees(finished, plan):
                self.log("This run is already finished.")
            else:
                self._train(plan, first)
            if not first:
                return {}
            results = json.loads((folder / RESULTS).read_text("utf-8"))
            if extra:
                rows = store.read_table(folder).to_pydict()
                results |= metrics.extra_scores(extra, rows["label"], rows["prediction"])
                store.write_json(folder / RESULTS, results)
        return results

    def _train(self, plan: Plan, first: bool) -> None:
        from augcheck.finetune import train
        from augcheck.finetune.pretrained import PretrainedClassifier
        from augcheck.nn.hardware import choose_hardware

        gc.freeze()  # accelerate collects garbage at every step's start; this keeps the libraries out of that
        hardware = choose_hardware(plan.hyper.precision, plan.trainer_flags.get("use_cpu", False))
        training = plan.settings["training"]
        self.log(f"Hardware: {hardware}")
        self.log(
            f"Model: {plan.run.model}, learning rate {training['learning_rate']:g}, batch {training['batch_size']}"
        )
        key = store.fingerprint([plan.settings["model"], plan.corpus.labels, plan.hyper.max_seq_length])
        classifier = self._loaded.get(key) or PretrainedClassifier(
            plan.run.model, plan.corpus.labels, plan.hyper.max_seq_length
        )
        self._loaded = {key: classifier} if self.keep_loaded else {}
        for note in classifier.notes:
            self.log(note)
        corpus, log_dir = plan.corpus, Path(plan.run.output_dir) / "logs"
        job = train.Training(
            plan.stages,
            corpus.validation,
            corpus.test,
            corpus.positive,
            plan.run.seed,
            plan.hyper,
            plan.trainer_flags,
            log_dir,
            plan.folder.name,
        )
        try:
            outcome = train.train(job, classifier, hardware, self.log, last_use=not self.keep_loaded)
        finally:
            gc.unfreeze()
        outcome.results["original_rows"] = plan.original_rows
        if first:
            info = {"positive": plan.corpus.positive, "labels": plan.corpus.labels}
            with store.writing(plan.folder, KIND, plan.settings, info) as draft:
                _save(plan, outcome, classifier, draft)


def _as_first_process_sees(finished: bool, plan: Plan) -> bool:
    """All processes must agree, though only the first holds the lock."""
    if os.environ.get("WORLD_SIZE", "1") == "1":
        return finished
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    from augcheck.nn.hardware import choose_hardware

    PartialState(cpu=choose_hardware(plan.hyper.precision, plan.trainer_flags.get("use_cpu", False)).device == "cpu")
    return bool(broadcast_object_list([finished])[0])


def _save(plan: Plan, outcome: "Outcome", classifier: "PretrainedClassifier", folder: Path) -> None:
    predictions = {
        "source_index": [example.source_index for example in plan.corpus.test],
        "label": [example.label for example in plan.corpus.test],
        "prediction": outcome.logits.argmax(-1),
        "logits": pa.array(outcome.logits.tolist(), pa.list_(pa.float32())),
    }
    store.write_table(pa.table(predictions), folder)
    store.write_json(folder / RESULTS, outcome.results)
    if plan.run.save_model:
        classifier.save(outcome.model, folder / "model")
