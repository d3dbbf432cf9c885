"""Joining texts that each number their own citations."""

from ray_agents.core.evidence import Cited, Evidence, escape_markers


def compose(*parts: str | Cited, separator: str = "\n\n") -> Cited:
    """Join texts into one, with one numbering of their passages.

    Args:
        *parts: Each is a `Cited`, such as a report's `answer`, or a string, which cites nothing. Empty ones
            are left out.
        separator: What goes between them.

    Returns:
        The whole, in which a passage has the same number wherever it is cited.
    """
    table, texts = Evidence(), []
    for part in parts:
        if isinstance(part, Cited):
            text = table.adopt(part.text, dict(enumerate(part.passages, 1)).get)
        else:
            text = escape_markers(part)
        if text.count("```") % 2:  # a code block left open would hide the markers of every later part
            text += "\n```"
        texts.append(text)
    return Cited(separator.join(filter(None, texts)), tuple(table.passages))
