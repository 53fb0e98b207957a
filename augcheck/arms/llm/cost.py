"""Say what a method will ask of a chat model, before it asks."""

from collections.abc import Sequence

from augcheck.arms.engine import Augmenter
from augcheck.arms.llm.prompts import Prompt, estimated_tokens
from augcheck.data.corpus import Corpus, Example


def llm_cost(corpus: Corpus, augmenter: Augmenter, examples: Sequence[Example] | None = None) -> str | None:
    """A sentence with the requests and tokens that augmenting `examples` takes, or None if it takes no chat model.

    Replies that are already on disk are not counted. A later step of a chain is estimated from the source texts.
    """
    options = augmenter.options
    steps = [step for step in augmenter.method.steps if "llm_model" in step.entry.options]
    if not steps:
        return None
    prompts: dict[Prompt, None] = {}
    for step in steps:
        writer = step.build(options)
        for chunk in augmenter.chunks(corpus.train if examples is None else examples):
            copies = augmenter.starts(chunk)
            rows, sources = augmenter.rows(copies, step.name), [copy.source for copy in copies]
            prompts |= dict.fromkeys(writer.unanswered(rows, sources, corpus))
    if not prompts:
        return f"{augmenter.method.name} needs no requests: no reply is missing."
    models = " and ".join(dict.fromkeys(step.arguments(options)["llm_model"] for step in steps))
    place = f"at {options.llm_url}, which will see your rows" if options.llm_url else "on this machine"
    sent = sum(estimated_tokens(prompt.turns) for prompt in prompts)
    limit = sum(prompt.max_tokens for prompt in prompts)
    return (
        f"{augmenter.method.name} needs {len(prompts):,} {'request' if len(prompts) == 1 else 'requests'} to {models} "
        f"{place}: about {sent:,} tokens in, and up to {limit:,} out, not counting any reasoning."
    )
