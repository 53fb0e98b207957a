"""Take the text that was asked for out of a chat model's reply."""

import re

from augcheck.arms.methods.generation import is_sound

_REASONING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.I
)
_REASONING_STARTS = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[THINK\]", re.I)
_GREETING = re.compile(r"(?:sure|certainly|of course|okay|ok|absolutely|alright)\b[^\n:]{0,20}?[!,.]\s*", re.I)
_INTRODUCTION = re.compile(
    r"[*#\s]*(?:[^\n:]{0,80}\b(?:here(?:['’]s| is| are)|paraphras|rew(?:ord|rit)|rephras|sentence|version|example)"
    r"[^\n:]{0,100}|(?:new )?(?:text|answer|output|response)):[*\s]*",
    re.I,
)
_LIST_MARK = re.compile(r"^(?:[-*•>]|\d{1,2}[.)])\s+")
_QUOTED = re.compile(r'["“][^"“”]*["”]|`[^`]*`')
# "I can't log in" and "I'm sorry, my order is late" are ordinary rows, so a refusal is known by what it declines.
_REFUSAL = re.compile(
    r"\bas an? (?:ai|(?:large )?language model)\b|\bi(?:'m| am) (?:just |only )?an? (?:ai|language model)\b"
    r"|\bi(?: can(?:no|')t| won't| will not| must decline|(?:'m| am) (?:unable|not able) to)"
    r" (?:help (?:you|with)|assist|comply|fulfil|do that|do this|(?:provide|generate|create|write|produce)"
    r" (?:that|this|such|content|an? (?:new )?(?:example|text|response)))"
    r"|\b(?:sorry|apologi[sz]e),? but i\b|\bi must (?:decline|refuse)",
    re.I,
)
_ABOUT_THE_TASK = re.compile(
    r"\b(?:reword|rephras|paraphras|sentence|new (?:example|text)|(?:an|another) example of|the user (?:wants|asks)"
    r"|(?:the|this|other|these) class(?:es)?\b(?: \"|:)|text classifier)",
    re.I,
)


def answer_only(reply: str, shown: str) -> str:
    """The answer without the reasoning and chat around it, or nothing if the reply holds no answer.

    `shown` is the text of the rows in the prompt. Whatever they do themselves is no sign of chat.
    """
    reply = _REASONING_ENDS.split(reply)[-1].strip()
    if _REASONING_STARTS.search(reply):  # it never ended
        return ""
    if _only_in(_REFUSAL, reply.replace("’", "'"), shown):
        return ""
    for preamble in _GREETING, _INTRODUCTION:
        if (match := preamble.match(reply)) and not any(map(preamble.match, shown.splitlines())):
            reply = reply[match.end() :]
    lines = [line.strip() for line in reply.splitlines() if line.strip() and not line.startswith("```")]
    if len(lines) > 1 and lines[0].rstrip("*").endswith(":"):  # an introduction in other words
        del lines[0]
    answer = _LIST_MARK.sub("", lines[0]).strip("*") if lines else ""
    if _QUOTED.fullmatch(answer) and not shown.startswith(('"', "“")):
        answer = answer[1:-1].strip()
    introduces_nothing = answer.endswith(":") and not shown.endswith(":")
    if introduces_nothing or _only_in(_ABOUT_THE_TASK, answer, shown) or not is_sound(answer, shown):
        return ""
    return answer


def _only_in(pattern: re.Pattern[str], reply: str, shown: str) -> bool:
    return any(match[0].lower() not in shown.lower() for match in pattern.finditer(reply))


def plain(text: str) -> str:
    """A text without its case, spacing and punctuation. Two texts that are then equal count as repeats."""
    return re.sub(r"[\W_]+", "", text.casefold())
