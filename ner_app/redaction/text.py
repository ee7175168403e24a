"""Plain text, logs and subtitles, and the text layer of a PDF file."""

import logging
import re
from collections.abc import Iterable, Iterator
from functools import partial
from operator import setitem

from ner_app.errors import DataError
from ner_app.redaction.contract import (
    LONG_PIECE,
    Column,
    Format,
    Section,
    Source,
    TextRun,
    as_utf8,
    unchanged,
)
from ner_app.rules import fields
from ner_app.tasks.ner.findings import Piece

#: This matches the timing line of a subtitle (a cue), such as `00:01:02,500 --> 00:01:04,000`.
CUE_TIMES = re.compile(r"\s*[\d:]{3,12}[.,]\d{1,3} +--> +[\d:]{3,12}[.,]\d{1,3}(?: +\w+:\S+)*\s*$")
# This matches a tag in a subtitle, such as <i>, </font> or <v Ada>, or a style code in braces.
_CUE_MARKUP = re.compile(
    r"(</?(?:[biu]|c|font|ruby|rt|lang|v|\d\d:)\b[^<>]{0,200}>|\{\\[^{}]{1,200}\})"
)
_KEYWORD = re.compile(r"^(?:WEBVTT|NOTE|STYLE|REGION)\b")
# WebVTT names a speaker in a voice tag, such as <v Ada> or <v.loud Ada>.
_VOICE = re.compile(r"(<v(?:\.[\w.-]+)? )([^<>]+)(>)")
_SPEAKER = Column(field=fields.NAME)
# After a line that ends like this, a name, a number or an address may continue on the next.
_MAY_END_INSIDE_DETAIL = re.compile(r"[\w,@)-]\s*$")


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Join lines into paragraphs, each with the empty line that ends it.

    A log has no empty lines, so a long paragraph is also cut, if possible outside any detail.
    """
    paragraph: list[str] = []
    length = 0
    for line in lines:
        paragraph.append(line)
        length += len(line)
        is_long = length > LONG_PIECE and not _MAY_END_INSIDE_DETAIL.search(line[-20:])
        if line.isspace() or is_long or length > 3 * LONG_PIECE:
            yield "".join(paragraph)
            paragraph = []
            length = 0
    if paragraph:
        yield "".join(paragraph)


def _text_section(text: str) -> Section:
    texts = [text]
    section = Section(lambda: as_utf8(texts[0]))
    section.add(Piece(text), partial(setitem, texts, 0))
    return section


def _read_text(source: Source) -> Iterator[Section]:
    yield unchanged(source.byte_order_mark())
    for paragraph in paragraphs(source.text_file().lines()):
        yield _text_section(paragraph)


def _read_subtitles(source: Source) -> Iterator[Section]:
    """Read SubRip or WebVTT. All cues are one text, since a name may be split between two."""
    yield unchanged(source.byte_order_mark())
    lines = list(source.text_file().lines())
    parts: list[str] = []
    section = Section(lambda: as_utf8("".join(parts)))

    def add_part(text: str) -> partial[None]:
        """Append a text to the output, and return a function that replaces it there."""
        parts.append(text)
        return partial(setitem, parts, len(parts) - 1)

    spoken_lines = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        is_cue_number = line.strip().isdigit() and CUE_TIMES.match(following)
        if line.isspace() or is_cue_number or CUE_TIMES.match(line):
            add_part(line)
            continue
        if CUE_TIMES.match(following):  # This is the name of a cue.
            section.add(Piece(line, "title"), add_part(line))
            continue
        content = _KEYWORD.sub("", line)
        add_part(line[: len(line) - len(content)])
        content = content.rstrip("\r\n")
        runs = []
        # `split` puts the spoken text at the even indices, and the markup at the odd ones.
        for number, text in enumerate(_CUE_MARKUP.split(content)):
            if number % 2 == 0:
                runs.append(TextRun(text, add_part(text)))
            elif voice := _VOICE.fullmatch(text):
                tag_start, speaker, tag_end = voice.groups()
                add_part(tag_start)
                section.add(_SPEAKER.piece(speaker), add_part(speaker))
                add_part(tag_end)
            else:
                section.add(Piece(text, "code"), add_part(text))
        add_part(line[len(line.rstrip("\r\n")) :])
        spoken_lines.append(runs)
    section.add_paragraphs(spoken_lines)
    yield section


def _read_pdf(source: Source) -> Iterator[Section]:
    """Read the text layer. A form feed separates the pages."""
    text = "\n\f".join(_pdf_pages(source))
    if not text.strip():
        raise DataError(
            f"{source.name} is a PDF file with no text layer, such as a scan. Run text recognition "
            "on it first."
        )
    for paragraph in paragraphs(f"{text}\n".splitlines(keepends=True)):
        yield _text_section(paragraph)


def _pdf_pages(source: Source) -> list[str]:
    import pypdf

    # pypdf's log and its exceptions quote the file, so neither is passed on.
    logger = logging.getLogger("pypdf")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    pages = []
    try:
        for page in pypdf.PdfReader(source.stream).pages:
            pages.append(page.extract_text())
            if not pages[-1].strip():
                source.left_out["textless page"] += 1
            source.left_out["picture"] += len(page.images)
            source.left_out["annotation"] += len(page.annotations or ())
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError):
        raise DataError(f"{source.name} is encrypted. Save a copy with no password.") from None
    except Exception:  # pypdf fails in ways of every type.
        raise DataError(f"{source.name} is a damaged PDF file. Save or fetch it again.") from None
    finally:
        logger.setLevel(level)
    return pages


TEXT = Format("text", (".txt", ".log", ".md"), _read_text)
SUBTITLES = Format("subtitles", (".srt", ".vtt"), _read_subtitles)
PDF = Format("PDF", (".txt",), _read_pdf)
