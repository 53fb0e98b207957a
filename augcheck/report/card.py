"""The model card of a study's classifier. It holds the names of the classes, and no text of any row."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from augcheck import __version__
from augcheck.data.corpus import Corpus
from augcheck.evaluation.classes import class_results
from augcheck.evaluation.decision import Decision
from augcheck.io import store
from augcheck.io.hub import CARD, with_section
from augcheck.report import escaping
from augcheck.report.wording import short_name

_START = """---
library_name: augcheck
pipeline_tag: text-classification
inference: false
---

# A text classifier
"""


def write_card(folder: Path, decision: Decision, corpus: Corpus, repo: str | None) -> None:
    """`folder` is a study's best/model. What people have added around the card's own section stays."""
    model, best = store.read(folder).info, store.read(folder.parent).info
    templates = Environment(
        loader=PackageLoader("augcheck.report"),
        finalize=escaping.markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    section = templates.get_template("card.md.j2").render(
        corpus=corpus,
        decision=decision,
        members=[short_name(name) for name, _, _ in decision.recipe()],
        classes={result.name: result for result in class_results(decision.leader)},
        rows=best["rows"],
        copies=best["copies"],
        review=model.get("review"),
        has_terms=any(part["view"] == "terms" for part in model.get("parts", ())),
        version=__version__,
    )
    # A Hub id needs no escaping, and in a block of code it would get none undone.
    section = section.replace("<model>", repo or "path/to/this/folder")
    file = folder / CARD
    is_new = not file.exists()
    with store.locked(folder.parent):
        old = _START if is_new else file.read_text("utf-8")
        if (new := with_section(old, "card", section)) != old:
            with store.replacing(file) as draft:
                draft.write_text(new, "utf-8")
        if is_new:
            store.adopt(folder.parent, f"{folder.name}/{CARD}")
