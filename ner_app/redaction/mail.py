"""Mail and mailboxes, through Python's `email` package.

Each message is built anew from what was read: its addresses, its subject and its text. Attachments
are left out, and so are the headers that servers and programs add, which are full of log-in names.
"""

import email
import email.errors
import email.header
import email.policy
import email.utils
import hmac
import io
import quopri
import re
import secrets
from collections.abc import Callable, Iterator
from email.generator import BytesGenerator
from email.message import Message
from functools import partial
from operator import setitem
from typing import Any

from ner_app.errors import DataError
from ner_app.formats import limits
from ner_app.formats.contract import Request
from ner_app.formats.text_file import TextFile
from ner_app.redaction import markup, text
from ner_app.redaction.contract import Format, Section, Source, person_named, whole
from ner_app.rules import fields
from ner_app.tasks.ner.findings import Piece

# A header's name is printable ASCII without spaces or colons, and a colon follows it.
_HEADER_LINE = r"[!-9;-~]{1,76}:"
_MAILBOX_START = re.compile(rf"From [^\n]*\n{_HEADER_LINE}")
_MAIL_START = re.compile(_HEADER_LINE)
# Only a program writes these. People type From, To and Subject into ordinary texts too.
_MACHINE_HEADER = re.compile(
    r"(?im)^(?:message-id|mime-version|received|return-path|content-transfer-encoding):"
)
_ADDRESS_HEADERS = frozenset(
    "from to cc bcc sender reply-to resent-from resent-to resent-cc resent-sender".split()
)
_TEXT_HEADERS = frozenset(["subject", "comments", "keywords", "thread-topic"])
_ID_HEADERS = frozenset(["message-id", "in-reply-to", "references"])
_FLAG_HEADERS = frozenset(
    "importance priority x-priority sensitivity precedence auto-submitted status x-status".split()
)
# These headers are dropped, but the names in them are redacted wherever else they occur.
_NAMING_HEADERS = frozenset(["x-from", "x-to", "x-cc", "x-bcc"])
_MULTIPART_TYPES = ("alternative", "digest", "related")
_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# A placeholder is not a valid address, so it is written as in `"[EMAIL]"@redacted.invalid`.
_PLACEHOLDER_DOMAIN = "@redacted.invalid"
# A message's id is replaced by a hash with this key, so that replies stay in their threads.
_ID_KEY = secrets.token_bytes(32)
_MAX_PART_DEPTH = 50
_MAX_LINE_BYTES = 998  # This is the longest line that the mail standard, RFC 5322, allows.

Build = Callable[[], Message]


def is_mailbox(head: str) -> bool:
    return bool(_MAILBOX_START.match(head))


def is_mail(head: str) -> bool:
    headers = re.split(r"\n\r?\n", head, maxsplit=1)[0]
    return bool(_MAIL_START.match(headers) and _MACHINE_HEADER.search(headers))


def _read_mail(source: Source) -> Iterator[Section]:
    source.stream.seek(0)
    content = source.stream.read().removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    message = _parse_message(content, source)
    if not message.keys():
        raise DataError(
            f"{source.name} has no mail headers. If it is plain text, give --data-format text."
        )
    if message.get_content_type() in _ENCRYPTED_TYPES:
        raise DataError(f"{source.name} is encrypted. Save it decrypted first.")
    if message.get_content_maintype() == "multipart" and not message.is_multipart():
        raise DataError(f"{source.name} is a message whose parts are damaged. Export it again.")
    line_end = "\r\n" if b"\r\n" in content[:_MAX_LINE_BYTES] else "\n"
    section = Section(lambda: _as_bytes(build(), line_end, is_in_mailbox=False))
    build = _add_part(section, message, source)
    yield section


def _read_mailbox(source: Source) -> Iterator[Section]:
    for content in _messages_in(source):
        yield _mailbox_section(_parse_message(content, source), source)


