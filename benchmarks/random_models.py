"""Models of the real sizes with random weights, built without a network. A step costs what the real model's does."""

from pathlib import Path

import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

_DEBERTA_V3 = {
    **{"vocab_size": 128100, "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12},
    **{"intermediate_size": 3072, "relative_attention": True, "position_buckets": 256, "share_att_key": True},
    **{"pos_att_type": "p2c|c2p", "norm_rel_ebd": "layer_norm", "position_biased_input": False},
}
# Each model's name on the Hub, its type, and where its configuration differs from that type's defaults.
MODELS = {
    "minilm": (
        "sentence-transformers/all-MiniLM-L6-v2",
        "bert",
        {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536},
    ),
    "distilbert": ("distilbert/distilbert-base-uncased", "distilbert", {}),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", "mpnet", {"max_position_embeddings": 514}),
    "roberta": ("FacebookAI/roberta-base", "roberta", {"max_position_embeddings": 514}),
    "deberta": ("microsoft/deberta-v3-base", "deberta-v2", _DEBERTA_V3),
    "modernbert": ("answerdotai/ModernBERT-base", "modernbert", {"classifier_pooling": "mean"}),
    "gpt2": ("openai-community/gpt2", "gpt2", {}),
}


def build(name: str, texts: list[str], folder: Path) -> str:
    """Save the model with a tokenizer trained on `texts`, and return its folder."""
    _, model_type, options = MODELS[name]
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    backend.train_from_iterator(
        texts, trainers.BpeTrainer(vocab_size=12_000, special_tokens=special, show_progress=False)
    )
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokenizer = tf.TokenizersBackend(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>", eos_token="</s>")
    tokenizer.save_pretrained(folder / name)
    tf.set_seed(0)
    config = tf.AutoConfig.for_model(model_type, pad_token_id=1, **options)
    tf.AutoModel.from_config(config).save_pretrained(folder / name)
    return str(folder / name)
