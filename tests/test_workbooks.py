"""xlsx in and out. openpyxl makes what we read, and reads what we make."""

import json
import random
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.utils.escape import unescape

import lakefeed
from support import feed, judge

TEXTS = ["007", "1.50", "1e3", "2024-01-31", "TRUE", "=1+1", "+1", "@A1", "#N/A", " a ", "<&>\"'"]
TEXTS += ["a\r\nb\tc", "\x01", "_x0041_", "é😀\uffff", ""]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def book(tmp_path):
    return tmp_path / "book.xlsx"


def save(book, *rows, **settings):
    workbook = openpyxl.Workbook()
    for name, value in settings.items():
        setattr(workbook, name, value)
    for row in rows:
        workbook.active.append(row)
    workbook.save(book)


def edit(book, part, old, new):
    with zipfile.ZipFile(book) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    parts[part] = parts[part].replace(old, new)
    with zipfile.ZipFile(book, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def read(book, *flags):
    """Its columns by name, and the notices."""
    target = book.with_name("read")
    done = feed.run("write", book, target, "--mode=overwrite", "--schema-mode=overwrite", *flags)
    assert done.returncode == 0, done.stderr
    return pa.Table.from_pylist(judge.query(target)).to_pydict(), done.stderr


def refusal(book, *flags):
    done = feed.run("write", book, book.with_name("read"), "--json", *flags)
    assert done.returncode in (1, 2)
    return json.loads(done.stdout)["error"]


def write(book, values):
    """The cells of a column that has these values, and the notices."""
    lakefeed.write(book.with_name("written"), pa.table({"v": values}))
    done = feed.run("read", book.with_name("written"), "-o", book)
    assert done.returncode == 0, done.stderr
    return openpyxl.load_workbook(book).active["A"][1:], done.stderr


def test_text_stays_text_both_ways(book):
    cells, _ = write(book, TEXTS)
    assert [unescape(cell.value) for cell in cells] == TEXTS
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert read(book)[0] == {"v": TEXTS}


def test_text_that_looks_like_something_else_is_parsed_only_on_request(book):
    save(book, ["n", "day"], ["1", "2024-01-31"], ["2", "2024-02-01"])
    columns, notices = read(book)
    assert columns == {"n": ["1", "2"], "day": ["2024-01-31", "2024-02-01"]}
    assert notices.count("--type converts") == 2
    days = [date(2024, 1, 31), date(2024, 2, 1)]
    assert read(book, "--type=n=long", "--type=day=date")[0] == {"n": [1, 2], "day": days}


@pytest.mark.parametrize(
    "values",
    [
        [True, None, False],
        [0, -999_999_999_999_999],
        [0.1 + 0.2, 1e-300, 1e300],
        [datetime(1900, 3, 1), datetime(9999, 12, 31, 23, 59, 59, 999000)],
    ],
)
def test_other_values_are_cells_of_their_kind(book, values):
    cells, notices = write(book, values)
    assert [cell.value for cell in cells] == values
    assert ("text" in notices, read(book)[0]) == (False, {"v": values})


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1, 2**53 + 1], ["1", "9007199254740993"]),
        ([Decimal("1234567890123.456")], ["1234567890123.456"]),
        ([date(1899, 12, 31)], ["1899-12-31"]),
        ([datetime(2024, 1, 1, microsecond=1)], ["2024-01-01 00:00:00.000001"]),
    ],
)
def test_a_column_that_a_sheet_would_alter_is_written_as_text(book, values, texts):
    cells, notices = write(book, values)
    assert [cell.value for cell in cells] == texts
    assert "column 'v' is written as text" in notices


def test_instants_are_written_in_utc(book):
    cells, notices = write(book, [datetime(2024, 1, 1, 5, tzinfo=UTC)])
    assert (cells[0].value, "in UTC" in notices) == (datetime(2024, 1, 1, 5), True)


@pytest.mark.parametrize(
    ("values", "words"), [(["x" * 32_768], "32,767 characters"), (pa.repeat(0, 2**20), "1,048,575")]
)
def test_what_a_sheet_cannot_hold_is_refused(book, target, values, words):
    lakefeed.write(target, pa.table({"v": values}))
    done = feed.run("read", target, "-o", book)
    assert (done.returncode, words in done.stderr, book.exists()) == (1, True, False)


