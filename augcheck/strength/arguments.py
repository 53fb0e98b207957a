"""The flags of strength scoring."""

from dataclasses import dataclass
from pathlib import Path

from augcheck.errors import require
from augcheck.io import store
from augcheck.terminal.flags import flag

METRICS = ["sbert", "bleu", "bertscore"]


@dataclass
class StrengthOptions:
    _argument_group_name = "strength metrics"

    metrics: list[str] = flag(METRICS, "The similarities to compute.", choices=METRICS)
    sbert_model: str = flag("sentence-transformers/all-mpnet-base-v2", "A sentence-transformers model.")
    bertscore_model: str = flag("roberta-large", "BERTScore's model.")
    bertscore_layer: int | None = flag(None, "By default the layer in bert-score's table, or else the last.")
    strength_rows: int | None = flag(None, "Score a fixed sample of this many source rows instead of all.")

    def check(self) -> None:
        require(self.metrics and set(self.metrics) <= set(METRICS), f"--metrics takes some of {', '.join(METRICS)}.")
        require(self.strength_rows is None or self.strength_rows > 0, "--strength_rows must be above 0.")
        require(self.bertscore_layer is None or self.bertscore_layer > 0, "--bertscore_layer must be above 0.")

    def models(self) -> list[str]:
        """The Hub ids and folders that the chosen metrics load."""
        sbert = self.sbert_model
        is_short = sbert.startswith(("all-", "paraphrase-", "multi-qa-", "distiluse-")) and "/" not in sbert
        if is_short and not Path(sbert).exists():
            sbert = f"sentence-transformers/{sbert}"
        every = {"sbert": sbert, "bertscore": self.bertscore_model}
        return [model for metric, model in every.items() if metric in self.metrics]

    def settings(self) -> dict[str, str]:
        """For each chosen metric, what it depends on. Only scores with equal entries are ever compared."""
        layer = f" layer {self.bertscore_layer}" if self.bertscore_layer else ""
        every = {
            "sbert": store.identify(self.sbert_model),
            "bleu": "sacrebleu",
            "bertscore": store.identify(self.bertscore_model) + layer,
        }
        return {metric: setting for metric, setting in every.items() if metric in self.metrics}


@dataclass
class StrengthArguments:
    _argument_group_name = "input and output"

    augmented_data: list[str] = flag([], "Folders written by run_augment.py, such as aug/*.")
    pairs_file: str | None = flag(None, "Or a file with the columns original and augmented.")
    encoding: str = flag("utf-8", "The encoding of --pairs_file.")
    output_dir: str = flag("results", "Each set's scores go into a folder under <output_dir>/strength.")
    precision: str = flag(
        "auto", "auto runs most of BERTScore in half precision where native.", choices=["auto", "fp32"]
    )
    use_cpu: bool = flag(False, "Run the models on the CPU, even where there is a GPU.")
