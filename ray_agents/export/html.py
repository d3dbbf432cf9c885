"""A document as one HTML file, which runs no script and loads nothing."""

from html import escape

from ray_agents.export.tree import Content, Node

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer">
<style>
:root { color-scheme: light dark; --line: #8885; }
body { font: 16px/1.55 system-ui, sans-serif; max-width: 48rem; margin: 2.5rem auto; padding: 0 1rem; }
h1, h2, h3 { line-height: 1.25; break-after: avoid; }
h1 { font-size: 1.7rem; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--line); }
p { overflow-wrap: anywhere; }
li > p { margin: .25rem 0; }
a.cite { font-size: .8em; text-decoration: none; }
mark { background: #ffe9a8; color: #5c3d00; font-size: .85em; padding: 0 .3em; border-radius: .25em; }
:target { background: #8882; }
blockquote { margin: .5rem 0 1.2rem; padding-inline-start: 1rem; border-inline-start: 3px solid var(--line); }
pre { white-space: pre-wrap; background: #8881; padding: .75rem; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: .92rem; }
th, td { border: 1px solid var(--line); padding: .3rem .6rem; text-align: start; vertical-align: top; }
th { background: #8882; }
@media print { body { max-width: none; margin: 0; } table { display: table; } }
</style>
"""
_INLINE = {"strong", "b", "em", "s", "code", "mark", "span"}


def write(blocks: list[Node]) -> bytes:
    return f"{_HEAD}<title>{escape(blocks[0].text())}</title>\n{''.join(map(_element, blocks))}".encode()


def _element(node: Content) -> str:
    if isinstance(node, str):
        return escape(node, quote=False)
    tag, value, inner = node.tag, escape(node.value), "".join(map(_element, node.children))
    if tag in _INLINE:
        return f"<{tag}>{inner}</{tag}>"
    match tag:
        case "br" | "hr":
            return f"<{tag}>\n"
        case "a":
            return f'<a href="{value}">{inner}</a>'
        case "cite":
            return f'<a class="cite" href="#source-{value}">{inner}</a>'
        case "th" | "td":
            more = value and f' style="text-align: {value}"'
        case "ol":
            more = ' dir="auto"' + (value and f' start="{value}"')
        case "li" | "tr":
            more = ""
        case _:
            more = ' dir="auto"' + (value and f' id="source-{value}"')
    return f"<{tag}{more}>{inner}</{tag}>\n"
