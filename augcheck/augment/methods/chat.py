"""Paraphrases by a local chat model."""

import re

from augcheck.augment.methods import english
from augcheck.augment.methods.generation import Generator, Request, rewriter
from augcheck.augment.spans import Editor
from augcheck.errors import require

_INSTRUCTION = "Reword the sentence. Keep its meaning and tone. Answer with the new sentence only."
_EXAMPLES = [
    ("The hotel wasn't clean, but the staff were kind.", "The staff were friendly, though the hotel was not clean."),
    ("Two boys are kicking a ball in the park.", "A ball is being kicked by two boys in the park."),
    ("Rainfall fell 4 percent last year, Ito said.", "Ito reported a 4 percent drop in rainfall last year."),
]
_PREAMBLE = re.compile(
    r"^(?:(?:sure|certainly|of course|okay)\b[^\n:]{0,20}?[!,.]\s*)?"
    r"(?:[^\n:]{0,80}\b(?:here(?:'s| is| are)|paraphras|rew(?:ord|rit)|rephras|sentence|version)[^\n:]{0,60}:\s*)?",
    re.IGNORECASE,
)
_ABOUT_THE_TASK = re.compile(
    r"\b(?:reword|rephras|paraphras|sentence|as an ai\b|i(?:'m| am) sorry|i can(?:no|')t (?:help|assist))", re.I
)


def answer_only(reply: str, source: str) -> str:
    """The paraphrase without the chat around it, or nothing if the reply is not one."""
    if not _PREAMBLE.findall(source)[0]:
        reply = _PREAMBLE.sub("", reply, count=1)
    answer = reply.strip().partition("\n")[0].strip().strip("*")
    if source[0] not in '"“' and re.fullmatch(r'["“][^"“”]*["”]', answer):
        answer = answer[1:-1]
    off_task = _ABOUT_THE_TASK.search(answer) and not _ABOUT_THE_TASK.search(source)
    copied = any(answer in example for example in _EXAMPLES)
    lost = not english.keeps_negation(answer, source)
    return (
        "" if off_task or copied or lost or not 0.5 * len(source) - 8 < len(answer) < 2 * len(source) + 16 else answer
    )


def paraphrase(llm_model: str, augment_precision: str) -> Editor:
    model = Generator(llm_model, augment_precision, chat=True)
    require(model.tokenizer.chat_template, f"{llm_model} is not a chat model. Name an instruct model in --llm_model.")
    turns = [text for example in _EXAMPLES for text in (f"{_INSTRUCTION}\n\n{example[0]}", example[1])]
    turns.append(_INSTRUCTION + "\n\n{}")
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]
    prompt = model.tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
    )
    controls = model.tokenizer.get_added_vocab()

    def reword(requests: list[Request]) -> list[str]:
        # A text with the template's own tokens could pose as another turn.
        safe = [
            r._replace(text="") if any(token in r.text for token in controls if token.strip()) else r for r in requests
        ]
        return [answer_only(reply, r.text) for r, reply in zip(requests, model(safe, prompt, growth=2.0), strict=True)]

    return rewriter(reword)
