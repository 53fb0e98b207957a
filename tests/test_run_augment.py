"""The script: its folders, their reuse, and bad input."""

import json
import sys
from pathlib import Path

import pytest
from augmenting import corpus_of
from datasets import ClassLabel, load_from_disk
from helpers import ROOT, finish, read_csv, reviews, start, wait_for, write_csv

from augcheck.arms.export import rows_with_copies
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Example
from augcheck.data.load import load_corpus


def test_the_layout_of_an_augmented_set(call):
    rows = [(f"premise {i}", text, 5 if label == "pos" else 1) for i, (text, label) in enumerate(reviews(60))]
    file = write_csv("pairs.csv", [("sentence1", "sentence2", "label", "email"), *((*row, "a@b.c") for row in rows)])
    call("run_augment", "--train_file", file, "--method", "word_deletion", "--num_copies", 3)
    made = load_from_disk("aug/word_deletion")
    assert made.column_names == ["sentence1", "sentence2", "label", "source_index", "original_text"]
    train = load_corpus(DataArguments(train_file=file)).train
    assert list(made["source_index"]) == [example.source_index for example in train for _ in range(3)]
    assert all((row["sentence1"], row["original_text"], row["label"]) == rows[row["source_index"]] for row in made)
    assert [path.name for path in Path("aug").iterdir()] == ["word_deletion"]


def test_a_task_keeps_its_label_names(call):
    call("run_augment", "--task", "polarity", "--method", "copy")
    assert load_from_disk("aug/copy").features["label"] == ClassLabel(names=["negative", "positive"])


def test_five_copies_are_five_rows_and_are_counted(call):
    file = write_csv("f.csv", [("text", "label"), ("Thanks.", "a"), ("It does not matter.", "b")])
    out = call("run_augment", "--train_file", file, "--method", "word_paraphrase", "--num_copies", 5, "--rate", 1).out
    assert "10 rows: 1 changed, 5 unchanged, 4 repeat" in out
    info = json.loads(Path("aug/word_paraphrase/augcheck.json").read_text())["info"]
    assert [info[name] for name in ("rows", "changed", "unchanged", "repeats")] == [10, 1, 5, 4]


def test_equal_work_is_reused_and_other_work_is_never_overwritten_silently(call, data):
    command = "run_augment", *data, "--method", "word_deletion"
    call(*command)
    stamp = Path("aug/word_deletion/state.json").stat().st_mtime_ns
    call(*command)
    call(*command, "--rate", 0.5, fails="rate 0.25, now 0.5")
    write_csv("reviews.csv", [("text", "label"), *reviews(200, seed=1)])
    call(*command, fails="from other data")
    assert Path("aug/word_deletion/state.json").stat().st_mtime_ns == stamp
    call(*command, "--overwrite")
    assert set(load_from_disk("aug/word_deletion")["original_text"]) <= {text for text, _ in reviews(200, seed=1)}


def test_a_users_notes_survive_overwrite(call, data):
    call("run_augment", *data, "--method", "copy")
    Path("aug/copy/notes.txt").write_text("mine")
    call("run_augment", *data, "--method", "copy", "--num_copies", 2, "--overwrite")
    assert Path("aug/copy/notes.txt").read_text() == "mine" and len(load_from_disk("aug/copy")) == 400


def test_a_phrase_that_matches_no_row_is_reported(call, data):
    out = call("run_augment", *data, "--method", "copy", "--protect", "GUEST", "gust").out
    assert "--protect 'gust' matches no row" in out and "GUEST" not in out


def test_the_output_file_has_every_row_and_column_and_then_the_copies(call):
    rows = [("007", "one two", "a", "x"), ("008", "no label", "", "y"), ("009", "three four", "b", "z")]
    file = write_csv("f.csv", [("id", "text", "label", "source_index"), *rows])
    command = "run_augment", "--train_file", file, "--method", "copy", "stammering_insertion(rate=0,num_copies=2)"
    call(*command, "--output_file", "out/rows.csv")
    written = read_csv("out/rows.csv")
    assert list(written[0]) == ["id", "text", "label", "source_index", "augmented_by", "source_index_"]
    assert [tuple(row.values()) for row in written] == [
        *((*row, "", str(index)) for index, row in enumerate(rows)),
        *((*rows[index], "copy", str(index)) for index in (0, 2)),
        *((*rows[index], "stammering_insertion(rate=0.0,num_copies=2)", str(index)) for index in (0, 0, 2, 2)),
    ]
    before = Path(file).read_bytes()
    call(*command, "--output_file", "out/../f.csv", "--overwrite", fails="is an input of this command")
    assert Path(file).read_bytes() == before


