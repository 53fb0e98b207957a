"""The real Hub client against a stand-in on loopback."""

import io
import json
import socket
import sys
import threading
from pathlib import Path

import lxml.html
import pyarrow.parquet as pq
import pytest
import yaml
from datasets import load_from_disk
from helpers import BERT_TINY, ROOT, answer, finish, reviews, start, with_random_labels, write_csv
from hub_stand_in import REPO, Hub
from huggingface_hub import HfApi
from markdown_it import MarkdownIt
from transformers import AutoModel, AutoTokenizer

from augcheck.io import offline


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def run(hub, script, *flags, status=0):
    env = {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(Path("home").resolve()),
        "HF_TOKEN": "made-up",
        "HF_HUB_DISABLE_XET": "1",
    }
    return finish(start(sys.executable, ROOT / script, *flags, **env, HF_HUB_OFFLINE="0"), status)


def push(hub, *flags, status=0):
    file = write_csv("reviews.csv", [("text", "label", "email"), *((*row, "a@b.c") for row in reviews(40))])
    return run(
        hub, "run_augment.py", "--train_file", file, "--push_to_hub", "--hub_dataset_id", REPO, *flags, status=status
    )


def test_a_failed_push_can_be_repeated_and_is_private_with_a_config_and_card_per_method(hub):
    hub.refuse = True
    assert (
        "error: Could not push"
        in push(hub, "--method", "aeda", "copy", "--protect", "Ana Secret", status=1).splitlines()[-1]
    )
    stamp = Path("aug/aeda/state.json").stat().st_mtime_ns
    hub.refuse = False
    push(hub, "--method", "aeda", "copy", "--protect", "Ana Secret")
    push(hub, "--method", "aeda", "--protect", "Ana Secret")
    assert hub.private and Path("aug/aeda/state.json").stat().st_mtime_ns == stamp

    sent = pq.read_table(io.BytesIO(hub.files["reviews-aeda/train-00000-of-00001.parquet"]))
    assert sent.column_names == ["text", "label", "source_index", "original_text"]
    assert sent.to_pydict() == load_from_disk("aug/aeda").to_dict()
    _, metadata, card = hub.files["README.md"].decode().split("---", 2)
    assert [config["config_name"] for config in yaml.safe_load(metadata)["configs"]] == ["reviews-aeda", "reviews-copy"]
    assert card.count("## `reviews-aeda`") == card.count("## `reviews-copy`") == 1
    assert '"rows": 40' in card and '"neg"' in card and f'load_dataset("{REPO}", "reviews-copy"' in card
    assert "Secret" not in card


def test_a_push_that_meets_another_commit_is_tried_again(hub):
    hub.conflicts = [409, None, 412]  # the rows, the rows again, and the card
    push(hub, "--method", "aeda(rate=0.5)")
    assert not hub.conflicts and "aeda(rate=0.5)" in hub.files["README.md"].decode()


