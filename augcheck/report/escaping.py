"""Users' text stays text in every format. Jinja does the same for HTML."""

import re

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\ it would open an argument, and so would *
    "*": "{*}",
    "−": "$-$",
    "▲": r"$\uparrow$",
    "▼": r"$\downarrow$",
    "†": r"\dag{}",
}


def markdown(value: object) -> str:
    text = re.sub(
        r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?![\d.])|:(?=//)", r"\\\g<0>", " ".join(str(value).split())
    )
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(value: object) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(str(value).split()))
