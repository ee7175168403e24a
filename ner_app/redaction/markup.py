"""HTML and XML, through lxml."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from operator import setitem
from typing import TYPE_CHECKING, Any, TypeAlias

from ner_app.errors import DataError
from ner_app.formats import limits
from ner_app.redaction import tables
from ner_app.redaction.contract import (
    Column,
    Format,
    Section,
    Source,
    TextRun,
    Write,
    as_utf8,
    person_named,
)
from ner_app.redaction.json_values import column_at
from ner_app.rules import fields
from ner_app.rules.matchers import Match
from ner_app.tasks.ner.findings import Piece

if TYPE_CHECKING:
    from lxml import etree

Element: TypeAlias = Any  # lxml has no type annotations.

# A word may run on across these tags. Any other tag ends a line.
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q s samp small "
    "span strike strong sub sup time tt u var wbr".split()
)
# These elements cannot be redacted. Each maps to the noun under which its removal is counted.
_REMOVED_ELEMENTS = {
    **dict.fromkeys(["svg", "canvas"], "picture"),
    **dict.fromkeys(["object", "applet", "iframe", "video", "audio"], "embedded object"),
    "script": "script",
}
# These elements stay, with their descriptions, but lose the attributes that hold their content.
_EMPTIED = {"img": "picture", "embed": "embedded object", "source": "", "input": ""}
_CONTENT_ATTRIBUTES = ("src", "srcset", "data-src", "data-srcset")
_LAYOUT_ATTRIBUTES = frozenset(
    "align valign bgcolor color face size width height border cellpadding cellspacing colspan "
    "rowspan type rel target lang dir charset http-equiv method role media scope xmlns".split()
)
_CODE_ATTRIBUTES = frozenset(["class", "id", "name", "for", "property", "itemprop", "headers"])
_LINK_ATTRIBUTES = frozenset(["href", "action", "src", "cite", "background", "poster"])
# This matches where CSS may hold a user's text: a comment, a url(...), a quoted string, a .class or
# an #id.
_CSS_TEXT = re.compile(
    r"""(/\*(?:[^*]|\*(?!/))*+|url\([^)]*+|"[^"\n]*+"?|'[^'\n]*+'?|[.#][\w-]++)"""
)
_ATTRIBUTE_NAME = re.compile(r"[a-z_][a-z\d_:.-]*")
_CSS_DATA_URL = re.compile(r"""url\(\s*+["']?data:[^)]*+\)?""", re.IGNORECASE)
_XML_DECLARATION = re.compile(r"^\s*<\?xml[^>]*>")
# XML does not allow these characters, so they are written as spaces.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_parser(**options: object) -> "etree.XMLParser":
    """Return a parser that expands no entity and fetches nothing."""
    from lxml import etree

    return etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, **options)


def local_name(name: object) -> str:
    """Return a tag's or an attribute's name without its namespace, and "" for a comment."""
    return name.rpartition("}")[2] if isinstance(name, str) else ""


def text_writer(element: Element, slot: str = "text") -> Write:
    """Return a function that sets an element's `text` or its `tail`."""
    return lambda text: setattr(element, slot, _NOT_IN_XML.sub(" ", text))


def attribute_writer(element: Element, name: str) -> Write:
    return lambda text: element.set(name, _NOT_IN_XML.sub(" ", text))


def remove(element: Element) -> None:
    """Take an element out of its tree, and leave the text that follows it."""
    parent = element.getparent()
    if parent is None:
        return
    previous = element.getprevious()
    if element.tail and previous is not None:
        text_writer(previous, "tail")((previous.tail or "") + element.tail)
    elif element.tail:
        text_writer(parent)((parent.text or "") + element.tail)
    parent.remove(element)


def add_html(section: Section, html: str, source: Source) -> Callable[[], str]:
    """Add a page's pieces to a section, and return a function that gives the new page."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", default_doctype=False, huge_tree=True)
    root = etree.fromstring(as_utf8(_XML_DECLARATION.sub("", html)), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise DataError(f"{source.name} holds HTML that is damaged or nested too deeply. Mend it.")
    if root is None:
        return lambda: ""
    _move_siblings_into_root(root)
    _remove_unreadable(root, source)
    for element in root.iter():
        if element.tag is etree.Comment or element.tag == "style":
            _add_hidden_text(section, element, source)
        if isinstance(element.tag, str):
            _add_attributes(section, element, source)
    _add_running_text(section, root, source)
    doctype = root.getroottree().docinfo.doctype
    return partial(_serialise_page, root, doctype)


def _move_siblings_into_root(root: Element) -> None:
    """Move what stands before `<html>` or after `</html>`, such as a mail's footer, inside it."""
    for comment in list(root.itersiblings(preceding=True)):
        root.insert(0, comment)
    body = root.find("body")
    for stray in list(root.itersiblings()):
        if stray.tag == "html":
            stray.tag = "div"
        (root if body is None else body).append(stray)