def _mailbox_section(message: Message, source: Source) -> Section:
    # This finds the date in the message's "From " line, such as "Thu Jan  1 00:00:00 1970".
    sent = re.search(r"(?:\w{3} ){2} ?\d\d? [\d:]{5,8} [-+\d ]{4,10}", message.get_unixfrom() or "")
    first_line = f"From MAILER-DAEMON {sent[0].strip() if sent else 'Thu Jan  1 00:00:00 1970'}\n"

    def render() -> bytes:
        content = _as_bytes(build(), "\n", is_in_mailbox=True)
        return first_line.encode() + content.removesuffix(b"\n") + b"\n\n"

    section = Section(render)
    build = _add_part(section, message, source)
    return section


def _messages_in(source: Source) -> Iterator[bytes]:
    """Yield a mailbox's messages one at a time. Python's `mailbox` could not read a pipe."""
    source.stream.seek(0)
    lines: list[bytes] = []
    for line in source.stream:
        if not lines and not line.startswith(b"From "):
            if line.isspace():
                continue
            raise DataError(f"{source.name} is no mailbox: it does not open with a `From ` line.")
        # A "From " line starts a message only if a header follows it, because some programs do not
        # escape such lines in a body.
        opens_message = len(lines) > 1 and lines[-1].startswith(b"From ")
        if opens_message and _MAIL_START.match(line[:80].decode("latin-1")):
            yield _joined_message(lines[:-1])
            lines = lines[-1:]
        lines.append(line)
    if lines:
        yield _joined_message(lines)


def _joined_message(lines: list[bytes]) -> bytes:
    """Join a message's lines, without the empty one that parts it from the next."""
    return b"".join(lines[:-1] if lines[-1].isspace() else lines)


def _parse_message(content: bytes, source: Source) -> Message:
    try:
        return email.message_from_bytes(content)
    except (RecursionError, email.errors.MessageError):
        raise DataError(f"{source.name} holds a damaged message. Export it again.") from None


def _as_bytes(message: Message, line_end: str, is_in_mailbox: bool) -> bytes:
    content = io.BytesIO()
    policy = email.policy.compat32.clone(linesep=line_end)
    BytesGenerator(content, mangle_from_=is_in_mailbox, policy=policy).flatten(message)
    return content.getvalue()


def _add_part(section: Section, part: Message, source: Source, depth: int = 0) -> Build:
    """Add a message or a part of one, and return a function that builds its redacted copy."""
    headers = _add_headers(section, part, source)
    build_body = _add_body(section, part, source, depth)

    def build() -> Message:
        new_part = Message()
        for name, value in headers:
            new_part[name] = value()
        if part.get("mime-version") or not depth:
            new_part["MIME-Version"] = "1.0"
        build_body(new_part)
        return new_part

    return build


def _add_body(
    section: Section, part: Message, source: Source, depth: int
) -> Callable[[Message], None]:
    """Add a part's content, and return a function that fills the new part with it."""
    content_type = part.get_content_type()
    is_container = part.get_content_maintype() == "multipart" or content_type == "message/rfc822"
    is_readable = content_type not in _ENCRYPTED_TYPES and depth < _MAX_PART_DEPTH
    if is_container and part.is_multipart() and is_readable and not _is_encoded(part):
        builds = [_add_part(section, inner, source, depth + 1) for inner in part.get_payload()]  # type: ignore[arg-type]
        return partial(_fill_container, content_type, builds)

    is_attachment = part.get_content_disposition() == "attachment" or part.get_filename()
    body = None
    if content_type in ("text/plain", "text/html") and not is_attachment:
        body = _body_text(part, source)
    if body is None:
        source.left_out["attachment"] += 1
        return partial(_fill_text, "plain", lambda: "[ATTACHMENT]\n")
    if content_type == "text/html":
        return partial(_fill_text, "html", markup.add_html(section, body, source))

    paragraphs = list(text.paragraphs(io.StringIO(body, newline=None)))
    for index, paragraph in enumerate(paragraphs):
        section.add(Piece(paragraph), partial(setitem, paragraphs, index))
    return partial(_fill_text, "plain", lambda: "".join(paragraphs))