def test_a_hub_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(offline, "_SILENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, offline.time_limited():
        api = HfApi(endpoint=f"http://127.0.0.1:{silent.getsockname()[1]}", token=False)
        with pytest.raises(Exception, match="timed out"):
            api.dataset_info(REPO)


def test_an_existing_public_repository_needs_the_flag(hub):
    hub.private = False
    assert "is public. Add --public" in push(hub, "--method", "copy", status=1)
    assert not hub.files and not hub.blobs
    push(hub, "--method", "copy", "--public")
    assert "README.md" in hub.files


def test_without_the_hub_a_cached_model_loads_and_anything_else_gets_one_line(data):
    AutoTokenizer.from_pretrained(BERT_TINY), AutoModel.from_pretrained(BERT_TINY)
    with socket.socket() as closed:  # bound, but not listening
        closed.bind(("127.0.0.1", 0))
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_VERBOSITY": "warning"}
        command = sys.executable, ROOT / "run_finetune.py", *data, "--num_train_epochs", 1, "--model"
        assert "Retrying" not in finish(start(*command, BERT_TINY, **env))
        output = finish(start(*command, "someone/model", **env), status=1)
        assert output.count("\n") == 1 and "the connection to the Hub" in output
        command = sys.executable, ROOT / "run_augment.py", "--dataset_name", "someone/rows", "--method", "copy"
        output = finish(start(*command, **env), status=1)
        assert output.count("\n") == 1 and "OfflineModeIsEnabled" in output  # the client's word for not retrying


def test_what_the_hub_does_not_have_gets_one_line(hub, data):
    output = run(hub, "run_finetune.py", *data, "--model", "no-such-model", status=1)
    assert output.count("\n") == 1 and "Could not load the model no-such-model" in output
    output = run(hub, "run_augment.py", "--task", "mrpc", "--method", "copy", status=1)
    assert output.count("\n") == 1 and "--data_dir" in output


STUDY = "--train_file", "f.csv", "--method", "none", "--push_to_hub", "--hub_model_id", REPO
LABELS = {"pos": "<img src=x> | **good**", "neg": "[bad](http://x.test) <!-- /augcheck:card -->"}


def test_a_classifier_goes_to_a_private_repository_with_its_card_and_comes_back(hub):
    rows = [(text, LABELS[label]) for text, label in reviews(60)]
    write_csv("f.csv", [("text", "label"), *rows])
    hub.private = True  # with the files of an earlier classifier, and one of the owner's
    earlier = {"kind": "a classifier", "settings": {}, "info": {}, "versions": {}, "format_version": 3}
    hub.files = {"augcheck.json": json.dumps(earlier | {"files": ["reader7/a"]}).encode(), "reader7/a": b"", "own": b""}
    assert f"Pushed to {REPO}" in run(hub, "augcheck/__main__.py", *STUDY, "--model", "tfidf", "--protect", "Secret")
    model = Path("study/best/model")
    saved = {file.relative_to(model).as_posix() for file in model.rglob("*") if file.is_file()}
    assert hub.files.keys() == saved | {"own"} and hub.files["README.md"] == (model / "README.md").read_bytes()
    assert json.loads(hub.files["augcheck.json"])["settings"] == {}
    assert not any(b"guest" in content for content in hub.files.values())

    Path("back.py").write_text(
        f"from augcheck import api\nthere, here = api.load('{REPO}'), api.load('study/best/model')\n"
        f"print(there.answers({[text for text, _ in rows]}) == here.answers({[text for text, _ in rows]}))"
    )
    assert run(hub, Path("back.py").resolve()) == "True\n"
    del hub.files["augcheck.json"]
    hub.commits += 1
    output = run(hub, "augcheck/__main__.py", "export", "--model", REPO, status=1)
    assert output.count("\n") == 1 and "no classifier that augcheck pushed" in output


def test_the_card_has_the_scores_keeps_labels_as_text_and_goes_with_its_model(call):
    write_csv("f.csv", [("text", "label"), *((text, LABELS[label]) for text, label in reviews(60))])
    study, card = ("augcheck", *STUDY[:4], "--model", "tfidf"), Path("study/best/model/README.md")
    call(*study)
    card.write_text(card.read_text() + "\nMy own note.\n")
    call(*study)
    _, metadata, text = card.read_text().split("---\n", 2)
    assert yaml.safe_load(metadata)["pipeline_tag"] == "text-classification"
    assert f"**{answer()['f1']:.3f}**" in text and "guest" not in text
    assert text.count("## Scores") == text.count("My own note.") == 1
    page = lxml.html.fromstring(MarkdownIt("commonmark").enable("table").render(text))
    assert {row[0].text_content() for row in page.findall(".//tbody/tr")} == set(LABELS.values())
    assert not page.xpath("//img | //a")

    write_csv("f.csv", [("text", "label"), *with_random_labels(reviews(60), seed=1)])
    call(*study, "--overwrite")
    assert not card.exists() and "My own note." in Path("study/previous/best/model/README.md").read_text()


def test_flags_that_cannot_lead_to_a_push_are_refused_before_the_study(call):
    call("augcheck", *STUDY[:5], fails="needs --hub_model_id OWNER/NAME")
    call("augcheck", *STUDY[:4], *STUDY[5:], fails="go with --push_to_hub")
    call("augcheck", *STUDY, "--hub_token", "made-up", fails="--hub_token does not apply")
    call("augcheck", *STUDY[2:], "--tasks", "mrpc", "sick", fails="one task")
