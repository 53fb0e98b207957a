"""Rows from chat models: the real client against a stand-in on loopback, and a small real model."""

import os
import random
import re
import shlex
import socket
import subprocess
import threading
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from augmenting import augmenter_for, corpus_of, texts_from
from helpers import BIN, ROOT, read_csv, wait_for, write_csv
from llm_stand_in import Raw, completion, failure, prompt_of, rows_in, serving

from augcheck.arms import run
from augcheck.arms.descriptions import read_descriptions
from augcheck.arms.llm import replies
from augcheck.arms.llm.cost import llm_cost
from augcheck.arms.llm.paraphrase import paraphrase_in
from augcheck.arms.llm.server import key_variable
from augcheck.arms.sets import AugmentedSet
from augcheck.errors import UserError

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "sk-made-up-for-this-test"
INTENTS = [
    ("I want my money back for this order.", "refund"),
    ("Please return the payment to my card.", "refund"),
    ("Can I get a refund for the broken lamp?", "refund"),
    ("Where is my parcel now?", "delivery"),
    ("The courier has not come yet.", "delivery"),
    ("When will my order arrive?", "delivery"),
]


@pytest.fixture(autouse=True)
def own_cache_and_key(monkeypatch, tmp_path):
    monkeypatch.setenv("AUGCHECK_LLM_CACHE", str(tmp_path / "replies"))
    monkeypatch.setenv("AUGCHECK_LLM_KEY", KEY)
    monkeypatch.setattr("augcheck.arms.llm.server.FIRST_PAUSE", 0)


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture
def command(server):
    file = write_csv("intents.csv", [("text", "label"), *INTENTS])
    return "run_augment", "--train_file", file, "--llm_url", server.url, "--llm_model", "m", "--method"


def generated(server, spec="llm_generate", rows=INTENTS):
    augmenter = augmenter_for(spec, llm_url=server.url, llm_model="m")
    return run.augment_rows(corpus_of(rows), augmenter)["text"].to_pylist()


def numbered(request):
    return f"Please look at case {request['seed']}."


@pytest.mark.parametrize("spec", ["llm_generate", "llm_generate+aeda"])
def test_no_run_trains_on_a_row_whose_prompt_showed_a_test_row(server, spec):
    rng = random.Random(0)
    corpus = corpus_of([(f"Row{i}x is {rng.random():.6f}", rng.choice("abcd")) for i in range(100)])
    made = run.make_set(corpus, augmenter_for(spec, llm_url=server.url), "aug")
    kept = 0
    for fold in range(5):
        training = [row for row in corpus.train if row.source_index % 5 != fold]
        copies = made.copies_of(training, corpus)
        repeated = {int(number) for copy in copies for number in re.findall(r"Row(\d+)x", copy.text)}
        assert repeated and repeated <= {row.source_index for row in training}
        assert all(copy.label == corpus.train[copy.source_index].label for copy in copies)
        kept += len(copies)
    assert 0.55 < kept / 400 < 0.75
    for text, shown in zip(made.texts, made.shown, strict=True):  # the server did repeat every row that it saw
        assert sorted(map(int, re.findall(r"Row(\d+)x", text))) == shown and len(shown) == 3


def test_a_prompt_has_the_class_its_description_and_its_nearest_neighbour(call, command, server):
    Path("classes.txt").write_text("refund: asks for money back\ndelivery: asks about a parcel\n")
    call(*command, "llm_generate", "--label_descriptions", "classes.txt")
    first = server.requests[0]
    assert '"refund" (asks for money back)' in prompt_of(first) and "asks about a parcel" in prompt_of(first)
    assert rows_in(first)[:2] == ["When will my order arrive?", INTENTS[0][0]] and first["model"] == "m"
    Path("classes.txt").write_text("refunds: asks for money back\n")
    call(*command, "llm_generate", "--label_descriptions", "classes.txt", "--overwrite", fails="Did you mean 'refund'")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.json", '{"no": "a, b: c", "007": "agent"}'),
        ("d.yaml", "no: 'a, b: c'\n007: agent"),
        ("d.csv", 'label,description\nno,"a, b: c"\n007,agent'),
        ("d.tsv", "no\ta, b: c\n007\tagent"),
        ("d.txt", "no: a, b: c\n\n007: agent"),
    ],
)
def test_descriptions_in_each_format(name, content):
    Path(name).write_text(content)
    assert read_descriptions(name, ["007", "no", "yes"]) == {"no": "a, b: c", "007": "agent"}
    Path(name).write_text("[just words]")
    with pytest.raises(UserError, match=name):
        read_descriptions(name, ["007", "no", "yes"])


