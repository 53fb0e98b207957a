"""Back-translation, abstractive summaries, and the decoding that they share with local chat models."""

import shutil
from types import SimpleNamespace

import pytest
import torch
from augmenting import augmenter_for, texts_from
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig, Qwen2Config

from augcheck.arms.methods import generation, translation
from augcheck.arms.spans import Row
from augcheck.arms.style import Style, sentences
from augcheck.nn.budgets import generation_tokens
from augcheck.nn.decoding import decode, pack_weights

TEXTS = ["The film was great.", "Bad.", "The soup was dull, said guest 3 at home.", "Dogs bark.", "The book was poor."]


def augment(name, texts, **options):
    return texts_from(augmenter_for(name, **options), texts)


@pytest.mark.parametrize("family", ["fsmt", "marian", "gpt2"])
def test_decoding_equals_generate_row_by_row(tiny, family):
    causal = family == "gpt2"
    tokenizer = AutoTokenizer.from_pretrained(tiny(family), padding_side="left" if causal else "right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = (AutoModelForCausalLM if causal else AutoModelForSeq2SeqLM).from_pretrained(tiny(family))
    batch, budgets = tokenizer(TEXTS, padding=True, return_tensors="pt"), [9, 2, 14, 3, 6]
    ours = decode(model, batch["input_ids"], batch["attention_mask"], [None] * 5, budgets, {tokenizer.eos_token_id})
    for text, budget, tokens in zip(TEXTS, budgets, ours, strict=True):
        alone = torch.tensor([tokenizer(text)["input_ids"]])
        plain = model.generate(alone, max_new_tokens=budget, num_beams=1, forced_eos_token_id=None)
        assert tokens == plain[0, alone.shape[1] if causal else 1 :].tolist()

    sampled = decode(model, batch["input_ids"], batch["attention_mask"], range(5), [12] * 5, ())
    assert sampled[2:3] == decode(model, batch["input_ids"][2:3], batch["attention_mask"][2:3], [2], [12], ())
    assert sampled[2] != ours[2][:12]


@pytest.mark.parametrize("family", ["fsmt", "marian"])
def test_a_round_trip_through_models_that_have_learnt_it(tiny, family):
    tokenizer = AutoTokenizer.from_pretrained(tiny(family))
    for name, source, target in ("mt-en-de", "Dogs bark.", "soup film."), ("mt-de-en", "soup film.", "Dogs howl."):
        torch.manual_seed(0)
        model = AutoModelForSeq2SeqLM.from_pretrained(tiny(family))
        inputs, labels = tokenizer(source, return_tensors="pt"), torch.tensor([tokenizer(target)["input_ids"]])
        start = torch.tensor([[model.generation_config.decoder_start_token_id]])
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(400):
            logits = model(
                inputs["input_ids"], decoder_input_ids=torch.cat([start, labels[:, :-1]], 1), use_cache=False
            ).logits
            torch.nn.functional.cross_entropy(logits[0], labels[0]).backward()
            optimizer.step()
            optimizer.zero_grad()
        model.save_pretrained(name)
        tokenizer.save_pretrained(name)
    texts = ["Dogs bark.\n\tDogs bark. Dogs bark.", "dogs bark ."]
    expected = ["Dogs howl.\n\tDogs howl. Dogs howl.", "dogs howl ."]
    assert augment("back_translation", texts, forward_model="mt-en-de", augment_precision="fp32") == expected


def test_each_sentence_goes_through_once_and_none_is_dropped():
    seen = []

    def rewrite(requests):
        seen.extend(request.text for request in requests)
        return [
            {"Never again.": "", "Then we found bedbugs.": "Bugs <unk>."}.get(r.text, "It was nice.") for r in requests
        ]

    rows = [Row("The room was lovely. Then we found bedbugs. Never again.", key) for key in "ab"]
    rows.append(Row("The room was lovely. Ship it to New York.", "c", protect=["New York"]))
    results = [row.apply(edits) for row, edits in zip(rows, generation.rewriter(rewrite)(rows), strict=True)]
    assert seen == ["The room was lovely.", "Then we found bedbugs.", "Never again.", "Ship it to New York."]
    assert results[1:] == ["It was nice. Then we found bedbugs. Never again.", "It was nice. Ship it to New York."]


def test_sentences_cover_a_long_text_and_respect_abbreviations():
    assert [span.text for span in sentences("Mr. Li of the U.S. came. He left!")] == [
        "Mr. Li of the U.S. came.",
        "He left!",
    ]
    text = "word, " * 500 + "很" * 900
    assert "".join("".join(span.text.split()) for span in sentences(text)) == "".join(text.split())
    assert max(len(span.text) for span in sentences(text)) <= 400


@pytest.mark.parametrize(
    ("source", "prose"),
    [
        ("it 's -lrb- very -rrb- dull , and i ca n't stay .", "It's (very) dull, and I can't stay."),
        ("\" We won 't pay $ 2.5 billion , \" Dominick 's said .", "\"We won't pay $2.5 billion,\" Dominick's said."),
        ("Plain text, isn't it?", "Plain text, isn't it?"),
    ],
)
def test_a_treebanks_style_goes_to_prose_and_back(source, prose):
    assert Style.of(source).to_prose(source) == prose
    assert Style.of(source).restore(prose, source) == source


def test_german_leftovers_and_lost_clauses_are_rejected():
    source = "The Berlin film was not very good at all, I have to say."
    assert translation.is_translated("The Berlin movie wasn't good, I must say.", source)
    assert not translation.is_translated("The Berlin film was nicht very good, I have to say.", source)
    assert not translation.is_translated("The film.", source)


def test_a_translation_that_gains_a_negation_is_rejected():
    assert not translation.is_translated("The film was not very good.", "The film was very good.")


def test_a_models_wish_for_beams_is_declined_openly(tiny, capsys):
    shutil.copytree(tiny("marian"), "beams")
    GenerationConfig.from_pretrained("beams", num_beams=4).save_pretrained("beams")
    augmenter = augmenter_for("back_translation", forward_model="beams", backward_model=tiny("marian"))
    augmenter.load()
    assert capsys.readouterr().out.count("num_beams=4, which augcheck does not use") == 1
    assert "no beam search" in augmenter.method.recipe(augmenter.options, 0)["decoding"]


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx512_bf16"), reason="only such CPUs pack their weights")
@pytest.mark.parametrize("family", ["t5", "marian", "fsmt", "llama"])
def test_packed_weights_give_the_same_logits(tiny, family):
    auto_class = AutoModelForCausalLM if family == "llama" else AutoModelForSeq2SeqLM
    model = auto_class.from_pretrained(tiny(family), dtype=torch.bfloat16).requires_grad_(False)
    ids = torch.arange(5, 65).view(4, 15)
    inputs = {"input_ids": ids, "use_cache": False} | ({} if family == "llama" else {"decoder_input_ids": ids})
    plain = model(**inputs).logits
    pack_weights(model)
    assert any(weight.is_mkldnn for weight in model.parameters())
    torch.testing.assert_close(model(**inputs).logits, plain)


def test_decoding_keeps_away_from_cudnn_attention(tiny):
    torch.backends.cuda.enable_cudnn_sdp(True)  # an earlier command in this process may have turned it off
    model, enabled = AutoModelForCausalLM.from_pretrained(tiny("gpt2")), []
    model.register_forward_pre_hook(lambda *_: enabled.append(torch.backends.cuda.cudnn_sdp_enabled()))
    decode(model, torch.tensor([[5]]), torch.tensor([[1]]), [None], [1], ())
    assert enabled == [False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_batches_on_a_gpu_follow_its_free_memory(monkeypatch):
    def budget(device, gigabytes):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (gigabytes * 2**30, 80 * 2**30))
        config = Qwen2Config(hidden_size=1536, num_hidden_layers=28)
        return generation_tokens(SimpleNamespace(device=torch.device(device), dtype=torch.bfloat16, config=config))

    assert budget("cuda", 2) < budget("cpu", 2) == 2048 < budget("cuda", 16) < budget("cuda", 70)


def test_real_prompted_models():
    texts = ["A man is purchasing a small automobile", "it 's a long road ."]
    translated = augment("back_translation", texts, forward_model="google/flan-t5-small", num_copies=6)
    likeliest, *sampled = translated[:6]
    assert likeliest != texts[0] and likeliest.startswith("A man") and not likeliest.endswith(".")
    assert set(sampled) - {texts[0], likeliest}  # a sample that fell back to the original would not count
    assert set(translated[7:]) - {texts[1]} and all(text.islower() and text.endswith(" .") for text in translated[6:])

    story = (
        "The council met on Monday. It agreed to build a new bridge over the river. Work on the bridge starts in May."
    )
    (summary,) = augment("summarization", [story], summary_model="google/flan-t5-small")
    assert len(summary) < len(story) and "bridge" in summary
