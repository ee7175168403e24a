"""Redacting texts, and writing them as records."""

import html
import io
import itertools
import json
import pickle
import re
import tempfile
import time
import zipfile
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import awkward_text, run

import ner_app
from ner_app.api.redaction import redactor as make_redactor
from ner_app.errors import SettingsError
from ner_app.rules.matchers import Match
from ner_app.tasks.ner.redacted import KEY_VARIABLE, STYLES, Placeholders
from ner_app.tasks.ner.redactor import Redactor

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")

LETTER = (
    "Amina Yusuf met Peter Yusuf and Will Carter in Oslo. Carter will ring +44 20 7946 0958, and "
    "amina can write to 12 Oak Road, Leeds or to p.y@example.org. #WillCarter"
)


def test_each_person_keeps_one_number(tagger):
    assert (
        tagger(LETTER)
        .redacted(style="numbered")
        .startswith(
            "[PER_1] met [PER_2] and [PER_3] in Oslo. [PER_3] will ring [PHONE_1], and [PER_1] can "
            "write to [ADDRESS_1] or to [EMAIL_1]. "
        )
    )
    assert "Carter" not in tagger(LETTER).redacted()


def test_types_and_styles(tagger):
    document = tagger("Amina Yusuf flew to Oslo, says a@example.org.")
    assert document.redacted("loc,email") == "Amina Yusuf flew to [LOC], says [EMAIL]."
    assert document.redacted(style="mask") == "*********** flew to Oslo, says *************."
    assert pickle.loads(pickle.dumps(document)).redacted() == "[PER] flew to Oslo, says [EMAIL]."
    with pytest.raises(SettingsError, match="numbered"):
        document.redacted(style="black")


def test_a_hash_depends_on_its_key_and_on_no_spelling(tagger, monkeypatch):
    texts = ["Ask Amina Yusuf on 020 7946 0958.", "Ask AMINA YUSUF on 020-7946-0958."]
    monkeypatch.setenv(KEY_VARIABLE, "one")
    first, second = map(str, tagger.redactor(style="hash").pipe(texts))
    assert first == second == tagger(texts[0]).redacted(style="hash", key="one")
    assert re.fullmatch(r"Ask \[PER_\w{16}\] on \[PHONE_\w{16}\]\.", first)
    assert first != tagger(texts[0]).redacted(style="hash", key="two")


def test_a_doubtful_name_goes_though_tag_leaves_it(tagger):
    lines = (Path(__file__).parents[2] / "samples/lm/train.txt").read_text("utf-8").splitlines()
    tagged = sum(len(e.text) for one in tagger.pipe(lines, types="PER") for e in one.entities)
    sure, doubtful = (
        sum(str(one).count("*") for one in tagger.redactor("PER", "mask", None, least).pipe(lines))
        for least in (0.9, None)
    )
    assert sure < doubtful > tagged


def test_rules_add_and_veto(capsys):
    Path("r.csv").write_text("pattern,label\nFalcon,PROJECT\nAda Lovelace,O\nexample.org,O\n")
    run(
        "redact",
        "Ada Lovelace and Amina Yusuf run falcon: example.org, a@example.org",
        "--rules",
        "r.csv",
    )
    assert capsys.readouterr().out == "Ada Lovelace and [PER] run [PROJECT]: example.org, [EMAIL]\n"


def test_records_have_every_column_redacted(capsys):
    Path("a.csv").write_text("id,text,surname,phone\n007,Ask Amina Yusuf,Will,5550199\n")
    run("redact", "--input", "a.csv", "--format", "jsonl")
    record = json.loads(capsys.readouterr().out)
    assert list(record.values())[:4] == ["007", "Ask [PER]", "[PER]", "[PHONE]"]
    run("redact", "--input", "a.csv", "--format", "tsv", "--keep-column", "Surname")
    assert capsys.readouterr().out.splitlines()[1].startswith("007\tAsk [PER]\tWill\t[PHONE]")
    run("redact", "--input", "a.csv", "--output", "a.csv", status=1)
    assert "Amina" in Path("a.csv").read_text()


def test_lines_are_records_of_one_document(capsys):
    Path("a.txt").write_text("Peter Lind is on 020 7946\n0958.\n\nAmina Yusuf met Lind.\n")
    run("redact", "--input", "a.txt", "--format", "jsonl", "--style", "numbered")
    records = list(map(json.loads, capsys.readouterr().out.splitlines()))
    texts = ["[PER_1] is on [PHONE_1]", "[PHONE_1].", "", "[PER_2] met [PER_1]."]
    assert [record["text"] for record in records] == texts
    assert records[3]["entities"][1] == {"start": 12, "end": 19, "label": "PER", "text": "[PER_1]"}