@pytest.mark.parametrize("settings", [{}, {"epoch": CALENDAR_MAC_1904}, {"iso_dates": True}])
def test_dates_and_times(book, settings):
    row = [
        date(2024, 2, 29),
        datetime(1999, 12, 31, 23, 59, 59),
        time(1, 2, 3),
        timedelta(hours=30),
    ]
    save(book, list("abcd"), row, **settings)
    assert read(book)[0] == {"a": row[:1], "b": row[1:2], "c": ["01:02:03"], "d": ["30:00:00"]}


@pytest.mark.parametrize("flags", [[], ["--date-format=%d.%m.%Y", "--decimal=,"]])
def test_typed_texts_among_real_values(book, flags):
    save(book, ["n", "day"], [1.234, date(2024, 1, 2)], ["1.234,5", "31.01.2024"])
    columns, _ = read(book, "--type=n=double", "--type=day=date", *flags)
    assert columns == {"n": [1.234, 1234.5], "day": [date(2024, 1, 2), date(2024, 1, 31)]}


def test_a_table_is_found_below_a_title_and_beside_a_margin(book):
    header = [None, "id", "name"]
    save(book, ["Trees"], [], header, [None, 1, "ash"], [], header, [None, 2, "elm"])
    columns, notices = read(book)
    assert columns == {"id": [1, 2], "name": ["ash", "elm"]}
    assert "1 blank row" in notices
    assert "1 repeated header" in notices


def test_a_mixed_column_is_text_and_its_odd_cell_is_named(book):
    save(book, ["a", "b"], [1, 1.5], ["n/a", "#DIV/0!"])
    columns, notices = read(book)
    assert columns == {"a": ["1", "n/a"], "b": ["1.5", "#DIV/0!"]}
    assert "'n/a' in cell A3" in notices
    assert read(book, "--null", "#DIV/0!")[0]["b"] == [1.5, None]
    assert "A3" in refusal(book, "--type=a=long")


def test_sheets_are_chosen_by_name_or_else_the_first_visible(book):
    workbook = openpyxl.Workbook()
    for name in ("hidden", "one", "two"):
        workbook.create_sheet(name).append(["v"])
        workbook[name].append([name])
    del workbook["Sheet"]
    workbook["hidden"].sheet_state = "hidden"
    workbook.active = 1
    workbook.save(book)
    assert (read(book)[0], read(book, "--sheet=TWO")[0]) == ({"v": ["one"]}, {"v": ["two"]})
    assert "hidden, one, two" in refusal(book, "--sheet=three")


def test_a_formula_gives_its_stored_result_and_is_refused_without_one(book):
    save(book, ["v"], ["=1+1"])
    assert "cell A2: its formula was never calculated" in refusal(book)
    save(book, ["v"], [2])
    edit(book, SHEET, b"<v>2", b"<f>1+1</f><v>2")
    assert read(book)[0] == {"v": [2]}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet', "DOCTYPE"),
        (b"<v>7</v>", b"<v>seven</v>", "cell A2"),
        (b't="n"', b't="s"', "cell A2"),
        (b'<row r="2"', b'<row r="1"', "out of place"),
        (b"</sheetData>", b"", "damaged"),
    ],
)
def test_a_damaged_sheet_is_refused(book, old, new, words):
    save(book, ["v"], [7])
    edit(book, SHEET, old, new)
    assert words in refusal(book)


def test_a_damaged_archive_is_refused_or_read_right(book, tmp_path):
    save(book, ["id", "name"], [1, "ash"])
    sound, chance, refused = book.read_bytes(), random.Random(8), 0
    for number in range(200):
        at = chance.randrange(len(sound))
        rest = sound[at + 1 :] if number % 4 else b""
        book.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << chance.randrange(8)]) + rest)
        try:
            lakefeed.import_file(book, tmp_path, "t", replace=True)
        except lakefeed.Error:
            refused += 1
        else:
            assert lakefeed.Table(tmp_path / "t").to_arrow().to_pylist() == [
                {"id": 1, "name": "ash"}
            ]
    assert 50 <= refused < 200
