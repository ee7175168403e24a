"""Office's package of XML parts, and Word documents.

The XML is edited in place with lxml. Libraries such as python-docx and openpyxl would either drop
what they do not model, or copy it through unread. Here a part stays only if it is of a known sort,
and everything else is left out together with what refers to it.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

from ner_app.errors import DataError
from ner_app.redaction import tables
from ner_app.redaction.contract import Format, Section, Source, TextRun, person_named
from ner_app.redaction.markup import (
    Element,
    attribute_writer,
    local_name,
    remove,
    text_writer,
    xml_parser,
)
from ner_app.tasks.ner.findings import Piece

#: The parts that are read may unpack to so many bytes. In memory they take about ten times that.
UNPACKED_BYTES = 100_000_000

_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)
_CONTENT_TYPES = "[Content_Types].xml"
# A part's role is the last word of the relationship that leads to it.
_PROPERTIES = ("core-properties", "extended-properties", "extendedProperties")
_COMMON_ROLES = ("officeDocument", "styles", "theme", "comments", *_PROPERTIES)
_WORD_ROLES = (
    "header footer footnotes endnotes numbering settings fontTable webSettings commentsExtended"
).split()
# This maps the role of a dropped part to the noun under which it is counted.
_LEFT_OUT = {
    **dict.fromkeys(["image", "hdphoto"], "picture"),
    **dict.fromkeys(["chart", "chartEx"], "chart"),
    **dict.fromkeys(["oleObject", "package", "aFChunk", "control", "media"], "embedded object"),
    "diagramData": "diagram",
    "vbaProject": "macro",
    "pivotTable": "pivot table",
    "externalLink": "link to another file",
    "connections": "data connection",
    "slicer": "slicer",
    "rdRichValue": "rich value",
}
# An element that refers to a dropped part is removed, together with its nearest ancestor among
# these.
_CONTAINER_ELEMENTS = frozenset(
    "drawing pict object background numPicBullet twoCellAnchor oneCellAnchor absoluteAnchor ext "
    "pivotCaches externalReferences oleObjects controls shape".split()
)
# These hold paths, users' names or encoded data, and nothing that the document shows.
_DROPPED_ELEMENTS = frozenset(
    "docVars mailMerge dataBinding fldData binData lvlPicBulletId absPath fileSharing scenarios "
    "customWorkbookViews customSheetViews rPh webPublishItems webPublishObjects".split()
)
_DROPPED_ATTRIBUTES = frozenset(["gfxdata", "fullDate", "initials", "equationxml"])
_PROSE_ATTRIBUTES = frozenset(
    "descr title tooltip display displayText lastValue prompt promptTitle error errorTitle alt "
    "string text caption altText altTextSummary comment description totalsRowLabel".split()
)
_CODE_ATTRIBUTES = frozenset(["instr", "anchor", "href"])
# In these elements, the attributes `val`, `value` and `name` are the user's own words.
_USER_TEXT_ELEMENTS = frozenset(
    "docPr cNvPr alias tag default listEntry listItem tblCaption tblDescription attr filter "
    "customFilter helpText statusText protectedRange".split()
)
# Any other attribute with an @ or two words in it is redacted too, since programs put text in odd
# places. The exempt ones hold fonts and codes, or names that must change together with their uses.
_LOOKS_LIKE_TEXT = re.compile(r"\w@\w|[^\W\d_]{2} [^\W\d_]{2}")
_EXEMPT_ATTRIBUTES = frozenset(
    "typeface style eqn formatCode location Ignorable Requires uri".split()
)
_EXEMPT_ELEMENTS = frozenset(
    "font rFont rFonts altName sym name lsdException cellStyle sheet tableColumn".split()
)
_STYLE_ATTRIBUTES = ("val", "styleId")
_SEPARATOR_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


class Part(NamedTuple):
    """One XML file of a package."""

    name: str
    role: str
    root: Element
    targets: dict[str, str]  # the names of the parts that it refers to, by relationship id


def elements(root: Element, *names: str) -> list[Element]:
    """Return the elements of these names at any depth, in any namespace."""
    return list(root.iter(*(f"{{*}}{name}" for name in names)))


def attribute(element: Element, name: str) -> str:
    """Return an attribute in any namespace, or "" if there is none."""
    return next((value for key, value in element.items() if local_name(key) == name), "")


def open_archive(source: Source) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source.stream)
    except _ARCHIVE_ERRORS:
        raise damaged(source) from None


def damaged(source: Source) -> DataError:
    return DataError(f"{source.name} is damaged or encrypted. Open it, and save it again.")


class Package:
    """The parts of a Word document or a workbook that have one of these roles, or a common one."""

    def __init__(self, source: Source, roles: Collection[str]) -> None:
        self.parts: dict[str, Part] = {}
        self.section = Section(self._as_bytes)
        self._source = source
        self._roles = {*roles, *_COMMON_ROLES}
        self._archive = open_archive(source)
        self._members = {member.filename.lower(): member for member in self._archive.infolist()}
        self._unpacked = 0
        self._files = {_CONTENT_TYPES: self._parse(_CONTENT_TYPES)}
        self._links: list[Element] = []

        # This is a breadth-first search over the relationships. The nameless part is the package's
        # root, whose relationships are in _rels/.rels.
        waiting = [Part("", "", None, {})]
        while waiting:
            waiting += self._follow_relationships(waiting.pop(0))
        if not self.with_role("officeDocument"):
            raise damaged(source)

    def with_role(self, *roles: str) -> list[Part]:
        return [part for part in self.parts.values() if part.role in roles]

    def _parse(self, name: str) -> Element:
        from lxml import etree

        member = self._members.get(name.lower())
        if member is None:
            raise damaged(self._source)
        self._unpacked += member.file_size
        if self._unpacked > UNPACKED_BYTES:
            raise DataError(
                f"{self._source.name} unpacks to over {UNPACKED_BYTES // 10**6} MB of text and "
                "markup, which is the limit. Split it, or save it as CSV or plain text."
            )
        # Excel's old drawings are not always well formed.
        parser = xml_parser(remove_comments=True, remove_pis=True, recover=name.endswith(".vml"))
        try:
            with self._archive.open(member) as content:
                root = etree.fromstring(content.read(member.file_size), parser)
        except (etree.XMLSyntaxError, *_ARCHIVE_ERRORS):
            raise damaged(self._source) from None
        if root is None or root.getroottree().docinfo.doctype:
            raise damaged(self._source)
        return root

    def _follow_relationships(self, part: Part) -> list[Part]:
        """Read the parts that a part refers to and that stay. Return those that are new."""
        folder, file = posixpath.split(part.name)
        name = posixpath.join(folder, "_rels", f"{file}.rels")
        if name.lower() not in self._members:
            return []
        relationships = self._files[name] = self._parse(name)
        new_parts = []
        dropped_ids = set()
        for relationship in list(relationships):
            role = relationship.get("Type", "").rpartition("/")[2]
            target = unquote(relationship.get("Target", ""))
            target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
            if role == "hyperlink":
                self._links.append(relationship)
            elif role in self._roles and relationship.get("TargetMode") != "External":
                part.targets[relationship.get("Id")] = target
                if target not in self.parts:
                    self._files[target] = self._parse(target)
                    self.parts[target] = Part(target, role, self._files[target], {})
                    new_parts.append(self.parts[target])
            else:
                dropped_ids.add(relationship.get("Id"))
                relationships.remove(relationship)
                if role in _LEFT_OUT:
                    self._source.left_out[_LEFT_OUT[role]] += 1
        if part.root is not None and dropped_ids:
            _remove_references(part.root, dropped_ids)
        return new_parts

    def remove_hidden_data(self) -> None:
        """Clear the properties and the authors, and drop what only holds paths or encoded data."""
        for part in self.parts.values():
            if part.role in _PROPERTIES:
                for person in elements(part.root, "creator", "lastModifiedBy", "Manager"):
                    self.section.add(person_named(person.text or ""))
                part.root.clear()
            for element in elements(part.root, *_DROPPED_ELEMENTS):
                remove(element)
            for author in elements(part.root, "author"):
                self.section.add(person_named(author.text or ""))
                author.text = "Author"

    def add_the_rest(self, claimed: Collection[str]) -> None:
        """Add the links, the attributes, and the text of all elements but the `claimed` ones.

        `claimed` lists the tags whose text the caller has already added.
        """
        for link in self._links:
            # Word refuses a file whose link is not a valid URL. So a link with a detail in it
            # becomes about:blank, and gets no placeholder.
            blank = attribute_writer(link, "Target")
            piece = Piece(link.get("Target", ""), "title")
            self.section.add(piece, lambda _, blank=blank: blank("about:blank"))  # type: ignore[misc]
        for part in self.parts.values():
            if part.role == "theme":
                part.root.attrib.pop("name", None)
                continue
            for element in part.root.iter():
                tag = local_name(element.tag)
                if tag not in claimed and element.text and tag != "author":
                    is_number = element.text.strip(" \r\n\t-,.0123456789") == ""
                    if not is_number:
                        self.section.add(Piece(element.text, "code"), text_writer(element))
                # The attributes of a sheet's cells and rows hold no text.
                if tag not in ("c", "row"):
                    self._add_attributes(element, tag)

    def _add_attributes(self, element: Element, tag: str) -> None:
        for key, value in element.items():
            name = local_name(key)
            if name in _DROPPED_ATTRIBUTES:
                del element.attrib[key]
            elif name == "author":
                self.section.add(person_named(value))
                element.set(key, "Author")
            elif name in _PROSE_ATTRIBUTES:
                self.section.add(Piece(value), attribute_writer(element, key))
            elif tag in _USER_TEXT_ELEMENTS and name in ("val", "value", "name"):
                self.section.add(Piece(value, "title"), attribute_writer(element, key))
            elif name in _CODE_ATTRIBUTES or (tag, name) == ("bookmarkStart", "name"):
                self.section.add(Piece(value, "code"), attribute_writer(element, key))
            elif (
                tag not in _EXEMPT_ELEMENTS
                and name not in _EXEMPT_ATTRIBUTES
                and _LOOKS_LIKE_TEXT.search(value)
            ):
                self.section.add(Piece(value, "title"), attribute_writer(element, key))

    def _as_bytes(self) -> bytes:
        from lxml import etree

        names = {f"/{name.lower()}" for name in self._files}
        for override in elements(self._files[_CONTENT_TYPES], "Override"):
            if unquote(override.get("PartName", "")).lower() not in names:
                remove(override)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, root in self._files.items():
                xml = etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)
                archive.writestr(zipfile.ZipInfo(name), xml, zipfile.ZIP_DEFLATED)
        return content.getvalue()


def _remove_references(root: Element, ids: Collection[str]) -> None:
    """Remove the elements that refer to the dropped relationships with these ids."""
    references = []
    for element in root.iter():
        for key, value in element.items():
            if value in ids and ("relationships}" in key or local_name(key) == "relid"):
                references.append((element, key))
    for element, key in references:
        if local_name(element.tag) == "pageSetup":
            del element.attrib[key]
            continue
        containers = (
            parent
            for parent in element.iterancestors()
            if local_name(parent.tag) in _CONTAINER_ELEMENTS
        )
        container = next(containers, element)
        outer = container.getparent()
        is_in_word_shape = outer is not None and local_name(outer.tag) in ("pict", "object")
        remove(outer if is_in_word_shape else container)


def text_run(element: Element) -> TextRun:
    """Return the text of an element as a run.

    Writing it sets `xml:space="preserve"`, without which Office drops white space at its edges.
    """

    def write(text: str) -> None:
        text_writer(element)(text)
        if "drawingml" not in element.tag:
            element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")

    return TextRun(element.text or "", write)


def paragraph_runs(root: Element, *text_tags: str) -> dict[Element, list[TextRun]]:
    """Return each paragraph's runs. A text box's paragraphs are not part of the one around it."""
    runs: dict[Element, list[TextRun]] = {paragraph: [] for paragraph in elements(root, "p")}
    for element in elements(root, *text_tags, *_SEPARATOR_CHARACTERS):
        tag = local_name(element.tag)
        paragraph = next(element.iterancestors("{*}p"), root)
        if tag in text_tags:
            runs.setdefault(paragraph, []).append(text_run(element))
        elif local_name(element.getparent().tag) in ("r", "p"):
            runs.setdefault(paragraph, []).append(TextRun(_SEPARATOR_CHARACTERS[tag]))
    return runs


def _read_word(source: Source) -> Iterator[Section]:
    package = Package(source, _WORD_ROLES)
    package.remove_hidden_data()
    section = package.section
    for part in package.parts.values():
        _add_word_text(section, part.root, source)
        # Deleted text and the codes of fields are not part of the sentence in which they stand.
        for runs in paragraph_runs(part.root, "delText").values():
            section.add_runs(runs)
        for runs in paragraph_runs(part.root, "instrText", "delInstrText").values():
            section.add_runs(runs, lambda text: Piece(text, "code"))
    _add_style_names(package)
    package.add_the_rest(claimed=("t", "delText", "instrText", "delInstrText"))
    yield section


def _add_word_text(section: Section, root: Element, source: Source) -> None:
    """Add the paragraphs in order: those of a table as its cells, and the others as lines."""
    # In Word's XML, `t` is text, `tc` a table's cell, `tr` its row, and `tbl` the table.
    runs_of = paragraph_runs(root, "t")
    cell_of = {paragraph: next(paragraph.iterancestors("{*}tc"), None) for paragraph in runs_of}

    def table_of(paragraph: Element) -> Element:
        cell = cell_of[paragraph]
        return None if cell is None else next(cell.iterancestors("{*}tbl"), None)

    # The runs are grouped by table, then by row, then by cell.
    rows_of: dict[Element, dict[Element, dict[Element, list[TextRun]]]] = {}
    for paragraph, runs in runs_of.items():
        if (table := table_of(paragraph)) is not None:
            row = next(paragraph.iterancestors("{*}tr"), table)
            cells = rows_of.setdefault(table, {}).setdefault(row, {})
            cells.setdefault(cell_of[paragraph], []).extend([*runs, TextRun("\n")])

    for table, paragraphs in groupby(runs_of, table_of):
        if table is None:
            section.add_paragraphs(runs_of[paragraph] for paragraph in paragraphs)
        elif table in rows_of:
            rows = [_by_column(cells) for cells in rows_of.pop(table).values()]
            tables.add_table(section, rows, source.kept_columns)


def _by_column(cells: dict[Element, list[TextRun]]) -> dict[int, list[TextRun]]:
    """Key a row's cells by the index of their column. A merged cell spans several columns."""
    row = {}
    column = 0
    for cell, runs in cells.items():
        row[column] = runs
        span = cell.find("{*}tcPr/{*}gridSpan")
        width = "" if span is None else attribute(span, "val")
        column += max(1, int(width[:4])) if width.isdecimal() else 1
    return row


def _add_style_names(package: Package) -> None:
    """Add the names of the user's own styles, wherever they are defined or used."""
    names = set()
    for part in package.with_role("styles"):
        for style in elements(part.root, "style"):
            if attribute(style, "customStyle") in ("1", "true"):
                names.add(attribute(style, "styleId"))
                names.update(attribute(name, "val") for name in elements(style, "name"))
    style_tags = ("style", "name", "pStyle", "rStyle", "tblStyle", "basedOn", "link", "next")
    for part in package.parts.values():
        for element in elements(part.root, *style_tags):
            for key, value in element.items():
                if value in names and local_name(key) in _STYLE_ATTRIBUTES:
                    package.section.add(Piece(value, "code"), attribute_writer(element, key))


WORD = Format("Word", (".docx",), _read_word, is_binary=True)
