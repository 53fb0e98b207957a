"""The flags of augmentation."""

from dataclasses import dataclass

from augcheck.cli import flag
from augcheck.errors import require

MAX_COPIES = 1000


@dataclass
class MethodOptions:
    _argument_group_name = "methods"

    num_copies: int = flag(1, "Augmented rows per source row.")
    rate: float | None = flag(None, "The share of words to edit, from 0 to 1. By default each method's own.")
    protect: list[str] = flag([], "Phrases that no method may change, in any case. URLs and @names always stay.")
    vectors: str | None = flag(None, "w2v_substitution: a word2vec or GloVe file. By default NLTK's word2vec_sample.")
    bert_model: str = flag("bert-base-cased", "bert_substitution: a masked language model.")
    lm_model: str = flag("xlm-roberta-base", "lm_substitution: a masked language model.")
    ppdb_file: str | None = flag(None, "word_paraphrase: a PPDB 2.0 file in place of the built-in phrase table.")
    forward_model: str = flag("facebook/wmt19-en-de", "back_translation: an FSMT, Marian or prompted T5 model.")
    backward_model: str | None = flag(None, "back_translation: the way back. By default the forward model's mate.")
    summary_model: str | None = flag(None, "summarization: an abstractive model in place of the parse.")
    llm_model: str = flag("Qwen/Qwen2.5-1.5B-Instruct", "llm_paraphrase: a local chat model.")
    nlpaug_args: str = flag("{}", "nlpaug:ClassName: the augmenter's arguments, as a JSON object.")
    augment_precision: str = flag("auto", "The precision of the methods' models.", choices=["auto", "fp32"])

    def check(self) -> None:
        require(1 <= self.num_copies <= MAX_COPIES, f"--num_copies must be from 1 to {MAX_COPIES}.")
        require(self.rate is None or 0 <= self.rate <= 1, f"--rate is a share such as 0.3, not {self.rate}.")
        require(all(phrase.strip() for phrase in self.protect), "--protect needs phrases that are not blank.")


@dataclass
class AugmentArguments:
    _argument_group_name = "augmentation"

    method: list[str] = flag(
        [], "Such as eda, 'eda(rate=0.05)', eda+aeda, or all for the paper's twelve. See --list_methods."
    )
    seed: int = flag(0, "With the method, source row and copy, decides every random choice.")
    output_dir: str = flag("aug", "Each method's rows go to <output_dir>/<method>.")
    overwrite: bool = flag(False, "Make each set anew, whatever is in its folder. Files of your own there stay.")
    preview: int = flag(0, "Show the edits to this many rows and write nothing.")
    list_methods: bool = flag(False, "Describe the methods and stop.")
    push_to_hub: bool = flag(False, "Publish the sets to --hub_dataset_id, one config per task and method.")
    hub_dataset_id: str | None = flag(None, "OWNER/NAME of the dataset repository.")
    public: bool = flag(False, "Let everyone read the repository. Without this it is, and must be, private.")
