"""The flags of augmentation."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from augcheck.errors import require
from augcheck.terminal.flags import flag

MAX_COPIES = 1000


@dataclass
class MethodOptions:
    _argument_group_name = "methods"

    num_copies: int = flag(1, "Augmented rows per source row.")
    rate: float | None = flag(None, "The share of words to edit, from 0 to 1. By default each method's own.")
    protect: list[str] = flag([], "Phrases that no method may change, in any case. Addresses and markup always stay.")
    vectors: str | None = flag(None, "w2v_substitution: a word2vec or GloVe file. By default NLTK's word2vec_sample.")
    bert_model: str = flag("bert-base-cased", "bert_substitution: a masked language model.")
    lm_model: str = flag("xlm-roberta-base", "lm_substitution: a masked language model.")
    ppdb_file: str | None = flag(None, "word_paraphrase: a PPDB 2.0 file in place of the built-in phrase table.")
    forward_model: str = flag("facebook/wmt19-en-de", "back_translation: an FSMT, Marian or prompted T5 model.")
    backward_model: str | None = flag(None, "back_translation: the way back. By default the forward model's mate.")
    summary_model: str | None = flag(None, "summarization: an abstractive model in place of the parse.")
    llm_model: str = flag("Qwen/Qwen2.5-1.5B-Instruct", "llm_generate, llm_paraphrase: the chat model's name.")
    llm_url: str | None = flag(None, "An OpenAI-compatible server to send rows to. Without it the model runs here.")
    llm_concurrency: int = flag(8, "How many requests --llm_url gets at once.")
    label_descriptions: str | None = flag(None, "A file that says what each class means: lines of 'label: meaning'.")
    nlpaug_args: str = flag("{}", "nlpaug:ClassName: the augmenter's arguments, as a JSON object.")
    augment_precision: str = flag("auto", "The precision of the methods' models.", choices=["auto", "fp32"])

    def check(self) -> None:
        require(1 <= self.num_copies <= MAX_COPIES, f"--num_copies must be from 1 to {MAX_COPIES}.")
        require(self.rate is None or 0 <= self.rate <= 1, f"--rate is a share such as 0.3, not {self.rate}.")
        require(all(phrase.strip() for phrase in self.protect), "--protect needs phrases that are not blank.")
        require(1 <= self.llm_concurrency <= 256, "--llm_concurrency must be from 1 to 256.")
        if self.llm_url is not None:
            _check_url(self.llm_url)


def _check_url(url: str) -> None:
    """The address is stored and printed, so it may hold no secret. These messages do not quote it either."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    require(valid, "--llm_url needs a whole address, such as http://localhost:8000/v1.")
    require(
        "@" not in parts.netloc and not parts.query,
        "--llm_url takes no password or query. Put the key in AUGCHECK_LLM_KEY, or OpenAI's in OPENAI_API_KEY.",
    )


@dataclass
class AugmentArguments:
    _argument_group_name = "augmentation"

    method: list[str] = flag(
        [], "Such as eda, 'eda(rate=0.05)', eda+aeda, or all for the paper's twelve. See --list_methods."
    )
    seed: int = flag(0, "With the method, source row and copy, decides every random choice.")
    output_dir: str = flag("aug", "Each method's rows go to <output_dir>/<method>.")
    overwrite: bool = flag(False, "Make each set anew, whatever is in its folder. Files of your own there stay.")
    output_file: str | None = flag(None, "Also write the source's rows and the copies as CSV, JSONL, Parquet or xlsx.")
    dry_run: bool = flag(False, "Say what would be done, with the requests and tokens of a chat model, and stop.")
    preview: int = flag(0, "Show the edits to this many rows and write nothing.")
    use_cpu: bool = flag(False, "Run the methods' models on the CPU, even where there is a GPU.")
    list_methods: bool = flag(False, "Describe the methods and stop.")
    push_to_hub: bool = flag(False, "Publish the sets to --hub_dataset_id, one config per task and method.")
    hub_dataset_id: str | None = flag(None, "OWNER/NAME of the dataset repository.")
    public: bool = flag(False, "Let everyone read the repository. Without this it is, and must be, private.")
