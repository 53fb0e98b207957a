"""The flags that say which data to read, the same in every command."""

from dataclasses import dataclass
from typing import Any

from augcheck.errors import require
from augcheck.terminal.flags import flag


@dataclass
class DataArguments:
    _argument_group_name = "data (one of --task, --train_file and --dataset_name)"

    task: str | None = flag(None, "A built-in task: mrpc, sick, sst2 or polarity.")
    data_dir: str | None = flag(None, "A folder with the task's files as their distributor packs them.")
    train_file: str | None = flag(None, "Your labelled rows: CSV, TSV, JSON Lines, JSON, Parquet, xlsx or fastText.")
    validation_file: str | None = flag(None, "Rows for early stopping. If missing, cut from the training rows.")
    test_file: str | None = flag(None, "Rows for the final score. If missing, cut from the training rows.")
    encoding: str = flag("utf-8", "The encoding of text files.")
    dataset_name: str | None = flag(None, "A dataset on the Hub, or a folder written by save_to_disk.")
    dataset_config_name: str | None = flag(None, "The configuration of --dataset_name.")
    text_column: str | None = flag(
        None, "The text's column: a name, or a number from 0. By default it is found by its name."
    )
    text_pair_column: str | None = flag(None, "The second text of a pair. This is the one that gets augmented.")
    label_column: list[str] = flag([], "The label's column, or a column of 0 and 1 for each tag.")
    label_separator: str | None = flag(None, "What parts several labels in one cell, such as '|'.")
    out_of_scope_label: str | None = flag(None, "The label of rows that belong to no class, in any of the files.")
    group_column: str | None = flag(None, "A column such as the author. Rows that share a value stay in one split.")
    delimiter: str | None = flag(None, "The character between the cells of a text file, or 'tab'. Found if not given.")
    header: str | None = flag(
        None, "Whether a file starts with column names. Found if not given.", choices=["yes", "no"]
    )

    def __post_init__(self) -> None:
        given: Any = self.label_column or []
        self.label_column = [given] if isinstance(given, str) else list(given)

    @property
    def column_flags(self) -> list[str]:
        """The columns that the user named."""
        given = self.text_column, self.text_pair_column, *self.label_column, self.group_column
        return [name for name in given if name]

    @property
    def delimiter_character(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    @property
    def has_header(self) -> bool | None:
        return None if self.header is None else self.header == "yes"

    @property
    def sources(self) -> list[str]:
        return [source for source in (self.task, self.train_file, self.dataset_name) if source]

    def check(self) -> None:
        require(len(self.sources) == 1, "Give exactly one of --task, --train_file and --dataset_name.")
        require(self.task or not self.data_dir, "--data_dir goes with --task. For your own file use --train_file.")
        require(self.dataset_name or not self.dataset_config_name, "--dataset_config_name goes with --dataset_name.")
        require(
            self.train_file or not (self.validation_file or self.test_file),
            "--validation_file and --test_file go with --train_file.",
        )
        require(
            not (self.task and (self.column_flags or self.label_separator or self.out_of_scope_label)),
            "A built-in task has fixed columns and labels. Leave out the flags for those, or use --train_file.",
        )
        self.check_reading()

    def check_reading(self) -> None:
        """Check the flags that say how a file is read."""
        require(self.header in (None, "yes", "no"), f"--header is 'yes' or 'no', not {self.header!r}.")
        character = self.delimiter_character
        require(
            character is None or (len(character) == 1 and character not in '"\r\n'),
            f"--delimiter is one character such as ';', or the word tab. It cannot be {self.delimiter!r}.",
        )