def _is_encoded(part: Message) -> bool:
    """Tell whether a part has a transfer encoding, such as base64, that must be decoded."""
    encoding = str(part.get("content-transfer-encoding", "")).strip().lower()
    return encoding not in ("", "7bit", "8bit", "binary")


def _body_text(part: Message, source: Source) -> str | None:
    """Return a part's text, or None if it cannot be decoded."""
    encoding = str(part.get("content-transfer-encoding", "")).strip().lower()
    if _is_encoded(part):
        if encoding not in ("base64", "quoted-printable"):
            return None
        part.replace_header("content-transfer-encoding", encoding)
    content = part.get_payload(decode=True)
    is_truncated = any(isinstance(d, email.errors.InvalidBase64LengthDefect) for d in part.defects)
    if is_truncated or not isinstance(content, bytes) or len(content) > limits.RECORD_CHARACTERS:
        return None
    return _decoded(content, part.get_content_charset(), source)


def _decoded(content: bytes, charset: str | None, source: Source) -> str | None:
    """Decode bytes. A mail often names the wrong charset, and is then read like any text file."""
    try:
        return content.decode(charset or "utf-8")
    except (LookupError, ValueError):
        stream: Any = io.BufferedReader(io.BytesIO(content))
    try:
        return "".join(TextFile(source.name, stream, Request(source.request.options)).lines())
    except DataError:
        return None


def _fill_container(content_type: str, builds: list[Build], part: Message) -> None:
    subtype = content_type.partition("/")[2]
    if content_type != "message/rfc822" and subtype not in _MULTIPART_TYPES:
        content_type = "multipart/mixed"
    part["Content-Type"] = content_type
    part.set_payload([build() for build in builds])


def _fill_text(subtype: str, new_text: Callable[[], str], part: Message) -> None:
    content = new_text().encode(errors="replace")
    part["Content-Type"] = f'text/{subtype}; charset="utf-8"'
    if max(map(len, content.splitlines()), default=0) > _MAX_LINE_BYTES:
        part["Content-Transfer-Encoding"] = "quoted-printable"
        content = quopri.encodestring(content)
    else:
        part["Content-Transfer-Encoding"] = "7bit" if content.isascii() else "8bit"
    part.set_payload(content.decode("ascii", "surrogateescape"))


def _add_headers(
    section: Section, part: Message, source: Source
) -> list[tuple[str, Callable[[], str]]]:
    """Add the headers that stay. Return each one's name, and a function for its new value."""
    headers: list[tuple[str, Callable[[], str]]] = []
    for name, raw in part.raw_items():
        key = name.lower()
        value = _decoded(raw.encode("utf-8", "surrogateescape"), None, source) or ""
        value = " ".join(value.split())
        if key in _ADDRESS_HEADERS:
            headers.append((name, _add_addresses(section, value, source)))
        elif key in _TEXT_HEADERS:
            headers.append((name, _add_value(section, Piece(_header_text(value, source)))))
        elif key in _FLAG_HEADERS:
            headers.append((name, _add_value(section, Piece(value, "code"))))
        elif key in _ID_HEADERS:
            headers.append((name, partial(_hashed_ids, value)))
        elif key == "date":
            headers.append((name, _add_value(section, Piece(value, "identifier"))))
        elif not key.startswith(("content-", "mime-version")):
            source.left_out["mail header"] += 1
            if key in _NAMING_HEADERS:
                for person in re.split(r"<[^<>]*>|[;\"]", _header_text(value, source)):
                    section.add(person_named(person.strip(", '")))
    return headers


