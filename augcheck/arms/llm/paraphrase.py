"""llm_paraphrase: a chat model rewords each sentence."""

from collections.abc import Sequence

from augcheck.arms.llm import replies
from augcheck.arms.llm.chat import Chat
from augcheck.arms.llm.prompts import Prompt, estimated_tokens
from augcheck.arms.methods import english
from augcheck.arms.methods.generation import Request, requests_for, rewriter
from augcheck.arms.spans import Row
from augcheck.arms.writers import NewText, Writer
from augcheck.data.corpus import Corpus, Example

_INSTRUCTION = "Reword the sentence. Keep its meaning and tone. Answer with the new sentence only."
_EXAMPLES = [
    ("The hotel wasn't clean, but the staff were kind.", "The staff were friendly, though the hotel was not clean."),
    ("Two boys are kicking a ball in the park.", "A ball is being kicked by two boys in the park."),
    ("Rainfall fell 4 percent last year, Ito said.", "Ito reported a 4 percent drop in rainfall last year."),
]


def paraphrase_in(reply: str, source: str) -> str:
    """The paraphrase in a reply, or nothing if the reply is not one."""
    answer = replies.answer_only(reply, source)
    copied = any(answer in example for example in _EXAMPLES)
    about_as_long = 0.5 * len(source) - 8 < len(answer) < 2 * len(source) + 16
    return answer if about_as_long and not copied and english.keeps_negation(answer, source) else ""


def _prompt(request: Request) -> Prompt:
    turns = [text for before, after in _EXAMPLES for text in (f"{_INSTRUCTION}\n\n{before}", after)]
    turns.append(f"{_INSTRUCTION}\n\n{request.text}")
    return Prompt(tuple(turns), request.seed, max_tokens=2 * estimated_tokens([request.text]) + 24)


def paraphrase(llm_model: str, llm_url: str | None, augment_precision: str, llm_concurrency: int) -> Writer:
    chat = Chat(llm_model, llm_url, augment_precision, llm_concurrency)
    skipped_sentences: set[str] = set()
    skipped: set[int] = set()

    def reword(requests: list[Request]) -> list[str]:
        answered = list(zip(requests, chat([_prompt(request) for request in requests]), strict=True))
        skipped_sentences.update(request.text for request, reply in answered if reply is None)
        return [paraphrase_in(reply or "", request.text) for request, reply in answered]

    def write(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[list[NewText]]:
        written = []
        skipped_sentences.clear()
        seen = {(source.source_index, replies.plain(row.text)) for row, source in zip(rows, sources, strict=True)}
        for row, source, edits in zip(rows, sources, rewriter(reword)(rows), strict=True):
            if any(request.text in skipped_sentences for request in requests_for(row).values()):
                skipped.add(source.source_index)
            text = row.apply(edits)
            key = source.source_index, replies.plain(text)
            written.append([] if key in seen else [NewText(text)])
            seen.add(key)
        return written

    def unanswered(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[Prompt]:
        return chat.unanswered([_prompt(request) for row in rows for request in requests_for(row).values()])

    return Writer(write, unanswered, skipped)
