"""The fast path computes what the plain model does."""

import copy

import numpy as np
import pytest
import torch
from helpers import logits, reviews
from safetensors.torch import load_file
from tiny_models import CLASSIFIER_FAMILIES, PACKED_FAMILIES
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.pytorch_utils import Conv1D

from augcheck.data.corpus import Example
from augcheck.data.target import Target
from augcheck.learners.finetune import fast, optimiser, pretrained
from augcheck.learners.finetune.batches import Collator, Route
from augcheck.learners.finetune.pretrained import PretrainedClassifier
from augcheck.learners.learner import texts_of
from augcheck.nn import batching, forward, layout, packed
from augcheck.nn.dropout import dropout
from augcheck.nn.encoding import ids_and_types

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])
THREE = Target(["a", "b", "c"])
DEVICES = ["cpu", CUDA]
LAYOUTS = {
    "packed": lambda lengths, heads, device: layout.PackedLayout(lengths, heads, device, rounded=False),
    "rounded": lambda lengths, heads, device: layout.PackedLayout(lengths, heads, device, rounded=True),
    "padded": layout.PaddedLayout,
}


@pytest.fixture(autouse=True)
def several_groups(monkeypatch):
    monkeypatch.setattr(layout, "_GROUP_COST", 500)
    monkeypatch.setattr(batching, "_PASS_COST", 20)


def examples(pairs):
    texts = [text[: 3 + 4 * i] * (1 + i % 3) for i, (text, _) in enumerate(reviews(13))] + ["a <|endoftext|> [SEP]"]
    return [Example(i, text, i % 3, texts[-i] if pairs else None) for i, text in enumerate(texts)]


def drop_nothing(model):
    """Use the training kernel, at a rate that drops nothing."""
    for module in model.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 1e-12


def both_paths(folder, rows, device, **config):
    """Return the plain and the fast model, and for each a function that runs it on the rows."""
    classifier = PretrainedClassifier(folder, THREE, None)
    classifier.config.update(config)
    plain = classifier.new_model(0, last_use=False).to(device)
    quick = copy.deepcopy(plain)
    assert fast.choose_route(quick.config, False, {}) is Route.PACKED
    (part,) = Collator(Route.PACKED, 10_000, device, THREE, None).parts(classifier.tokenise(texts_of(rows)))
    labels = torch.tensor([rows[place].label for place in part.places], device=device)
    padded = forward.padded(*ids_and_types(part.rows), plain.config.pad_token_id, device)

    def run_quick():
        with fast.installed(quick, Route.PACKED):
            return quick(part, labels)

    return plain, quick, lambda: plain(**padded, labels=labels), run_quick


def assert_equal_passes(plain, quick, run_plain, run_quick):
    expected, actual = run_plain(), run_quick()
    expected.loss.backward()
    actual.loss.backward()
    torch.testing.assert_close(actual.logits, expected.logits, atol=1e-5, rtol=1e-4)
    gradients = [{name: p.grad for name, p in model.named_parameters()} for model in (quick, plain)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kernel", ["fused", "with dropout"])
@pytest.mark.parametrize("kind", LAYOUTS)
@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_logits_and_every_gradient_equal_the_plain_models(tiny, family, kind, kernel, device, monkeypatch):
    monkeypatch.setattr(packed, "choose_layout", lambda lengths, _, device, half: LAYOUTS[kind](lengths, 2, device))
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(pairs=kernel == "fused"), device)
    if kernel == "with dropout":
        drop_nothing(quick)
    assert_equal_passes(plain, quick, run_plain, run_quick)


