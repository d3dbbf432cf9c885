"""E-mail messages, with the text of their attachments. A web page saved as one file has the same form."""

import email
import email.policy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from email.message import EmailMessage
from typing import Any, BinaryIO

from ray_agents.core.errors import UsageError
from ray_agents.documents.blocks import Block
from ray_agents.documents.document import Document, clean
from ray_agents.documents.formats.common import contents, decode_labelled, metadata
from ray_agents.documents.markdown import markdown_blocks

ReadAttachment = Callable[[bytes, str], Iterable[Document]]


def read_mail(file: BinaryIO, name: str, read_attachment: ReadAttachment) -> Document:
    message = email.message_from_bytes(
        contents(file, name).removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default
    )
    warnings: list[str] = []
    blocks = list(_message(message, name, read_attachment, warnings))
    sent = getattr(message["date"], "datetime", None)
    known = metadata(sent and sent.isoformat(), message["from"])
    return Document(blocks, str(message["subject"] or ""), known, warnings)


def _message(message: Any, name: str, read: ReadAttachment, warnings: list[str]) -> Iterator[Block]:
    headers = (f"{key}: {message[key]}" for key in ("From", "To", "Cc", "Date", "Subject") if message[key])
    yield Block("\n".join(headers))
    for part in _parts(message):
        kind, attached = part.get_content_type(), " ".join((part.get_filename() or "").split())
        if kind == "message/rfc822":
            yield Block.heading("Attached message")
            yield from _message(part.get_payload(0), name, read, warnings)
        elif kind in ("text/plain", "text/html") and not attached:
            yield from _text(part, name)
        elif part.is_attachment() or (attached and not kind.startswith("image/")):
            yield from _attachment(part, attached or kind, name, read, warnings)


def _parts(part: EmailMessage) -> Iterator[Any]:
    """Of alternatives, the HTML, since that is what a person sees."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    inner: list[Any] = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        inner = [one for one in inner if one.get_body(("html",))][-1:] or inner[:1]
    for one in inner:
        yield from _parts(one)


def _text(part: Any, name: str) -> Iterable[Block]:
    text = decode_labelled(part.get_payload(decode=True), part.get_content_charset() or "", name)
    if part.get_content_subtype() == "html":
        from ray_agents.documents.formats.html import all_blocks

        return all_blocks(text)
    text = clean(text)
    if str(part.get_param("format")).lower() == "flowed":  # a space at a line's end says that it was wrapped
        text = re.sub(
            r"(?<!^--) \n(?=[^>\n])",
            "" if str(part.get_param("delsp")).lower() == "yes" else " ",
            text,
            flags=re.MULTILINE,
        )
    return markdown_blocks(text.strip())


def _attachment(
    part: Any, attached: str, name: str, read: ReadAttachment, warnings: list[str]
) -> Iterator[Block]:
    try:
        documents = list(read(part.get_payload(decode=True) or b"", attached))
    except UsageError as error:
        warnings.append(f"{name} has an attachment that was not read: {error}")
        return
    where = f"attachment {attached}"
    yield Block.heading(f"Attachment: {attached}", 1)
    for document in documents:
        warnings += [f"{name}, attachment: {warning}" for warning in document.warnings]
        for block in document.blocks:
            yield replace(
                block,
                place=f"{where}, {block.place}".rstrip(", "),
                fragment="",
                level=block.level + bool(block.level),
            )
