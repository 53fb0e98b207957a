"""Small models of the real classes, with random weights and tokenizers trained on the spot."""

import json
import re
import string

import transformers as tf
from helpers import reviews

TEXTS = [text for text, _ in reviews(200)] + [" ".join(string.printable), "Dogs bark. Dogs howl. word great awful"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.1}
SEQ2SEQ = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
SEQ2SEQ |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "init_std": 0.5}
DEBERTA_V3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": "p2c|c2p", "type_vocab_size": 0}
DEBERTA_V3 |= {"norm_rel_ebd": "layer_norm", "position_biased_input": False}


def _trained(cls):
    if not issubclass(cls, tf.BertTokenizer):
        return cls().train_new_from_iterator(TEXTS, 500, show_progress=False)
    # WordPiece's trainer breaks ties differently in each process, which would make every run of the tests differ.
    characters = sorted(set("".join(TEXTS).lower()) - set(string.whitespace))
    words = sorted(set(re.findall("[a-z]{2,}", " ".join(TEXTS).lower())))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *("##" + c for c in characters), *words]
    return cls(vocab={token: i for i, token in enumerate(tokens)})


def build(family, folder):
    tf.set_seed(0)
    folder.mkdir()
    if family == "fsmt":
        tokenizer, model = _fsmt(folder)
    elif family == "marian":
        tokenizer, model = _marian(folder)
    elif family in OTHER_FAMILIES:
        tokenizer, model = OTHER_FAMILIES[family](folder)
    else:
        name = {"bert": "Bert", "roberta": "Roberta", "gpt2": "GPT2", "distilbert": "DistilBert"}[family]
        tokenizer = _trained(getattr(tf, f"{name}Tokenizer"))
        extra = {"max_position_embeddings": 130, "pad_token_id": tokenizer.pad_token_id}
        extra |= {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
        inner = {"gpt2": "n_inner", "distilbert": "hidden_dim"}.get(family, "intermediate_size")
        config = getattr(tf, f"{name}Config")(vocab_size=len(tokenizer), **SIZES, **extra, **{inner: 64})
        model = (tf.AutoModel if family == "gpt2" else tf.AutoModelForMaskedLM).from_config(config)
    model.save_pretrained(folder)
    if tokenizer is not None:
        tokenizer.save_pretrained(folder)
    return str(folder)


def _fsmt(folder):
    letters = [c + end for c in string.ascii_letters + string.digits + ".," for end in ("", "</w>")]
    vocabulary = {token: i for i, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *letters])}
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "merges.txt").write_text("")
    files = {"src_vocab_file": "vocab.json", "tgt_vocab_file": "vocab.json", "merges_file": "merges.txt"}
    tokenizer = tf.FSMTTokenizer(langs=["en", "de"], **{key: str(folder / name) for key, name in files.items()})
    sizes = {"src_vocab_size": len(vocabulary), "tgt_vocab_size": len(vocabulary)}
    return tokenizer, tf.FSMTForConditionalGeneration(tf.FSMTConfig(langs=["en", "de"], **sizes, **SEQ2SEQ))


def _marian(folder):
    import sentencepiece

    options = {"model_prefix": str(folder / "pieces"), "vocab_size": 150, "hard_vocab_limit": False, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(TEXTS), character_coverage=1.0, **options)
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "pieces.model"))
    tokens = ["</s>", "<unk>", *map(pieces.id_to_piece, range(3, len(pieces))), "<pad>"]
    (folder / "tokens.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    tokenizer = tf.MarianTokenizer(*[str(folder / name) for name in ("pieces.model", "pieces.model", "tokens.json")])
    pad = len(tokens) - 1
    model = tf.MarianMTModel(
        tf.MarianConfig(vocab_size=len(tokens), pad_token_id=pad, decoder_start_token_id=pad, **SEQ2SEQ)
    )
    model.generation_config.bad_words_ids = [[pad]]
    return tokenizer, model


def _sizes(tokenizer, **more):
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    return {"vocab_size": len(tokenizer), "max_position_embeddings": 130, "intermediate_size": 64} | SIZES | ids | more


def _pieces(folder, name, **options):
    """Train a SentencePiece model into the folder, and return its pieces with their scores."""
    import sentencepiece

    with (folder / name).open("wb") as file:
        options |= {"vocab_size": 200, "hard_vocab_limit": False, "character_coverage": 1.0, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXTS), model_writer=file, num_threads=1, **options
        )
    pieces = sentencepiece.SentencePieceProcessor(str(folder / name))
    return [(pieces.id_to_piece(i), pieces.get_score(i)) for i in range(len(pieces))]