def _remove_unreadable(root: Element, source: Source) -> None:
    for element in list(root.iter(*_REMOVED_ELEMENTS)):
        source.left_out[_REMOVED_ELEMENTS[element.tag]] += 1
        remove(element)
    for element in root.iter(*_EMPTIED):
        contents = [element.attrib.pop(name, None) for name in _CONTENT_ATTRIBUTES]
        if any(contents) and _EMPTIED[element.tag]:
            source.left_out[_EMPTIED[element.tag]] += 1


def _add_hidden_text(section: Section, element: Element, source: Source) -> None:
    text = element.text or ""
    if element.tag == "style":
        _add_css(section, text, text_writer(element), source)
    else:
        # Outlook's conditional comments are mostly markup. They are read as titles, in which only
        # names that the tagger is sure of are redacted.
        is_markup = text.startswith(("[if", "[endif", "<!["))
        section.add(Piece(text, "title" if is_markup else "prose"), text_writer(element))


def _add_css(section: Section, css: str, write: Write, source: Source) -> None:
    """Add the comments, strings, addresses and names of a style sheet, and drop its pictures."""
    css, pictures = _CSS_DATA_URL.subn("none", css)
    if pictures:
        source.left_out["picture"] += pictures
        write(css)
    # The pattern has one group, so `split` puts its matches at the odd indices.
    parts = _CSS_TEXT.split(css)
    for index in range(1, len(parts), 2):
        # A colour such as #fff and a fraction such as .5em are not names.
        if not re.fullmatch(r"#[\da-fA-F]+|\.\d.*", parts[index]):
            piece = Piece(parts[index], "prose" if parts[index].startswith("/*") else "code")
            section.add(piece, partial(setitem, parts, index))
    section.afterwards(lambda: write("".join(parts)))


def _add_attributes(section: Section, element: Element, source: Source) -> None:
    field_name = element.get("name") or element.get("property") or element.get("itemprop") or ""
    _drop_nonstandard_attributes(element, source)
    for name, value in element.items():
        write = attribute_writer(element, name)
        # Attributes such as onclick hold scripts.
        if name.startswith("on"):
            del element.attrib[name]
            source.left_out["script"] += 1
        elif value.lstrip().lower().startswith(("data:", "javascript:")):
            del element.attrib[name]
            source.left_out["embedded object"] += 1
        elif name == "style":
            _add_css(section, value, write, source)
        elif name in _LAYOUT_ATTRIBUTES or name.startswith("xmlns:"):
            continue
        elif name in _CODE_ATTRIBUTES:
            section.add(Piece(value, "code"), write)
        elif name in _LINK_ATTRIBUTES:
            section.add(_link_piece(value), write)
        elif name == "content" and field_name.lower().endswith(("author", "creator")):
            section.add(person_named(value))
            write("")
        elif name == "content" and (field_name == "viewport" or element.get("http-equiv")):
            section.add(Piece(value, "code"), write)
        else:
            title = field_name if name in ("value", "content") else name
            section.add(Column(field=fields.field_named(title)).piece(value), write)


def _drop_nonstandard_attributes(element: Element, source: Source) -> None:
    """Drop attributes such as @click. lxml can only do that by setting all the others anew."""
    usual = [(name, value) for name, value in element.items() if _ATTRIBUTE_NAME.fullmatch(name)]
    if len(usual) < len(element.attrib):
        source.left_out["script"] += len(element.attrib) - len(usual)
        element.attrib.clear()
        for name, value in usual:
            attribute_writer(element, name)(value)


def _link_piece(link: str) -> Piece:
    scheme, _, number = link.partition(":")
    if scheme.lower() in ("tel", "sms", "callto") and number:
        return Piece(link, "code", (Match(len(scheme) + 1, len(link), "PHONE"),))
    return Piece(link, "title")