def test_a_folder_as_records_hides_its_files_names_and_refuses_mail(capsys):
    Path("in").mkdir()
    Path("in/Amina_Yusuf.txt").write_text("Ask Amina Yusuf.\n")
    run("redact", "--input", "in", "--output", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["file"] == "[PER].txt"
    Path("in/b.eml").write_text("From: a@example.org\n\nHello\n")
    run("redact", "--input", "in", "--output", "out.jsonl", status=1)
    assert "folder of documents" in capsys.readouterr().err


ENTITY = {"start": 4, "end": 15, "label": "PER", "text": "Amina Yusuf"}
TOKENS = ["Ask", "Amina", "Yusuf", "now"]


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "conll", "conllu", "html", "xlsx"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json.dumps({"text": " ".join(TOKENS), "tokens": TOKENS, "entities": [ENTITY]})),
        ("a.jsonl", json.dumps({"tokens": TOKENS, "ner_tags": ["O", "B-PER", "I-PER", "O"]})),
        ("a.json", json.dumps([{"data": {"text": " ".join(TOKENS)}, "annotations": [ENTITY]}])),
        ("a.conll", "# text = Ask Amina\nAsk ask O\nAmina amina B-PER\nYusuf yusuf I-PER\n"),
        ("a.csv", "Notes on Amina Yusuf\nid,text,label\n1,Ask Amina Yusuf now,x\n"),
        ("a.txt", "Ask Amina Yusufé now, and the café too\n".encode("cp1252")),
        ("a.xlsx", None),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_nothing_else_in_the_input_gives_a_name_away(capsys, name, content, format):
    if content is None:
        book = openpyxl.Workbook()
        book.active.append(["text"]), book.active.append([" ".join(TOKENS)])
        book.save(name)
    else:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    run("redact", "--input", name, "--format", format, "--output", "out")
    written = _everything_in(Path("out"))
    assert "[PER]" in written and "Ask" in written
    assert not re.search("(?i)amina|yusuf", written + capsys.readouterr().err)


@pytest.mark.parametrize("options", [[], ["--text-column", "2"], ["--format", "jsonl"]])
def test_a_row_of_data_is_not_kept_as_a_header(capsys, options):
    Path("a.csv").write_text("a@example.org,Thanks\nb@example.org,Please ring me about the bill\n")
    run("redact", "--input", "a.csv", *options)
    printed = capsys.readouterr()
    assert "the bill" in printed.out and "example" not in printed.err + printed.out
    run("redact", "--input", "a.csv", "--text-column", "notes", "--format", "jsonl", status=1)
    assert "example" not in capsys.readouterr().err


def _everything_in(path):
    if not zipfile.is_zipfile(path):
        return html.unescape(path.read_text("utf-8-sig"))
    with zipfile.ZipFile(path) as book:
        return html.unescape("".join(book.read(part).decode() for part in book.namelist()))


secrets = st.sampled_from(
    [
        "Zoë Quirke",
        "QUIRKE",
        "zoe\u0308",
        "jq@qx.org",
        "+44 20 7946 0958",
        "4111111111111111",
        "王小明",
    ]
)
texts = st.lists(awkward_text | secrets | st.just(" "), max_size=8).map("".join)


@given(texts, st.sampled_from(STYLES))
def test_what_was_removed_is_in_no_other_place(tagger, text, style):
    redactor = tagger.redactor(style=style, key="k")
    result = redactor(text)
    edges = [0, *(edge for span in result.placeholders for edge in span[:2]), len(result.text)]
    kept = [result.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    removed = [text[start:end] for start, end in result._removed]
    assert "".join(a + b for a, b in zip(kept, [*removed, ""], strict=True)) == text
    for string in removed:
        # A name may still be part of a longer word, as "Al" is of "Also".
        whole = rf"(?<![^\W\d_]){re.escape(string)}(?![^\W\d_])"
        assert not re.search(whole, "x".join(kept))


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "tsv", "conll", "html", "xlsx"])
@settings(max_examples=15)
@given(before=awkward_text, after=awkward_text, secret=secrets, style=st.sampled_from(STYLES))
def test_no_removed_string_survives_in_any_format(format, before, after, secret, style):
    with tempfile.TemporaryDirectory() as folder:
        source, rules, out = (Path(folder, name) for name in ("a.jsonl", "r.jsonl", "out"))
        text = f"{before} {secret} {after}\n{secret.upper()}"
        source.write_text(json.dumps({"text": text, "copy": text, "tokens": text.split()}))
        rules.write_text(json.dumps({"pattern": secret, "label": "PER"}))
        options = "--rules", rules, "--style", style, "--format", format, "--output", out
        with (
            redirect_stderr(io.StringIO()) as messages,
            patch.dict("os.environ", {KEY_VARIABLE: "k"}),
        ):
            run("redact", "--input", source, *options)
        written = (_everything_in(out) + messages.getvalue()).casefold()
    words = [word for word in secret.casefold().split() if word.isalpha()]
    assert not any(part in written for part in (secret.casefold(), *words))