def _mpnet(folder):
    words = sorted(_trained(tf.BertTokenizer).get_vocab())
    tokenizer = tf.MPNetTokenizer(vocab={t: i for i, t in enumerate(["<s>", "<pad>", "</s>", "<mask>", *words])})
    return tokenizer, tf.MPNetModel(tf.MPNetConfig(**_sizes(tokenizer)))


def _deberta(folder):
    """DeBERTa-v3 as the Hub has it, with spm.model as its only vocabulary. So no tokenizer is returned to save."""
    special = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    pieces = _pieces(folder, "spm.model", pad_id=0, bos_id=1, eos_id=2, unk_id=3, **special)
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    sizes = {"vocab_size": len(pieces) + 10, "max_position_embeddings": 130, "intermediate_size": 64} | SIZES
    return None, tf.DebertaV2Model(tf.DebertaV2Config(**sizes, **DEBERTA_V3, position_buckets=16))


def _modernbert(folder):
    tokenizer = _trained(tf.BertTokenizer)
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    ids = {"cls_token_id": tokenizer.cls_token_id, "sep_token_id": tokenizer.sep_token_id}
    options = {"num_hidden_layers": 3, "local_attention": 16, "classifier_pooling": "mean"}
    return tokenizer, tf.ModernBertForMaskedLM(tf.ModernBertConfig(**_sizes(tokenizer, **ids, **options)))


def _xlnet(folder):
    special = ["<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>"]
    tokenizer = tf.XLNetTokenizer(vocab=_pieces(folder, "spiece.model", control_symbols=special))
    config = tf.XLNetConfig(
        vocab_size=len(tokenizer), d_model=32, n_layer=2, n_head=2, d_inner=64, initializer_range=0.1
    )
    return tokenizer, tf.XLNetModel(config)


def _xlm_roberta(folder):
    pieces = _pieces(folder, "sentencepiece.bpe.model", bos_id=0, pad_id=1, eos_id=2, unk_id=3)
    tokenizer = tf.XLMRobertaTokenizer(vocab=[*pieces, ("<mask>", 0.0)])
    return tokenizer, tf.XLMRobertaModel(tf.XLMRobertaConfig(**_sizes(tokenizer, num_hidden_layers=6)))


def _t5(folder):
    tokenizer = tf.T5Tokenizer(
        vocab=_pieces(folder, "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1), extra_ids=0
    )
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    return tokenizer, tf.T5ForConditionalGeneration(
        tf.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    )


def _decoder_tokenizer():
    """Like those of large decoders, it starts a text with a token, pads on the left and has no padding token."""
    return tf.GPT2Tokenizer(add_bos_token=True, padding_side="left").train_new_from_iterator(
        TEXTS, 500, show_progress=False
    )


def _llama(folder):
    tokenizer = _decoder_tokenizer()
    return tokenizer, tf.LlamaForCausalLM(tf.LlamaConfig(**_sizes(tokenizer)))


def _gemma3(folder):
    """The composite model, whose text settings are in a configuration of their own."""
    tokenizer = _decoder_tokenizer()
    text = _sizes(tokenizer, num_key_value_heads=1, head_dim=16, sliding_window=16)
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision |= {"image_size": 8, "patch_size": 4}
    config = tf.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    return tokenizer, tf.Gemma3ForConditionalGeneration(config)


OTHER_FAMILIES = {
    "mpnet": _mpnet,
    "deberta": _deberta,
    "modernbert": _modernbert,
    "xlm-roberta": _xlm_roberta,
    "xlnet": _xlnet,
    "t5": _t5,
    "llama": _llama,
    "gemma3": _gemma3,
}
PACKED_FAMILIES = ["bert", "distilbert", "roberta", "mpnet", "deberta", "modernbert", "gpt2"]
CLASSIFIER_FAMILIES = [*PACKED_FAMILIES, "xlnet", "t5", "llama", "gemma3"]