def _add_running_text(section: Section, root: Element, source: Source) -> None:
    """Add the text between the tags: each table as a table, and the rest as lines of one text."""
    from lxml import etree

    lines: list[list[TextRun]] = [[]]
    # These three are stacks, since tables nest. A table is a list of rows, and a row maps the index
    # of each column to the runs of its cell.
    open_tables: list[list[dict[int, list[TextRun]]]] = []
    open_cells: list[list[TextRun]] = []
    next_columns: list[int] = []  # This has the index of the next cell in each open table.

    def add_text(element: Element, slot: str) -> None:
        text = getattr(element, slot)
        runs = open_cells[-1] if open_cells else lines[-1]
        if text:
            runs.append(TextRun(text, text_writer(element, slot)))

    def end_line() -> None:
        if open_cells:
            open_cells[-1].append(TextRun("\n"))
        elif any(not run.text.isspace() for run in lines[-1]):
            lines.append([])

    for event, element in etree.iterwalk(root, events=("start", "end", "comment", "pi")):
        tag = element.tag
        is_cell = tag in ("td", "th") and bool(open_tables)
        if event in ("start", "end") and tag not in _INLINE and not is_cell:
            end_line()
        if event == "start":
            if tag == "table":
                open_tables.append([{}])
                next_columns.append(0)
            elif tag == "tr" and open_tables:
                open_tables[-1].append({})
                next_columns[-1] = 0
            elif is_cell:
                open_cells.append([])
                current_row = open_tables[-1][-1]
                current_row[next_columns[-1]] = open_cells[-1]
                span = element.get("colspan", "")
                next_columns[-1] += max(1, int(span[:4])) if span.isdecimal() else 1
            if tag != "style":
                add_text(element, "text")
            continue
        if is_cell:
            open_cells.pop()
        elif tag == "table":
            next_columns.pop()
            # What stands before the table is added first, so that people are numbered in order.
            section.add_paragraphs(lines)
            lines[:] = [[]]
            tables.add_table(section, open_tables.pop(), source.kept_columns)
        add_text(element, "tail")
    section.add_paragraphs(lines)


def _serialise_page(root: Element, doctype: str) -> str:
    """Write a page, and say in it that it is now UTF-8."""
    from lxml import etree

    is_declared = False
    for meta in root.iter("meta"):
        if meta.get("charset"):
            meta.set("charset", "utf-8")
            is_declared = True
        elif meta.get("http-equiv", "").lower() == "content-type":
            meta.set("content", "text/html; charset=utf-8")
            is_declared = True
    page = etree.tostring(root, method="html", encoding="unicode")
    if not (is_declared or page.isascii()):
        if root.find("head") is None:
            root.insert(0, root.makeelement("head"))
        root.find("head").insert(0, root.makeelement("meta", charset="utf-8"))
        page = etree.tostring(root, method="html", encoding="unicode")
    return f"{doctype}\n{page}\n".lstrip()


def _whole_text(source: Source) -> str:
    lines = []
    length = 0
    for line in source.text_file().lines():
        lines.append(line)
        length += len(line)
        if length > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(source.name)
    return "".join(lines)


def _read_html(source: Source) -> Iterator[Section]:
    section = Section(lambda: as_utf8(new_page()))
    new_page = add_html(section, _whole_text(source), source)
    yield section


def _read_xml(source: Source) -> Iterator[Section]:
    """Read XML as records: the name of an element or an attribute is that of a field."""
    from lxml import etree

    try:
        root = etree.fromstring(as_utf8(_whole_text(source)), xml_parser(encoding="utf-8"))
    except etree.XMLSyntaxError as error:
        raise DataError(
            f"{source.name}:{error.lineno}: this XML is damaged. Mend it, or give "
            "--data-format text."
        ) from None
    if next(root.iter(etree.Entity), None) is not None:
        raise DataError(
            f"{source.name} defines entities, which are never expanded. Write them out."
        )
    outside = [*root.itersiblings(preceding=True), *root.itersiblings()]
    source.left_out["remark outside the root"] += len(outside)

    section = Section(lambda: etree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")
    # Mixed content is text with elements inside it, as in `<p>Ada <b>Lovelace</b></p>`. It is added
    # once, as one text, so the elements inside it are skipped.
    mixed_content_elements = set()
    for element in root.iter():
        if not isinstance(element.tag, str):
            section.add(Piece(element.text or ""), text_writer(element))
            continue
        path = [local_name(each.tag) for each in (element, *element.iterancestors())]
        path.reverse()
        for name, value in element.items():
            column = column_at([*path, local_name(name)], source.kept_columns)
            section.add(column.piece(value), attribute_writer(element, name))
        if element in mixed_content_elements:
            continue
        column = column_at(path, source.kept_columns)
        direct_texts = [element.text, *(child.tail for child in element)]
        if any(text and not text.isspace() for text in direct_texts):
            mixed_content_elements.update(element.iterdescendants())
            section.add_runs(list(_runs_in(element)), column.piece)
    yield section


def _runs_in(element: Element) -> Iterator[TextRun]:
    """Yield all the text inside an element, in order. An empty child counts as a space."""
    yield TextRun(element.text or "", text_writer(element))
    for child in element:
        if isinstance(child.tag, str):
            yield from _runs_in(child) if child.text or len(child) else [TextRun(" ")]
        yield TextRun(child.tail or "", text_writer(child, "tail"))


HTML = Format("HTML", (".html", ".htm", ".xhtml"), _read_html)
XML = Format("XML", (".xml",), _read_xml)
