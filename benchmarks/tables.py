"""Copy the figures of results.json into the docs, the cards and the catalogue.

    python benchmarks/tables.py [FILE]...

`make tables` runs this for every file. A Markdown file marks the place for a table like this:

    <!-- table en-ner -->
    <!-- end -->

It marks a single figure by its address, which is TABLE/ROW/COLUMN:

    It scores <!-- figure en-ner/conll-2003/f1 -->88.4<!-- end --> on news.

That comment must not begin a line, where Markdown would take it for a block of HTML. The catalogue
gives the address in a comment of its own kind:

    CoNLL-2003 = 88.4  # figure en-ner/conll-2003/f1

A row is named by its cells of text, and a column by its heading. Both are written in lower case,
with a hyphen for each run of other characters, and any beginning that is unique will do. Of a cell
with several seeds, the figure is the mean.
"""

import re
import sys
from pathlib import Path
from statistics import mean

import results

PAGES = ("*.md", "docs/*.md", "recipes/*.md", "models/*.md", "models/*/*.md", "models/*.toml")

# Each pattern has a group for the table's name or the figure's address, and one for what is shown.
TABLE = re.compile(r"^<!-- table (?P<key>\S+) -->\n(?P<shown>(?:(?!<!--).*\n)*)<!-- end -->", re.M)
ADDRESS = r"(?P<key>[\w-]+/[\w-]+/[\w-]+)"
FIGURE = re.compile(rf"<!-- figure {ADDRESS} -->(?P<shown>[^<]*)<!-- end -->")
CATALOGUE_FIGURE = re.compile(rf"= (?P<shown>\S+)  # figure {ADDRESS}$", re.M)
# This finds every mark, even one that is too malformed for the patterns above.
MARK = re.compile(r"<!-- *(?:table|figure)\b|  # figure ")
FIGURE_THAT_BEGINS_A_LINE = re.compile(r"^ *(?:[-*] |\d+\. )?<!-- figure", re.M)


class NotRecordedError(Exception):
    """A page asks for a table, a row or a column that the results lack."""


def pages():
    return sorted(page for pattern in PAGES for page in results.ROOT.glob(pattern))


def filled(text, tables):
    """Return the text with its tables and figures up to date, and a list of its problems."""
    problems = []
    if FIGURE_THAT_BEGINS_A_LINE.search(text):
        problems.append("a figure's comment begins a line, so put a word before it")

    well_formed = 0
    for pattern, look_up in (
        (TABLE, whole_table),
        (FIGURE, one_figure),
        (CATALOGUE_FIGURE, one_figure),
    ):
        # The last is replaced first, so that the offsets of the others still hold.
        for match in reversed(list(pattern.finditer(text))):
            well_formed += 1
            start, end = match.span("shown")
            try:
                text = text[:start] + look_up(tables, match["key"]) + text[end:]
            except NotRecordedError as error:
                problems.append(str(error))
    if well_formed != len(MARK.findall(text)):
        problems.append("a mark is malformed, or lacks its <!-- end -->")
    return text, problems


def whole_table(tables, name):
    return f"\n{results.as_markdown(table_named(tables, name))}\n\n"


def one_figure(tables, address):
    name, row_name, column_name = address.split("/")
    table = table_named(tables, name)
    row_names = [" ".join(cell for cell in row if isinstance(cell, str)) for row in table["rows"]]
    row = position(row_name, row_names, address)
    column = position(column_name, table["columns"], address)
    cell = table["rows"][row][column]
    if cell is None:
        raise NotRecordedError(f"{address} is a blank cell")
    if isinstance(cell, list):
        cell = float(mean(cell))
    return results.as_text(cell, results.decimals_of(table, table["columns"][column]))


def table_named(tables, name):
    if name not in tables:
        raise NotRecordedError(f"no benchmark has recorded the table {name}")
    return tables[name]


def position(wanted, names, address):
    """Return the place of the name that equals `wanted`, or else of the one that begins with it."""
    slugs = [slug(name) for name in names]
    equal = [place for place, name in enumerate(slugs) if name == wanted]
    matches = equal or [place for place, name in enumerate(slugs) if name.startswith(wanted)]
    if len(matches) != 1:
        raise NotRecordedError(f"in {address}, {wanted} must name just one of {', '.join(slugs)}")
    return matches[0]


def slug(name):
    without_link_targets = re.sub(r"\]\(.*?\)", "", name)
    return "-".join(re.findall(r"\w+", without_link_targets.lower()))


def main(*paths):
    tables = results.load()
    problems = []
    for page in map(Path, paths or pages()):
        old_text = page.read_bytes().decode()
        new_text, own_problems = filled(old_text, tables)
        if new_text != old_text:
            page.write_bytes(new_text.encode())
            print(f"Rewrote {page}")
        problems += [f"{page}: {problem}." for problem in dict.fromkeys(own_problems)]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(*sys.argv[1:])