def test_several_columns_are_each_redacted_as_one_text(capsys):
    record = {"subject": "From Amina Yusuf", "body": "we know yusuf agrees", "tags": ["urgent"]}
    Path("a.jsonl").write_text(json.dumps(record))
    columns = "--text-column", "subject", "--text-column", "body"
    run("redact", "--input", "a.jsonl", *columns, "--style", "numbered", "--format", "jsonl")
    written = json.loads(capsys.readouterr().out)
    assert written["text"] == "From [PER_1]\nwe know [PER_1] agrees"
    assert [written[name] for name in record] == [
        "From [PER_1]",
        "we know [PER_1] agrees",
        ["urgent"],
    ]


def test_each_language_gets_its_own_tagger_when_it_is_needed(loaded_names):
    redactor = make_redactor()
    assert redactor("Amina Yusuf is away today.").text == "[PER] is away today."
    assert loaded_names == ["en-details", "en-ner"]
    assert redactor("请把合同寄给王小明。").text.endswith("寄给[PER]。")
    german = redactor("Gestern hat die Ministerin mit Angela Merkel über die Zukunft gesprochen.")
    assert german.text == "Gestern hat die Ministerin mit [PER] über die Zukunft gesprochen."
    assert loaded_names == ["en-details", "en-ner", "zh-ner", "multi-ner"]


def test_a_program_in_a_log_stays_but_a_name_before_a_footnote_goes():
    redact = make_redactor()
    log_line = "Mar  3 10:00:01 host cron[41]: started"
    assert redact(log_line).text == log_line
    assert redact("It was put best by Whitlock[3]: costs rose.").text == (
        "It was put best by [PER][3]: costs rose."
    )


def test_everyday_chinese_loses_only_its_names():
    assert make_redactor()("请把合同寄给王小明。").text == "请把合同寄给[PER]。"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Вчера Иван Петров приехал в офис.", "Вчера [PER] приехал в офис."),
        ("田中さんに明日電話してください。", "[PER]に明日電話してください。"),
    ],
)
def test_russian_and_japanese_lose_their_names_and_keep_the_rest(text, expected):
    assert make_redactor()(text).text == expected


def test_the_taggers_that_load_gives_redact_each_sentence_in_its_language():
    taggers = ner_app.load()
    text = "Amina Yusuf is away today. Gestern hat die Ministerin mit Angela Merkel gesprochen."
    expected = "[PER] is away today. Gestern hat die Ministerin mit [PER] gesprochen."
    assert taggers.redactor()(text).text == expected
    assert make_redactor(taggers)(text).text == expected
    assert taggers(text).redacted() == expected


@pytest.mark.parametrize(
    "name",
    [
        "Ольга Смирнова",
        "ليلى حداد",
        "林雨桐",
        "김민준",
        "佐藤さくら",
        "अनु",
        "さくら",
        "タナカ",
        "оля",
    ],
)
def test_a_name_in_another_script_never_stays(tagger, name):
    for redactor in make_redactor(), tagger.redactor():
        result = redactor(f"The parcel for {name} weighs π kilos.")
        assert re.fullmatch(r"The parcel for \[(PER|UNREAD)\] weighs π kilos\.", result.text)


def test_a_result_says_what_was_removed_unread(tagger):
    record = tagger.redactor()("Иван Петров приехал").to_record()
    assert record["text"] == "[UNREAD]" and "Cyrillic" in record["warnings"][0]
    assert make_redactor(keep_types="unread")("ليلى وصلت").text == "ليلى وصلت"


