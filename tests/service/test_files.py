import pytest

from adjudge.files.stored import dump_sheet, load_sheet
from adjudge_models import Sheet
from tests.support.uploads import read


def sheet_of(content):
    return read(content)[0]


def table(sheet):
    return [list(sheet.record(row).items()) for row in range(sheet.rows)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "-0.5", "1e3", '""'], [1, None, -0.5, 1000, None]),
        (["1", "NA", "?"], [1, "NA", "?"]),
        (["1", "inf", "nan"], [1, "inf", "nan"]),
        (["7", "007"], ["7", "007"]),
        (["1"] * 300 + ["01"], ["1"] * 300 + ["01"]),
        (["1", "12345678901234567"], ["1", "12345678901234567"]),
        (["1.234", '"1.234,50"'], ["1.234", "1.234,50"]),
        (["", ""], [None, None]),
        (["é", "a b"], ["é", "a b"]),
    ],
)
def test_a_column_is_read_and_stored_without_loss(cells, expected):
    sheet = sheet_of("\n".join(["x,y", *(f"{cell},k" for cell in cells)]).encode())
    assert [sheet.record(row)["x"] for row in range(sheet.rows)] == expected
    assert table(load_sheet(bytes(dump_sheet(sheet)))) == table(sheet)


def test_line_ends_a_byte_order_mark_and_blanks_change_nothing():
    awkward = sheet_of(b"\xef\xbb\xbfa, b,\r\n1,x,\r\n\r\n,,\r\n  \r\n2,y,\r\n\r\n")
    assert table(awkward) == table(sheet_of(b"a,b\n1,x\n2,y"))


def test_records_with_any_names_are_stored_without_loss():
    sheet = Sheet.from_records([{"^a.*$": 1, "text:b": "x", "*": None}, {"^a.*$": "n/a", "": True}])
    assert table(load_sheet(bytes(dump_sheet(sheet)))) == table(sheet)