def test_the_recipe_in_the_docs(call, server):
    page = (ROOT / "docs/llm.md").read_text().replace("http://localhost:8000/v1", server.url)
    write_csv("intents.csv", [("text", "label"), *INTENTS])
    Path("classes.txt").write_text(page.split("```text\n")[1].split("```")[0])
    flags, *commands = page.split("```bash\n")[1].split("```")[0].splitlines()
    server.reply = numbered
    for line in commands:
        call("run_augment", *shlex.split(line.replace("$LLM", flags.split('"')[1]))[2:])
    assert len(read_csv("rows.csv")) == 18 and len(server.requests) == 12


def test_a_pair_keeps_its_first_text(server):
    corpus = corpus_of(INTENTS)
    pairs = [row._replace(first=f"Premise {row.source_index}.") for row in corpus.train]
    corpus = replace(corpus, train=pairs, columns=corpus.columns._replace(first="premise"))
    server.reply = lambda request: f"Premise 0. || {numbered(request)}"
    table = run.augment_rows(corpus, augmenter_for("llm_generate", llm_url=server.url)).to_pydict()
    assert table["premise"] == [row.first for row in pairs] and all(text.startswith("Please") for text in table["text"])
    assert "for: Premise 0. ||" in prompt_of(server.requests[0])


@pytest.mark.parametrize("method", ["llm_generate", "llm_paraphrase"])
def test_the_dry_run_counts_the_requests_and_no_reply_is_paid_for_twice(call, command, server, method):
    command = *command, method, "--num_copies", 2
    assert re.search(r"needs 12 requests to m at .* about [\d,]+ tokens in", call(*command, "--dry_run").out)
    assert not server.requests and not Path("aug").exists()
    call(*command)
    call(*command, "--overwrite", "--llm_concurrency", 1)
    assert len(server.requests) == 12
    assert "needs no requests" in call(*command, "--dry_run", "--output_dir", "elsewhere").out
    assert "needs 6 requests" in call(*command, "--dry_run", "--overwrite", "--num_copies", 3).out


def test_without_llm_url_nothing_is_sent(server, monkeypatch, tiny):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    corpus, augmenter = corpus_of(INTENTS), augmenter_for("llm_generate", llm_model=tiny("gpt2"))
    assert "on this machine" in llm_cost(corpus, augmenter) and llm_cost(corpus, augmenter_for("eda")) is None
    with pytest.raises(UserError, match="not a chat model"):
        run.augment_rows(corpus, augmenter)
    assert not server.requests


def test_requests_overlap_and_a_busy_server_is_asked_again(server):
    together, busy = threading.Barrier(5, timeout=20), set()

    def reply(request):
        if request["seed"] not in busy:
            busy.add(request["seed"])
            return failure(503 if len(busy) % 2 else 429, "busy")
        if len(server.requests) > 2:  # the first prompt goes alone
            together.wait()
        return numbered(request)

    server.reply = reply
    assert len(generated(server)) == 6 and len(server.requests) == 12


def test_replies_before_a_failure_are_kept(call, command, server):
    server.reply = lambda request: numbered(request) if len(server.requests) <= 4 else failure(500, "out of memory")
    call(*command, "llm_generate", "--llm_concurrency", 1, fails="out of memory")
    server.reply, server.requests = numbered, []
    assert "6 rows" in call(*command, "llm_generate").out and len(server.requests) == 2


