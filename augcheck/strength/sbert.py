"""The cosine of SentenceBERT embeddings. Always in float32: in bf16 single rows move by more than 0.002."""

from collections.abc import Sequence

import torch

from augcheck.io import store
from augcheck.nn.attention import without_cudnn_attention
from augcheck.nn.batching import by_length
from augcheck.nn.budgets import inference_tokens
from augcheck.nn.hardware import Hardware
from augcheck.nn.loading import load_sentence_model

_CPU_BATCH_TOKENS = 2048


class SentenceCosine:
    perfect = 1.0

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._model = load_sentence_model(name, hardware.device)
        self._batch_tokens = inference_tokens(_CPU_BATCH_TOKENS, hardware.device)
        version = store.versions()["sentence-transformers"]
        window = self._model.max_seq_length
        self.signature = f"sbert|{store.identify(name)}|windows:{window}|fp32|version:{version}"

    def _windows(self, texts: list[str]) -> list[tuple[int, str, int]]:
        """Each text in equal pieces that the model reads whole: the text's number, the piece and its tokens."""
        encoded = self._model.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        room, pieces = self._model.max_seq_length - 2, []
        for number, (text, offsets) in enumerate(zip(texts, encoded["offset_mapping"], strict=True)):
            # A piece that starts inside a word is tokenised anew, so pieces leave a little room.
            count = 1 if len(offsets) <= room else -(-len(offsets) // max(1, room - 8))
            cuts = [0, *(offsets[len(offsets) * i // count][0] for i in range(1, count)), len(text)]
            pieces += [(number, text[cuts[i] : cuts[i + 1]], len(offsets) // count + 2) for i in range(count)]
        return pieces

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        index = {text: i for i, text in enumerate(dict.fromkeys(text for pair in pairs for text in pair))}
        pieces = self._windows(list(index))
        sums = None
        for batch in by_length([tokens for _, _, tokens in pieces], self._batch_tokens, padded=True):
            texts = [pieces[i][1] for i in batch]
            with without_cudnn_attention():
                vectors = self._model.encode(
                    texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
                )
            if sums is None:
                sums = torch.zeros(len(index), vectors.shape[1])
            sums.index_add_(0, torch.tensor([pieces[i][0] for i in batch]), vectors.cpu())
        assert sums is not None
        old, new = (sums[[index[pair[side]] for pair in pairs]] for side in (0, 1))
        return torch.cosine_similarity(old, new).clamp(max=self.perfect).tolist()