def _add_value(section: Section, piece: Piece) -> Callable[[], str]:
    """Add a header's value, and return a function that gives its redacted text on one line."""
    # The list is a mutable cell, which the section overwrites with the redacted text.
    value = [piece.text]
    section.add(piece, partial(setitem, value, 0))
    return lambda: " ".join(value[0].split())


def _header_text(value: str, source: Source) -> str:
    """Decode the encoded words of a header, such as =?utf-8?b?Wm/Dqw==?=."""

    def decode(encoded_word: re.Match[str]) -> str:
        try:
            [(content, charset)] = email.header.decode_header(encoded_word[1])
        except (email.errors.HeaderParseError, ValueError):
            return "[UNREAD]"
        if isinstance(content, bytes):
            return _decoded(content, charset, source) or "[UNREAD]"
        return content

    # The pattern matches =?charset?encoding?text?=, and a space between two such words.
    return re.sub(r"(=\?[^?\s]{1,40}\?[BbQq]\?[^?]*+\?=)(?: (?==\?))?", decode, value)


def _add_addresses(section: Section, value: str, source: Source) -> Callable[[], str]:
    """Add a header's names and addresses, and return a function that gives its new value."""
    pairs = []
    for raw_name, address in _split_addresses(value):
        name = _header_text(raw_name, source)
        address = _header_text(address, source)
        if address.endswith(_PLACEHOLDER_DOMAIN):
            address = address.removesuffix(_PLACEHOLDER_DOMAIN).strip('"')
        label = fields.PERSON if fields.fits(fields.NAME, name) else None
        new_name = _add_value(section, Piece(name, known=whole(name, label) if label else ()))
        new_address = _add_value(section, Piece(address, "code", whole(address, "EMAIL")))
        pairs.append((new_name, new_address))

        # The part before the @ is often the owner's name, as in ada.lovelace, or a log-in name.
        login = address.partition("@")[0]
        if re.fullmatch(r"[^\W\d_]{2,}[._][^\W\d_]{2,}", login):
            section.add(person_named(re.sub("[._]", " ", login)))
        else:
            section.add(Piece(login, "code", whole(login, "USER"), is_written=False))
    return lambda: ", ".join(_format_address(name(), address()) for name, address in pairs)


def _split_addresses(value: str) -> Iterator[tuple[str, str]]:
    """Yield each name with its address. Either may be empty.

    `email.utils.getaddresses` gives up on a whole list for one flaw, and real lists have many.
    """
    # Commas and semicolons separate the entries, except inside quotes or angle brackets.
    for entry in re.findall(r'(?:"[^"]*+"|<[^<>]*+>|[^,;])++', value):
        # An address is either in angle brackets, or a bare word with an @ in it.
        address = re.search(r"<([^<>]*)>|(?<![^\s:(])([^\s@():]++@[^\s()]+)", entry)
        name = entry if address is None else entry[: address.start()] + entry[address.end() :]
        name = name.replace("\\", "").strip(" \"'()")
        if name or address:
            if address is None:
                yield name, ""
            else:
                in_brackets, bare = address.groups()
                yield name, in_brackets or bare or ""


def _format_address(name: str, address: str) -> str:
    if "@" not in address or not address.isascii():
        placeholder = re.sub(r"[^\w*\[\]]", "", address, flags=re.ASCII)
        address = f'"{placeholder}"{_PLACEHOLDER_DOMAIN}'
    return email.utils.formataddr((name, address), "utf-8")


def _hashed_ids(value: str) -> str:
    """Replace each message id in a header by its keyed hash (HMAC), in the form of an id."""
    ids = re.findall(r"<([^<>]+)>", value) or value.split()
    digests = (hmac.digest(_ID_KEY, each.encode(errors="replace"), "sha256") for each in ids)
    return " ".join(f"<{digest.hex()[:24]}{_PLACEHOLDER_DOMAIN}>" for digest in digests)


MAIL = Format("mail", (".eml",), _read_mail)
MAILBOX = Format("mailbox", (".mbox", ".mbx"), _read_mailbox)