def test_the_key_is_sent_but_never_stored_or_printed(call, command, server):
    server.reply = lambda request: failure(401, f"Incorrect API key provided: {KEY}")
    refused = call(*command, "llm_generate", fails="Check the key in AUGCHECK_LLM_KEY")
    assert len(server.requests) == 1 and server.headers[0]["Authorization"] == f"Bearer {KEY}"
    server.reply = lambda request: f"My key is {KEY}" if request["seed"] % 2 else numbered(request)
    made = call(*command, "llm_generate", "--output_file", "rows.csv")
    in_url = call(*command, "llm_generate", "--llm_url", f"{server.url}?key={KEY}", fails="no password or query")
    assert KEY not in str([refused, made, in_url]) and len(read_csv("rows.csv")) > 6
    assert not [file for file in Path().rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("own_key", [KEY, ""])
def test_nothing_of_openais_variables_reaches_another_server(server, monkeypatch, own_key):
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET":
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer secret\nX-Team: secret\nUser-Agent: secret")
    monkeypatch.setenv("AUGCHECK_LLM_KEY", own_key)
    assert generated(server)
    assert not [headers for headers in server.headers if "secret" in str(headers)]
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {KEY}" if own_key else None}


def test_only_openais_own_address_gets_its_key():
    ours = ["https://api.openai.com/v1", "https://EU.api.openai.com:443/v1/", "https://api.openai.com"]
    others = ["http://api.openai.com/v1", "https://api.openai.com.test/v1", "https://myapi.openai.com/v1"]
    others += ["https://a.test/api.openai.com", "https://a.test#.api.openai.com", "https://api.openai.com:8443/v1"]
    assert set(map(key_variable, ours)) == {"OPENAI_API_KEY"} and set(map(key_variable, others)) == {"AUGCHECK_LLM_KEY"}


def test_a_redirect_is_not_followed(call, command, server):
    with serving() as other:
        server.reply = lambda request: Raw(307, b"", f"{other.url}/chat/completions")
        call(*command, "llm_generate", fails=f"redirects (to {other.url}")
        assert not other.requests


FAULTS = {
    "cut off": completion("Please look at", "length"),
    "error": completion("Please look at", "error"),
    "aborted": completion("Please look at", "abort"),
    "error under 200": failure(200, "provider is overloaded"),
    "text under 200": Raw(200, b"upstream is overloaded"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_reply_that_fails_once_is_asked_for_again(server, fault):
    def reply(request):
        is_first = [earlier["seed"] for earlier in list(server.requests)].count(request["seed"]) == 1
        return FAULTS[fault] if is_first else numbered(request)

    server.reply = reply
    texts = generated(server)
    assert len(texts) == 6 and all("case" in text for text in texts) and len(server.requests) == 12


def test_the_text_parts_of_a_reply_are_joined(server):
    thinking = {"type": "thinking", "text": "Hmm, well. "}
    server.reply = lambda request: completion([thinking, {"type": "text", "text": "Send it "}, "back."])
    assert generated(server) == ["Send it back."]


def errors_saying(message):
    return [
        failure(400, message),
        failure(200, message),
        Raw(400, [{"error": {"code": 400, "message": message}}]),
        Raw(400, {"detail": message}),
        Raw(422, {"detail": [{"loc": ["body"], "msg": message, "input": {"temperature": 1, "max_tokens": 1}}]}),
        Raw(400, {"error": message}),
        Raw(400, {"object": "error", "message": message}),
        Raw(400, message.encode()),
    ]


@pytest.mark.parametrize("shape", range(len(errors_saying(""))))
def test_an_error_of_any_shape_is_read(call, command, server, shape):
    server.reply = lambda request: errors_saying("the model is asleep")[shape]
    call(*command, "llm_generate", fails="the model is asleep")
    refusal = errors_saying("unknown field: seed")[shape]
    server.reply = lambda request: refusal if "seed" in request else f"Please look at case {uuid.uuid4().int}."
    assert "6 rows" in call(*command, "llm_generate").out
    assert server.requests[-1].keys() == {"model", "messages", "max_tokens", "temperature"}


@pytest.mark.parametrize("method", ["llm_generate", "llm_paraphrase"])
@pytest.mark.parametrize(
    ("response", "message"),
    [
        (failure(400, "max_tokens is too large for the maximum context length"), "maximum context length"),
        (failure(500, "the request exceeds the available context size"), "available context size"),
        (Raw(413, b"Entity Too Large"), "Entity Too Large"),
        (FAULTS["cut off"], "cut off"),
        (completion(None), "empty"),
    ],
)
def test_a_row_without_a_reply_is_skipped_and_the_next_command_completes_it(
    call, command, server, method, response, message
):
    def reply(request):
        source = rows_in(request)[1] if rows_in(request) else prompt_of(request).splitlines()[-1]
        return response if is_failing and source == INTENTS[0][0] else source.replace(" ", " very ", 1)

    server.reply, is_failing = reply, True
    printed = call(*command, method).out
    assert message in printed and "1 source rows lack a reply" in printed
    assert AugmentedSet(Path("aug", method)).indices == [1, 2, 3, 4, 5]
    server.requests, is_failing = [], False
    assert "lack a reply" not in call(*command, method).out and len(server.requests) == 1
    assert AugmentedSet(Path("aug", method)).indices == [0, 1, 2, 3, 4, 5]


def test_a_refusal_is_kept_but_the_empty_replies_of_an_earlier_release_are_not(server):
    server.reply = lambda request: completion(None, refusal="No.")
    assert generated(server) == []
    server.reply = numbered
    assert generated(server) == [] and len(server.requests) == 6
    for file in Path("replies").rglob("*.json"):
        file.write_text('{"reply": ""}')
    assert len(generated(server)) == 6


@pytest.mark.parametrize(
    ("response", "message"),
    [(failure(404, "no model m"), "Check --llm_model"), (Raw(200, {"hello": 1}), "did not answer as a chat server")],
)
def test_a_wrong_server_gets_one_line(call, command, server, response, message):
    server.reply = lambda request: response
    call(*command, "llm_generate", fails=message)


def test_a_server_that_is_down_gets_one_line(call, command, monkeypatch):
    monkeypatch.setattr("augcheck.arms.llm.server.RETRIES", 0)
    with socket.socket() as closed:  # bound, but not listening
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        call(*command, "llm_generate", "--llm_url", url, fails="that the server runs")


def test_a_reasoning_model_gets_room_and_the_parameters_that_it_knows(server):
    def reply(request):
        for name in "max_tokens", "temperature":
            if name in request:
                return failure(400, f"Unsupported parameter: '{name}'")
        if request["max_completion_tokens"] < 1000:
            return completion(None, "length", reasoning_content="Let me think")
        return completion(numbered(request), reasoning_content="Let me think about it")

    server.reply = reply
    texts = generated(server)
    assert len(texts) == 6 and "think" not in str(texts) and len(server.requests) == 6 + 3


@pytest.mark.parametrize("method", ["llm_generate", "llm_paraphrase"])
@pytest.mark.parametrize(
    "reply",
    [
        lambda request: "I’m sorry, but I can’t help with that.",
        lambda request: "As an AI, I have no orders.",
        lambda request: completion("Send the money back now.", refusal="No."),
        lambda request: completion("Send the money back to", "length"),
        lambda request: completion("Send the money back to", "content_filter"),
        lambda request: failure(400, "filtered", code="content_filter"),
        lambda request: completion(None),
        lambda request: "<think>They want money back",
        lambda request: "Sure! Here is a new example:",
        lambda request: "money back, money back, money back",
        lambda request: (rows_in(request) or prompt_of(request).splitlines())[-1].upper(),
        prompt_of,
    ],
)
def test_what_is_no_answer_becomes_no_row(server, method, reply):
    server.reply = reply
    corpus = corpus_of(INTENTS)
    made = run.make_set(corpus, augmenter_for(method, llm_url=server.url), "aug")
    assert made.copies_of(corpus.train, corpus) == [] and "6 source rows got no copy" in run.summary(made)


def test_a_repeated_reply_becomes_one_row_even_when_the_set_grows(server):
    server.reply = lambda request: "Send my money back" + "!" * (request["seed"] % 2)
    corpus, augmenter = corpus_of(INTENTS), augmenter_for("llm_generate(num_copies=2)", llm_url=server.url)
    assert run.make_set(corpus, augmenter, "aug", corpus.train[2:4]).indices == [2]
    assert run.make_set(corpus, augmenter, "aug").indices == [2]


def test_a_repeated_paraphrase_becomes_one_row(server):
    server.reply = lambda request: "Send my money back for the order."
    assert generated(server, "llm_paraphrase(num_copies=3)", INTENTS[:1]) == ["Send my money back for the order."]


@pytest.mark.parametrize(
    "reply",
    [
        'Sure! Here is a reworded version:\n\n"The soup was chilly."\nHope that helps!',
        "Paraphrase: The soup was chilly.",
        "<think>\nThe user wants another sentence.\n</think>\n\nThe soup was chilly.",
        "It should be about soup.</think>The soup was chilly.",
        "**New text:** The soup was chilly.",
        "One that fits would be:\n1. The soup was chilly.\n2. The tea was cold.",
        "```text\nThe soup was chilly.\n```",
    ],
)
def test_chat_around_an_answer_is_removed(reply):
    assert replies.answer_only(reply, "The soup was cold.") == "The soup was chilly."


@pytest.mark.parametrize(
    "text", ["I can't log in.", "I'm sorry, my card broke.", "Okay, book it.", "I can't help laughing"]
)
def test_a_row_that_only_resembles_chat_stays(text):
    assert replies.answer_only(text, "Sure, that works.") == text


@pytest.mark.parametrize(
    ("source", "reply", "kept"),
    [
        ("The soup wasn't warm.", "The soup was warm.", False),
        ("The soup wasn't warm.", "The soup was not hot.", True),
        ("The soup was warm.", "The soup was not warm.", False),
        ("We can eat the soup.", "We cannot eat the soup.", False),
        ("It isn't hot and I like it.", "It is not hot and I don’t like it.", False),
    ],
)
def test_a_rewrite_that_loses_or_adds_a_negation_is_rejected(source, reply, kept):
    assert paraphrase_in(reply, source) == (reply if kept else "")


def test_a_real_local_model():
    texts = ["The movie was very long and quite boring.", "My aunt chopped a large onion for the soup."]
    new = texts_from(augmenter_for("llm_paraphrase", llm_model=SMOL, augment_precision="fp32"), texts)
    assert new and not set(new) & set(texts) and all("\n" not in text and ":" not in text for text in new)
    table = run.augment_rows(
        corpus_of(INTENTS), augmenter_for("llm_generate", llm_model=SMOL, augment_precision="fp32")
    )
    assert len(table) and not set(table["text"].to_pylist()) & {text for text, _ in INTENTS}


@pytest.mark.skipif(not os.environ.get("AUGCHECK_TEST_SERVER"), reason="needs transformers[serving]; see docs/llm.md")
def test_a_real_server(call):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    serve = [BIN / "transformers", "serve", SMOL, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            wait_for(listens, process)
            file = write_csv("intents.csv", [("text", "label"), *INTENTS])
            flags = "--llm_url", f"http://127.0.0.1:{port}/v1", "--llm_model", SMOL, "--output_file", "rows.csv"
            call("run_augment", "--train_file", file, "--method", "llm_generate", "llm_paraphrase", *flags)
        finally:
            process.kill()
    copies = read_csv("rows.csv")[len(INTENTS) :]
    print(copies)
    assert {row["augmented_by"] for row in copies} == {"llm_generate", "llm_paraphrase"}
    assert not {row["text"] for row in copies} & {text for text, _ in INTENTS}
