"""The flags of run_finetune.py, and those that it shares with a study."""

from dataclasses import dataclass

from augcheck.arms.arm import BASELINE, ONE_STEP, TWO_STEP
from augcheck.errors import require
from augcheck.terminal.flags import flag


@dataclass
class RunArguments:
    _argument_group_name = "run"

    model: str = flag("bert-large-cased", "A model to fine-tune, by Hub id or folder; or tfidf, or frozen:NAME.")
    augmented_data: str | None = flag(
        None,
        "1-step: an augmented set, a file of labelled rows, label_names or pseudo_label, beside the original rows.",
    )
    stage1_data: str | None = flag(None, "2-step: the same, trained on before the original rows.")
    folds: int | None = flag(None, "Without a test split, cross-validate in this many folds instead of cutting one.")
    train_fraction: float = flag(1.0, "The share of the training rows to use, drawn from the seed.")
    seed: int = flag(1, "Decides the folds, the subset, the head's first weights, the batches and dropout.")
    output_dir: str = flag("results", "The run goes into a folder of its own under <output_dir>/runs.")
    save_model: bool = flag(False, "Keep the trained model in the run's folder.")
    metric: list[str] = flag([], "More test metrics, by their name or path in the evaluate library.")
    unlabeled_file: str | None = flag(None, "pseudo_label: texts without labels.")
    label_descriptions: str | None = flag(None, "label_names: a file that says what each class means.")

    def check(self) -> None:
        check_fraction(self.train_fraction)
        check_folds(self.folds)
        require(0 <= self.seed < 2**32, "--seed must be from 0 to 4294967295.")
        require(not (self.augmented_data and self.stage1_data), "Give --augmented_data or --stage1_data, not both.")

    @property
    def strategy(self) -> str:
        if self.augmented_data:
            return ONE_STEP
        return TWO_STEP if self.stage1_data else BASELINE


def check_fraction(fraction: float) -> None:
    require(0 < fraction <= 1, f"--train_fraction is a share such as 0.1, not {fraction:g}.")


def check_folds(folds: int | None) -> None:
    require(folds is None or 2 <= folds <= 100, "--folds must be from 2 to 100.")
