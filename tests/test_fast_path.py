"""The fast path computes what the plain model does."""

import copy

import numpy as np
import pytest
import torch
from helpers import logits, reviews

from augcheck.data.corpus import Example
from augcheck.finetune import batches, fast
from augcheck.finetune.batches import Collator
from augcheck.finetune.pretrained import PretrainedClassifier
from augcheck.nn import attention, forward
from augcheck.nn.dropout import dropout

FAMILIES = ["bert", "roberta", "gpt2"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def examples(pairs):
    texts = [text[: 3 + 4 * i] * (1 + i % 3) for i, (text, _) in enumerate(reviews(13))] + [
        "a <pad> [PAD] <|endoftext|>"
    ]
    return [Example(i, text, i % 3, texts[-i] if pairs else None) for i, text in enumerate(texts)]


def drop_nothing(model):
    """Use the training kernel, at a rate that drops nothing."""
    for module in model.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 1e-12


def both_paths(folder, rows, device):
    classifier = PretrainedClassifier(folder, list("abc"), None)
    plain = classifier.new_model(0, last_use=False).to(device)
    quick = copy.deepcopy(plain)
    fast.install(quick)
    batch = Collator(padded=False)(classifier.encode(rows))
    (part,) = batch["parts"]
    labels = batch["labels"][part.rows].to(device)
    padded = forward.padded(part.ids, part.types, plain.config.pad_token_id, device)
    return plain, quick, lambda: plain(**padded, labels=labels), lambda: quick(part, labels)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kernel", ["fused", "with dropout"])
@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_and_every_gradient_equal_the_plain_models(tiny, family, pairs, kernel, device, monkeypatch):
    monkeypatch.setattr(attention, "_GROUP_COST", 500)  # so that these few rows make several groups
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(pairs), device)
    if kernel == "with dropout":
        drop_nothing(quick)
    expected, actual = run_plain(), run_quick()
    expected.loss.backward()
    actual.loss.backward()
    torch.testing.assert_close(actual.logits, expected.logits, atol=1e-5, rtol=1e-4)
    gradients = [{name: p.grad for name, p in model.named_parameters()} for model in (quick, plain)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("few_heads", [0, 4])
@pytest.mark.parametrize("family", FAMILIES)
def test_in_bf16_the_training_kernel_stays_near_float32(tiny, family, few_heads, monkeypatch):
    monkeypatch.setattr(attention, "_FEW_HEADS", few_heads)
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(True), "cpu")
    drop_nothing(quick)
    with torch.autocast("cpu", torch.bfloat16):
        actual = run_quick()
    actual.loss.backward()
    run_plain().loss.backward()
    ours, exact = (torch.cat([p.grad.flatten() for p in model.parameters()]) for model in (quick, plain))
    assert (ours - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("family", FAMILIES)
def test_training_noise_equals_the_plain_models(tiny, family):
    """A dropout that was skipped, or shared between rows, would change the logits' spread."""
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(False)[:6], "cpu")
    torch.manual_seed(0)
    plain.train(), quick.train()
    with torch.no_grad():
        expected, actual = (torch.stack([run().logits for _ in range(300)]) for run in (run_plain, run_quick))
    assert actual.std(0).mean().item() == pytest.approx(expected.std(0).mean().item(), rel=0.05)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_keeps_its_rate_mean_and_independence(dtype):
    torch.manual_seed(0)
    x = torch.ones(1_000_001, dtype=dtype, requires_grad=True)
    first, second = dropout(x, 0.1), dropout(x, 0.1)
    first.sum().backward()
    assert torch.equal(x.grad, first.detach())
    a, b = ((y == 0).numpy().astype(float) for y in (first, second))
    assert all(abs(a[lane::4].mean() - 0.1) < 0.002 for lane in range(4))
    assert dropout(torch.rand(1_000_000).to(dtype), 0.1).double().mean() == pytest.approx(0.5, abs=0.001)
    assert all(abs(np.corrcoef(a[:-lag], a[lag:])[0, 1]) < 0.004 for lag in (1, 2, 3, 4, 64))
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.004
    torch.manual_seed(0)
    assert torch.equal(dropout(x, 0.1), first)


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_runs_agree_with_weight_decay_and_batches_in_parts(call, tiny, data, family, monkeypatch):
    from safetensors.torch import load_file
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    config = AutoConfig.from_pretrained(tiny(family))
    config.update({key: 0.0 for key in config.to_dict() if key.endswith(("dropout_prob", "pdrop"))})
    AutoModel.from_pretrained(tiny(family), config=config).save_pretrained("model")
    AutoTokenizer.from_pretrained(tiny(family)).save_pretrained("model")
    flags = (
        *data,
        "--model",
        "model",
        "--num_train_epochs",
        2,
        "--weight_decay",
        5,
        "--precision",
        "fp32",
        "--save_model",
    )
    flags += "--adam_epsilon", 1e-4  # or Adam would blow rounding errors up to full steps
    plain = call("run_finetune", *flags, "--output_dir", "plain", "--plain")
    monkeypatch.setattr(batches, "MAX_TOKENS", 150)
    quick = call("run_finetune", *flags, "--output_dir", "quick")
    assert "plain path" in plain.out and "fast path" in quick.out
    np.testing.assert_allclose(*logits("quick").values(), *logits("plain").values(), atol=1e-4)
    weights = [load_file(result.out.split()[-1] + "/model/model.safetensors") for result in (quick, plain)]
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


def test_gpt2_reads_the_end_of_a_pair_whatever_is_beside_it(tiny):
    classifier = PretrainedClassifier(tiny("gpt2"), ["a", "b"], None)
    model = classifier.new_model(0, last_use=True)

    def first_row(*pairs):
        (part,) = Collator(padded=True)(classifier.encode([Example(0, b, 0, a) for a, b in pairs]))["parts"]
        assert part.ids[0].count(classifier.tokenizer.eos_token_id) == 1
        return model(**forward.padded(part.ids, part.types, model.config.pad_token_id, "cpu")).logits[0]

    alone = first_row(("The film", "was great"))
    torch.testing.assert_close(
        first_row(("The film", "was great"), ("The soup was dull at home", "said the guest")), alone
    )
    assert not torch.allclose(first_row(("The film", "was awful")), alone)
    assert not torch.allclose(first_row(("The", " filmwas great")), alone)