def numbers_of(*texts):
    """Number the names that stand between braces, in texts that make up one document."""
    placeholders = Placeholders("numbered")
    names = [
        [Match(*name.span(1), "PER") for name in re.finditer("{(.*?)}", text)] for text in texts
    ]
    texts = [re.sub("[{}]", " ", text) for text in texts]
    for text, matches in zip(texts, names, strict=True):
        for match in matches:
            placeholders.expect(text, match)
    redacted = [placeholders.replace(*pair, {"PER"}) for pair in zip(texts, names, strict=True)]
    return "".join(re.findall(r"\d", "".join(map(str, redacted))))


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["{Lee} is {Ann Lee}.", "{ANN} and {Cy} saw Ms {Lee}."], "11121"),
        (["{Ann Lee} is {Ann B. Lee}.", "{Lee} and {Ann Lee} left."], "1111"),
        (["{Ann Lee} came, and {Lee} sat.", "{Bo Lee} came, and {Lee} stood."], "1122"),
        (["{Ann Lee} came, and {Lee} sat.\n{Bo Lee} came, and {Lee} stood."], "1122"),
        (["{Ann Lee} met {Bo Lee}. {Lee} is ill, says {Bo}."], "1232"),
        (["{Ann Lee} came.", "{Bo Lee} came.", "Mrs {Lee} is ill."], "123"),
        (["Mrs {Ann Lee} and Mr. {Bo Lee} came.", "Mrs {Lee} is ill. {Mr Lee} is not."], "1212"),
        (["Frau {Ann Lee} kam.", "Herr {Bo Lee} sah Frau {Lee}."], "121"),
        (["Mr {Bo Lee} says that Mrs {Lee} is ill."], "12"),
        (["{Bo Lee} came.", "Mrs {Lee} is ill.", "Mr {Lee} is not."], "122"),
        (["Mr {Sam J. Lee} came.", "{Sam Lee} says that Mrs {Lee} is ill."], "112"),
    ],
)
def test_a_short_name_joins_a_full_one_only_if_it_can_mean_nobody_else(texts, numbers):
    assert numbers_of(*texts) == numbers


def test_a_very_common_name_is_not_joined_to_the_first_of_its_bearers():
    others = [
        f"{first}{vowel}rton" for first, vowel in itertools.product("BDFGHKLMNPRSTW", "aeiou")
    ]
    namesakes = [f"{{Ann {other}}} met {{{other} Lee}}." for other in others]
    texts = ["{Ann Bell Lee} came.", *namesakes, "{Ann Cole Lee} came.", "{Ann Lee} is ill."]
    # The last name could mean either of two people, so it is the last of 143 to get a number.
    assert numbers_of(*texts).endswith("142143")


def test_restoring_an_answer_never_gives_one_of_a_couple_the_others_name(tmp_path):
    redactor = make_redactor(mapping=tmp_path / "map.json")
    texts = ["Mrs Jane Smith and Mr Robert Smith came in.", "Mrs Smith has diabetes."]
    _, second = redactor.pipe(texts)
    answer = second.text.replace("has diabetes", "is diabetic")
    assert ner_app.restore(answer, tmp_path / "map.json") == "Mrs Jane Smith is diabetic."


def test_numbers_hold_through_a_pipe_and_start_again_with_the_next(tagger):
    redactor = tagger.redactor(style="numbered")
    results = redactor.pipe(["Amina Yusuf called.", "Peter Lind paid Amina Yusuf."])
    assert list(map(str, results)) == ["[PER_1] called.", "[PER_2] paid [PER_1]."]
    assert redactor("Peter Lind left.").text == "[PER_1] left."


def test_types_are_added_and_kept(capsys):
    text = "Amina Yusuf of Oslo is on 020 7946 0958."
    run("redact", text, "--add-types", "loc")
    run("redact", text, "--keep-types", "PHONE")
    run("redact", text, "--keep-types", "PHONES", status=1)
    printed = capsys.readouterr()
    assert printed.out == "[PER] of [LOC] is on [PHONE].\n[PER] of Oslo is on 020 7946 0958.\n"
    assert "Removed 3 details: 1 PER, 1 LOC, 1 PHONE." in printed.err
    assert "--keep-types names an unknown label" in printed.err


def test_a_rule_whose_label_is_not_chosen_protects_no_name():
    Path("r.csv").write_text("pattern,label\nAmina Yusuf,STAFF\n")
    assert make_redactor(rules="r.csv", types="PER")("Ask Amina Yusuf.").text == "Ask [PER]."


def test_a_model_with_no_label_for_people_is_refused(tagger):
    with pytest.raises(SettingsError, match="names would stay"):
        Redactor(tagger, ["LOC", "ORG"])