def test_rows_of_a_task_and_rows_from_elsewhere_are_exported_with_their_own_labels():
    corpus = corpus_of([("good", "pos"), ("bad", "neg")])
    copies = {"flip": [Example(0, "not good", 0)], "label_names": [Example(-1, "pos", 1)]}
    assert rows_with_copies(corpus, copies) == {
        "text": ["good", "bad", "not good", "pos"],
        "label": ["pos", "neg", "neg", "pos"],
        "augmented_by": ["", "", "flip", "label_names"],
        "source_index": [0, 1, 0, None],
    }


def test_a_users_own_folder_is_left_alone(call, data):
    Path("aug/copy").mkdir(parents=True)
    Path("aug/copy/notes.txt").write_text("mine")
    call("run_augment", *data, "--method", "copy", "--overwrite", fails="augcheck did not write it")
    assert Path("aug/copy/notes.txt").read_text() == "mine"


def test_preview_and_listing_write_nothing(call, data):
    out = call("run_augment", *data, "--method", "stammering_insertion", "--preview", 3, "--rate", 1).out
    assert out.count("\n- The ") == out.count("\n+ The ") == 3 and " um " in out
    listing = call("run_augment", "--list_methods").out
    assert "back_translation" in listing and "English only" in listing
    assert not Path("aug").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task mrcp --method copy", "Did you mean 'mrpc'?"),
        ("--task polarity --method word_delete", "Did you mean 'word_deletion'?"),
        ("--task polarity --method copy --rate 30", "--rate is a share"),
        ("--task polarity --method copy --colour", "--colour"),
        ("--task mrpc --data_dir nowhere --method copy", "no folder nowhere"),
        ("--train_file reviews.csv --text_column body --method copy", "Its columns are: 'text'"),
        ("--train_file reviews.csv --method copy bert_substitution --bert_model ./nowhere", "no model folder"),
        ("--train_file reviews.csv --method copy nlpaug:KeybordAug", "Unknown nlpaug augmenter"),
        ("--train_file reviews.csv --method copy --push_to_hub", "OWNER/NAME"),
        ("--train_file reviews.csv --method copy --output_file rows.docx", "which format"),
        ("--train_file reviews.csv --method copy --output_dir reviews.csv", "is a file"),
        ("--train_file reviews.csv --method copy llm_generate --llm_url localhost:80", "a whole address"),
        ("--method copy", "exactly one of"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(call, data, flags, message):
    call("run_augment", *flags.split(), fails=message)
    assert not Path("aug/copy").exists()


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_rule_based_methods_help_and_tfidf_import_neither_torch_nor_transformers(call, data):
    commands = [["run_augment.py", *data, "--method", "copy", "char_substitution", "word_deletion", "aeda"]]
    commands += [[script, "--help"] for script in ("run_finetune.py", "run_strength.py", "augcheck/__main__.py")]
    model = call("run_finetune", *data, "--model", "tfidf", "--save_model").out.split()[-1] + "/model"
    commands.append(
        ["augcheck/__main__.py", "predict", "--model", model, "--input_file", data[1], "--output_file", "o.csv"]
    )
    for script, *flags in commands:
        imports = finish(start(sys.executable, "-X", "importtime", ROOT / script, *flags))
        assert (
            " augcheck.terminal.flags\n" in imports and " torch\n" not in imports and " transformers\n" not in imports
        )


def test_a_killed_method_leaves_nothing_finished_and_resumes(call):
    Path("slow.py").write_text(
        "import os, time\ndef edit(text):\n    open('calls', 'a').write('x')\n"
        "    if os.environ.get('HANG') and os.path.getsize('calls') > 6000: time.sleep(600)\n    return text + '!'\n"
    )
    file = write_csv("f.csv", [("text", "label"), *reviews(10_000)])
    command = sys.executable, ROOT / "run_augment.py", "--train_file", file, "--method", "slow:edit"
    process = start(*command, HANG="1")
    wait_for(lambda: Path("calls").exists() and Path("calls").stat().st_size > 6000, process)
    process.kill()
    process.communicate()
    assert not list(Path("aug").glob("[!.]*"))
    Path("calls").unlink()
    finish(start(*command))
    made = load_from_disk("aug/slow_edit").to_dict()
    assert made["text"] == [text + "!" for text in made["original_text"]] and len(made["text"]) == 10_000
    assert Path("calls").stat().st_size < 5000


def test_a_newer_format_is_refused(call, data):
    call("run_augment", *data, "--method", "copy")
    manifest = Path("aug/copy/augcheck.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    call("run_strength", "--augmented_data", "aug/copy", fails="Upgrade augcheck")
