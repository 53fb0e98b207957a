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
    else:
        name = {"bert": "Bert", "roberta": "Roberta", "gpt2": "GPT2", "distilbert": "DistilBert"}[family]
        tokenizer = _trained(getattr(tf, f"{name}Tokenizer"))
        extra = {"max_position_embeddings": 130, "pad_token_id": tokenizer.pad_token_id}
        extra |= {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
        inner = {"gpt2": "n_inner", "distilbert": "hidden_dim"}.get(family, "intermediate_size")
        config = getattr(tf, f"{name}Config")(vocab_size=len(tokenizer), **SIZES, **extra, **{inner: 64})
        model = (tf.AutoModel if family == "gpt2" else tf.AutoModelForMaskedLM).from_config(config)
    model.save_pretrained(folder)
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