@pytest.mark.parametrize(
    "hidden",
    ["ORD  104233", "ORD\n104233", "OR\u200bD 104\xad233", "ORD%20104233", "&#79;RD 104233"],
)
def test_rules_read_normalised_text(hidden):
    Path("r.csv").write_text("pattern,label\nORD \\d{6},ORDER\n")
    result = make_redactor(rules="r.csv")(f"See {hidden} first.")
    assert result.text.replace("\n[ORDER]", "") == "See [ORDER] first."


@pytest.mark.parametrize(
    "piece", ["John ", "a.", "John Smith, ", "Ab Cd. ", "1 ", "я ", "a=", "%41"]
)
def test_time_is_linear_in_the_text(tagger, piece):
    redactor = tagger.redactor(style="numbered")

    def seconds(count):
        start = time.process_time()
        redactor(piece * count)
        return time.process_time() - start

    seconds(10)
    # Eight times the text would take 64 times as long if the time were quadratic.
    assert seconds(4000) < 24 * max(seconds(500), 0.01)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We asked Jennifer frost to sign.", "We asked [PER] to sign."),
        ("Then Robert “Big Red” Okonkwo spoke.", "Then [PER] spoke."),
        ("Peter Wilson has Crohn's disease.", "[PER] has Crohn's disease."),
        ("Amina's disease is mild.", "[PER]'s disease is mild."),
        ("<ul><li>Ask Amina Yusuf</li></ul>", "<ul><li>Ask [PER]</li></ul>"),
        ("司机隋海涛说，", "司机[PER]说，"),
        ("甄秀兰，13912345678", "[PER]，[PHONE]"),
    ],
)
def test_the_words_beside_a_name_say_how_far_it_goes(text, expected):
    assert make_redactor()(text).text == expected


def test_a_phrase_is_removed_from_inside_a_token():
    Path("r.csv").write_text("pattern,label\nblue falcon,PROJECT\n")
    result = make_redactor(rules="r.csv")("See blue_falcon.txt for the Blue Falcon-based plan.")
    assert result.text == "See [PROJECT].txt for the [PROJECT]-based plan."


def test_typed_lines_are_one_run(capsys, monkeypatch):
    typed = io.StringIO("Peter Lind met Amina Yusuf.\nThen Yusuf left.\n")
    typed.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)
    run("redact", "--style", "numbered")
    assert capsys.readouterr().out == "[PER_1] met [PER_2].\nThen [PER_2] left.\n"


def test_parquet_is_written_as_records_with_every_field_redacted(capsys):
    import pandas

    born = pandas.to_datetime(["1984-03-02"])
    columns = {"id": [7], "text": ["Ask Amina Yusuf"], "dob": born, "scan": [b"Amina"]}
    pandas.DataFrame(columns).to_parquet("a.parquet")
    run("redact", "--input", "a.parquet", "--output", "a.csv")
    assert Path("a.csv").read_text().splitlines()[1].startswith("7,Ask [PER],[BIRTH_DATE],,")
    assert "Also removed: 1 binary value." in capsys.readouterr().err


@pytest.mark.parametrize(("notes", "table"), [("a.txt", "b.csv"), ("b.txt", "a.csv")])
def test_a_folder_may_mix_plain_text_and_tables(capsys, notes, table):
    Path("in").mkdir()
    Path("in", notes).write_text("Write to amina@\nexample.org today.\n")
    Path("in", table).write_text('id,text\n1,"Two\nlines"\n2,Thanks\n')
    run("redact", "--input", "in", "--format", "jsonl")
    printed = capsys.readouterr().out
    records = [json.loads(line) for line in printed.splitlines()]
    rows = [(record["id"], record["text"]) for record in records if record["file"] == table]
    assert rows == [("1", "Two\nlines"), ("2", "Thanks")]
    assert "amina" not in printed and "example" not in printed


def test_a_kept_column_does_not_reach_into_the_next_table():
    first = "Name,Phone,Owner\nWill,5550199,Amina Yusuf\n"
    second = "Surname,Email,\nMay,may@example.org,grace@example.org\n"
    Path("a.csv").write_text(f"{first},,\n{second}")
    run("redact", "--input", "a.csv", "--output", "b.csv", "--keep-column", "Owner")
    redacted = Path("b.csv").read_text()
    assert "Amina Yusuf" in redacted and "example" not in redacted


def test_an_address_is_found_through_a_surrogate_pair_of_escapes(capsys):
    run("redact", r"Mail \ud835\udc1amina@example.org today.")
    assert capsys.readouterr().out == "Mail [EMAIL] today.\n"