@pytest.mark.parametrize("device", DEVICES)
def test_modernbert_may_read_its_first_token_instead_of_the_mean(tiny, device):
    assert_equal_passes(*both_paths(tiny("modernbert"), examples(True), device, classifier_pooling="cls"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", CLASSIFIER_FAMILIES)
def test_token_states_are_those_of_each_row_alone(tiny, family, device):
    classifier = PretrainedClassifier(tiny(family), THREE, None)
    ids, types = ids_and_types(classifier.tokenise(texts_of(examples(pairs=True))))
    base = AutoModel.from_pretrained(tiny(family)).to(device)
    body = base.get_encoder() if base.config.is_encoder_decoder else base
    alone = [forward.padded([row], types and [types[i]], 0, device) for i, row in enumerate(ids)]
    expected = torch.cat([body(**inputs).last_hidden_state[0] for inputs in alone])
    actual = forward.token_states(base, ids, types, classifier.tokenizer.pad_token_id)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    weights, table = torch.randn_like(actual), base.get_input_embeddings().weight
    gradients = [torch.autograd.grad((states * weights).sum(), table) for states in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["mpnet", "deberta", "modernbert", "gpt2"])
def test_one_token_can_be_read_anywhere_in_a_row(tiny, family, device):
    ids = [row.ids for row in PretrainedClassifier(tiny(family), THREE, None).tokenise(texts_of(examples(False)))]
    base, middles = AutoModel.from_pretrained(tiny(family)).to(device), [len(row) // 2 for row in ids]
    states = packed.encode(base, ids).split([len(row) for row in ids])
    expected = torch.stack([state[middle] for state, middle in zip(states, middles, strict=True)])
    torch.testing.assert_close(packed.encode(base, ids, read_at=middles), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_in_half_precision_the_training_kernel_stays_near_float32(tiny, family, device):
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(True), device)
    drop_nothing(quick)
    with torch.autocast(device):  # bf16 on a CPU, fp16 on a GPU
        actual = run_quick()
    actual.loss.backward()
    run_plain().loss.backward()
    ours, exact = (torch.cat([p.grad.flatten() for p in model.parameters()]) for model in (quick, plain))
    assert (ours - exact).norm() < 0.1 * exact.norm()


@pytest.mark.parametrize("family", ["mpnet", "roberta"])
def test_bf16_weights_give_nearly_the_same_states_every_time(tiny, family):
    ids = [row.ids for row in PretrainedClassifier(tiny(family), THREE, None).tokenise(texts_of(examples(False)))]
    full, half = (AutoModel.from_pretrained(tiny(family), dtype=dtype) for dtype in (torch.float32, torch.bfloat16))
    with torch.inference_mode():
        exact, first, second = (forward.token_states(base, ids, None, 1) for base in (full, half, half))
    assert torch.equal(first, second) and (first - exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("family", [family for family in PACKED_FAMILIES if family != "modernbert"])  # it has none
def test_training_noise_equals_the_plain_models(tiny, family):
    """A dropout that was skipped, or shared between rows, would change the logits' spread."""
    plain, quick, run_plain, run_quick = both_paths(tiny(family), examples(False)[:6], "cpu")
    torch.manual_seed(0)
    plain.train(), quick.train()
    with torch.no_grad():
        expected, actual = (torch.stack([run().logits for _ in range(300)]) for run in (run_plain, run_quick))
    assert actual.std(0).mean().item() == pytest.approx(expected.std(0).mean().item(), rel=0.05)


def test_a_cpu_gets_groups_of_similar_length_and_a_gpu_one_pass():
    lengths = [100, 5, 99, 6, 5]
    assert batching.similar_lengths(lengths, "cpu") == [[1, 4, 3], [2, 0]]
    assert batching.similar_lengths(lengths, "cuda") == [[1, 4, 3, 2, 0]]


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_on_a_gpu_a_pass_never_waits_for_the_device(tiny, family):
    *_, run_quick = both_paths(tiny(family), examples(True), "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda"):
            run_quick()
    finally:
        torch.cuda.set_sync_debug_mode("default")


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


def without_dropout(folder):
    config = AutoConfig.from_pretrained(folder)
    config.update({key: 0.0 for key in config.to_dict() if key.endswith(("dropout", "dropout_prob", "pdrop"))})
    AutoModel.from_pretrained(folder, config=config).save_pretrained("model")
    AutoTokenizer.from_pretrained(folder).save_pretrained("model")
    return "model"


def saved_weights(result):
    return load_file(result.out.split()[-1] + "/model/model.safetensors")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["bert", "deberta", "gpt2", "xlnet", "llama"])
def test_whole_runs_agree_with_weight_decay_and_batches_in_parts(call, tiny, data, family, device, monkeypatch):
    flags = *data, "--model", without_dropout(tiny(family)), "--num_train_epochs", 2, "--weight_decay", 5
    flags += "--precision", "fp32", "--save_model", "--use_cpu", device == "cpu"
    flags += "--adam_epsilon", 1e-4  # or Adam would blow rounding errors up to full steps
    plain = call("run_finetune", *flags, "--output_dir", "plain", "--plain")
    monkeypatch.setattr(pretrained, "training_tokens", lambda model, device: 150)
    quick = call("run_finetune", *flags, "--output_dir", "quick")
    assert "plain path" in plain.out and "fast path" in quick.out
    np.testing.assert_allclose(*logits("quick").values(), *logits("plain").values(), atol=1e-4)
    torch.testing.assert_close(saved_weights(quick), saved_weights(plain), atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_in_bf16_steps_too_small_for_bf16_move_every_weight_as_on_the_plain_path(call, tiny, data, family, monkeypatch):
    """With so large an epsilon a step follows the gradient's size, so that wrong clipping would show."""
    flags = *data, "--model", without_dropout(tiny(family)), "--num_train_epochs", 1, "--seed", 1, "--save_model"
    flags += "--learning_rate", 1e-2, "--adam_epsilon", 0.1, "--max_grad_norm", 0.05, "--use_cpu"
    flags += "--per_device_train_batch_size", 16, "--gradient_accumulation_steps", 2
    start = PretrainedClassifier("model", Target(["neg", "pos"]), None).new_model(1, True).state_dict()
    plain = saved_weights(call("run_finetune", *flags, "--precision", "fp32", "--plain"))
    monkeypatch.setattr(pretrained, "training_tokens", lambda model, device: 150)
    quick = saved_weights(call("run_finetune", *flags, "--precision", "bf16"))
    assert quick.keys() == plain.keys()
    for name in (name for name in plain if plain[name].dim() == 2):
        assert (quick[name] - plain[name]).norm() <= 0.25 * (plain[name] - start[name]).norm(), name


@pytest.mark.parametrize("max_norm", [0.1, float("inf")])
def test_working_copies_give_the_steps_of_autocast_with_torchs_clipping_and_adamw(max_norm):
    torch.manual_seed(0)
    stock = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), Conv1D(4, 16), torch.nn.LayerNorm(4))
    ours, start, batches = copy.deepcopy(stock), copy.deepcopy(stock.state_dict()), torch.randn(5, 32, 8)
    options = {"lr": 1e-2, "eps": 0.1, "betas": (0.8, 0.9), "weight_decay": 0.1}

    def fit(model, adamw, clip):
        for batch in batches:
            with torch.autocast("cpu"):
                (model(batch) - batch[:, :4]).square().mean().backward()
            clip(model.parameters(), max_norm)
            adamw.step()
            model.zero_grad()

    fit(stock, torch.optim.AdamW(stock.parameters(), **options), torch.nn.utils.clip_grad_norm_)
    with optimiser.working_copies(ours.modules()) as masters:
        adamw = optimiser.ClippedAdamW(ours.parameters(), masters, **options)
        fit(ours, adamw, adamw.clip)
    assert len(masters) == 2 and ours.state_dict().keys() == start.keys()
    for name, weight in stock.state_dict().items():
        assert (ours.state_dict()[name] - weight).norm() < 0.02 * (weight - start[name]).norm(), name


def test_gpt2_reads_the_end_of_a_pair_whatever_is_beside_it(tiny):
    classifier = PretrainedClassifier(tiny("gpt2"), THREE, None)
    model = classifier.new_model(0, last_use=True)

    def first_row(*pairs):
        ids, types = ids_and_types(classifier.tokenise(pairs))
        assert ids[0].count(classifier.tokenizer.eos_token_id) == 1
        return model(**forward.padded(ids, types, model.config.pad_token_id, "cpu")).logits[0]

    alone = first_row(("The film", "was great"))
    torch.testing.assert_close(
        first_row(("The film", "was great"), ("The soup was dull at home", "said the guest")), alone
    )
    assert not torch.allclose(first_row(("The film", "was awful")), alone)
    assert not torch.allclose(first_row(("The", " filmwas great")), alone)


@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_the_middle_layers_are_the_plain_models_hidden_states(tiny, family):
    ids = [row.ids for row in PretrainedClassifier(tiny(family), THREE, None).tokenise(texts_of(examples(False)))]
    base = AutoModel.from_pretrained(tiny(family))
    alone = [base(torch.tensor([row]), output_hidden_states=True).hidden_states for row in ids]
    expected = [torch.cat([states[layer][0] for states in alone]) for layer in (1, -1)]
    torch.testing.assert_close(forward.layer_states(base, ids, None, 1, [1], False), expected, atol=1e-4, rtol=1e-4)
