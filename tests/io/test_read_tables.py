"""The table reader, on histories and lists as people type and save them."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from io_writers import write_workbook

import creepage
from creepage.core.errors import InputError, UsageError
from creepage.core.options import TableOptions
from creepage.io.table import read_table

HISTORY = ["007,2024-01-15,1100.5", "NA,2024-02-03,95", "Süd 1,2024-03-28,0.25"]
HEADER = "asset,time,total_current (µA)"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("table")

    def read(*lines, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes("\n".join([*lines, ""]).encode(saved_as))
        return read_table(tmp_path / "t.csv", TableOptions(**options))

    return read


def assert_is_the_history(table):
    assert table.text("asset").tolist() == ["007", "NA", "Süd 1"]
    wanted = np.array(["2024-01-15", "2024-02-03", "2024-03-28"], "datetime64[ns]")
    np.testing.assert_array_equal(table.times("time"), wanted)
    assert table.numbers("total current").tolist() == [1100.5, 95, 0.25]
    assert table.require("total_current").unit == "µA"


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(table, saved_as):
    assert_is_the_history(table(HEADER, *HISTORY, saved_as=saved_as))


@pytest.mark.parametrize(
    "text",
    [
        "Arresters, north\nExported,2024-04-01\n\n{h}\n{0}\n\n,,\n{1}\n{2}\n\nPrepared by QA",
        "{h}\n{0}\n{h}\n{1}\n# checked\n{2}\nTotal,,1195.75",
        " ASSET , Time ,Total Current [µA],,\n{0},,\n{1}\n{2},",
        "asset,time,total_current\n,,µA\n{0}\n{1}\n{2}",
        "sep=;\nasset;time;total_current (µA)\n007;15.01.2024;1.100,5\nNA;3.2.2024;95\n"
        "Süd\xa01;28.03.2024;0,25",
        '{h}\n"007", "Jan 15, 2024", "1,100.5"\nNA,3 Feb 2024,95\nSüd 1,28-Mar-24,.25',
        "asset|time|total_current\n007|1/15/24|1100.5 µA\nNA|2/3/24|95 µA\nSüd 1|3/28/24|0.25µA",
        "asset\ttime\ttotal_current_µA\r007\t45306\t1100.5\rNA\t45325\t95\rSüd 1\t45379\t2.5E-1",
    ],
)
def test_a_history_as_people_save_it(table, text):
    assert_is_the_history(table(text.format(*HISTORY, h=HEADER)))


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-25T14:30:00",
        "2024-03-25T14:30Z",
        "2024-03-25 15:30:00+01:00",
        "25/03/2024 09:00 -0530",
        "3/25/2024 2:30 PM",
        "25.03.2024 14:30:00,000",
        "2024/3/25 14:30",
        "2024-03-25 14:29:60",
        "20240325 14:30",
        "25. März 2024 14:30",
        "Mon Mar 25 14:30:00 2024",
        "March 25th 2024 2:30pm",
        "2024年3月25日 14:30",
        "1711377000",
        "1711377000000",
    ],
)
def test_spellings_of_a_time(table, written):
    times = table("asset;time", f"A;{written}", "B;").times("time")
    assert times[0] == np.datetime64("2024-03-25T14:30")


def test_date_and_time_of_day_are_joined(table):
    read = table("date,time,x", "25/03/2024,14:30,1", "26/03/2024,00:05:10,2")
    assert read.times("time").astype("M8[s]").astype(str).tolist() == [
        "2024-03-25T14:30:00",
        "2024-03-26T00:05:10",
    ]


@pytest.mark.parametrize("line", [",14:30,2", "26/03/2024,26/03/2024 14:30,2"])
def test_a_time_of_day_needs_a_date_and_holds_none(table, line):
    with pytest.raises(InputError, match=r'column "time".*time of day'):
        table("date,time,x", "25/03/2024,14:30,1", line).times("date")


def test_day_or_month_is_not_guessed(table):
    lines = ["asset,time", "A,01/02/2024", "A,03/04/2024"]
    with pytest.raises(InputError, match=r'line 2, column "time": "01/02/2024".*--date-order dmy'):
        table(*lines).times("time")
    assert table(*lines, date_order="mdy").times("time")[0] == np.datetime64("2024-01-02")
    assert table(*lines, "A,13/04/2024").times("time")[0] == np.datetime64("2024-02-01")
    with pytest.raises(InputError, match=r"line 5.*another order"):
        table(*lines, "A,13/04/2024", "A,04/14/2024").times("time")


def test_thousands_or_decimals_are_not_guessed(table):
    lines = ["asset;x", "A;1,234", "B;2,500"]
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        table(*lines).numbers("x")
    assert table(*lines, decimal="comma").numbers("x").tolist() == [1.234, 2.5]
    assert table(*lines, decimal="point").numbers("x").tolist() == [1234, 2500]
    assert table(*lines, "C;0,5").numbers("x").tolist() == [1.234, 2.5, 0.5]


def test_nor_is_a_point_between_semicolons(table):
    lines = ["asset;x", "A;1.210", "B;980"]
    with pytest.raises(InputError, match=r'"1\.210".*--decimal'):
        table(*lines)
    assert table(*lines, decimal="comma").numbers("x").tolist() == [1210, 980]
    assert table(*lines, "C;0.5").numbers("x").tolist() == [1.21, 980, 0.5]


@pytest.mark.parametrize("row", range(4))
@pytest.mark.parametrize("odd", ["Spare,2024-05-01,", "7,2024-05-01,n/a", "#1,2024-05-01,#DIV/0!"])
def test_an_unusual_row_is_kept_wherever_it_stands(table, row, odd):
    lines = [f"{number},2024-01-1{number},1.5" for number in range(3)]
    lines.insert(row, odd)
    read = table(HEADER, *lines)
    assert read.text("asset")[row] == odd.split(",")[0]
    assert np.isnan(read.numbers("total_current")).tolist() == [i == row for i in range(4)]


@pytest.mark.parametrize("row", range(4))
def test_a_bad_cell_is_named_wherever_it_stands(table, row):
    lines = [*HISTORY[:row], "B,2024-05-01,high", *HISTORY[row:]]
    with pytest.raises(InputError, match=rf'line {row + 4}, column "total_current \(µA\)": "high"'):
        table("Title", "", HEADER, *lines).numbers("total_current")


def test_a_name_written_only_once_loses_no_row(table):
    read = table(HEADER, HISTORY[2], *[",2024-04-01,1.5"] * 9, "Spare,2024-05-01,2.5")
    assert read.text("asset").tolist() == ["Süd 1", *[""] * 9, "Spare"]


CELLS = {
    "asset": ["A1", "007", "12", "NA", "Bay 2 L1", "#3", "5A", "1.2"],
    "time": ["2024-01-15", "2024-02-03 10:00"],
    "x": ["1.5", "120", "-0.25", "", "n/a"],
    "bay": ["1", "2", "North", ""],
    "note": ["", "", "ok", "rain, 5 mm", "3"],
}


@given(
    rows=st.lists(
        st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in CELLS.items()}),
        min_size=1,
        max_size=12,
    ),
    order=st.permutations(list(CELLS)),
    above=st.lists(st.sampled_from(["", "Survey 2024", "Exported|2024-04-01"]), max_size=3),
    separator=st.sampled_from(",;\t"),
)
@settings(max_examples=300)
def test_no_row_of_a_history_is_lost(table, rows, order, above, separator):
    cells = [[f'"{row[n]}"' if separator in row[n] else row[n] for n in order] for row in rows]
    lines = [*above, "|".join(order), *map("|".join, cells)]
    read = table(*(line.replace("|", separator) for line in lines))
    for name in CELLS:
        assert read.text(name).tolist() == [row[name] for row in rows]


def test_lines_are_counted_through_quoted_line_breaks(table):
    read = table("x,note", '1.5,"two', 'lines"', "", "2.5,one")
    assert (read.lines.tolist(), read.text("note")[0]) == ([2, 5], "two\nlines")


def test_a_wrapped_remark_may_hold_a_comma_and_a_number(table):
    read = table(f"{HEADER},note", f'{HISTORY[0]},"fog\nhumid, 80"', f"{HISTORY[1]},dry")
    assert read.text("note").tolist() == ["fog\nhumid, 80", "dry"]


@pytest.mark.parametrize(
    ("line", "message"),
    [("B,2024-05-01,1,5", "line 3 has 4 cells"), ('"B,2024-05-01,1.5', "line 3.*quotation mark")],
)
def test_a_line_that_would_shift_or_swallow_values_is_refused(table, line, message):
    with pytest.raises(InputError, match=message):
        table(HEADER, HISTORY[0], line, *HISTORY)


@pytest.mark.parametrize("groups", [("a", "b", "c"), ("site", "1", "2"), ("1", "2", "site")])
def test_a_list_of_files(table, groups):
    rows = (f"clip {number}.wav,corona,{group}" for number, group in enumerate(groups))
    read = table("Training set", "File,Label,Group", *rows)
    assert read.text("file").tolist() == ["clip 0.wav", "clip 1.wav", "clip 2.wav"]
    assert tuple(read.text("group")) == groups


def test_a_column_mapping(table, tmp_path):
    mapping = tmp_path / "names.toml"
    names = 'Anlage = "asset"\nDatum = "time"\n"I ges" = "total_current"\nAbsent = "bay"'
    mapping.write_text(names)
    assert_is_the_history(table("Anlage,datum,I_ges (µA)", *HISTORY, columns=mapping))
    mapping.write_text("Anlage = asset")
    with pytest.raises(UsageError, match="not valid TOML"):
        table(HEADER, *HISTORY, columns=mapping)


def sheet_rows():
    rows = [line.split(",") for line in HISTORY]
    cells = [[asset, datetime.date.fromisoformat(day), float(x)] for asset, day, x in rows]
    return [[None, *row] for row in (["Arresters"], [], HEADER.split(","), *cells)]


def test_a_workbook_with_a_cover_sheet(tmp_path):
    cover = [["Survey"], ["Site", "North"], ["Voltage", 132]]
    path = write_workbook(tmp_path / "h.xlsx", Cover=cover, Empty=[], Readings=sheet_rows())
    assert_is_the_history(read_table(path))
    assert read_table(path).place(0).endswith("row 4")


def test_several_sheets_of_data_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "h.xlsx", North=sheet_rows()[:-1], South=sheet_rows())
    with pytest.raises(InputError, match='--sheet: "North", "South"'):
        read_table(path)
    assert_is_the_history(read_table(path, TableOptions(sheet="south")))


def test_a_name_merged_down_a_column_holds_for_each_row(tmp_path):
    rows = [["asset", "x"], ["A", 1.5], [None, 2.5], [None, 3.5], ["B", 4.5], [None, 5.5]]
    book = openpyxl.load_workbook(write_workbook(tmp_path / "h.xlsx", S=rows))
    book.active.merge_cells("A2:A4")
    book.save(tmp_path / "h.xlsx")
    assert read_table(tmp_path / "h.xlsx").text("asset").tolist() == ["A", "A", "A", "B", ""]


def test_a_typed_decimal_comma_among_the_numbers_of_a_sheet(tmp_path):
    path = write_workbook(tmp_path / "h.xlsx", S=[["x"], [1.234], ["2,5"], [7]])
    assert read_table(path).numbers("x").tolist() == [1.234, 2.5, 7]


def test_parquet_from_pandas(tmp_path):
    frame = pd.DataFrame([line.split(",") for line in HISTORY], columns=HEADER.split(","))
    frame = frame.astype(
        {"asset": "category", "time": "datetime64[s]", "total_current (µA)": float}
    )
    frame.to_parquet(tmp_path / "h.parquet")
    assert_is_the_history(read_table(tmp_path / "h.parquet"))


def test_named_rows_are_read_like_named_columns(tmp_path):
    rows = {"time (ms)": range(200), "leakage current (mA)": [i % 7 / 2 for i in range(200)]}
    text = "".join(f"{name},{','.join(map(str, values))}\n" for name, values in rows.items())
    (tmp_path / "rows.csv").write_text(text)
    recording = creepage.read(tmp_path / "rows.csv")
    (channel,) = recording.channels
    assert (recording.rate_hz, channel.unit) == (1000, "mA")
    assert channel.values.tolist() == rows["leakage current (mA)"]


@pytest.mark.parametrize("fault", ["", "# paused\n", "1,oops\n"])
def test_a_table_large_enough_for_threads_keeps_its_order_and_line_numbers(tmp_path, fault):
    rows = [f"{n},{n / 8}\n" for n in range(400_000)]
    rows.insert(350_000, fault)
    (path := tmp_path / "large.csv").write_text("count,eighth\n" + "".join(rows))
    if "oops" in fault:
        with pytest.raises(InputError, match="line 350002"):
            read_table(path).numbers("eighth")
    else:
        np.testing.assert_array_equal(read_table(path).numbers("eighth"), np.arange(400_000) / 8)


def test_the_header_row_of_a_sheet_can_be_named(tmp_path):
    rows = [["asset", "time", "x"], ["name", "of the visit", "total"], ["A", "2024-01-15", 1.5]]
    path = write_workbook(tmp_path / "h.xlsx", S=[["Survey"], *rows, ["B", "2024-01-16", 2.5]])
    assert read_table(path, TableOptions(header_row=2)).numbers("x").tolist() == [1.5, 2.5]


def test_a_first_column_named_unit_holds_names(table):
    read = table("Unit,Date,Ir (uA)", "G1,2024-01-15,1.5", "G2,2024-01-16,2.5")
    assert (read.text("unit").tolist(), read.require("ir").unit) == (["G1", "G2"], "uA")


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        ("31/02/2024", "not a date"),
        ("2023-02-29", "not a date"),
        ("25/03/2024 10:75", "time of day"),
    ],
)
def test_a_day_or_time_that_does_not_exist(table, written, fault):
    with pytest.raises(InputError, match=f"line 3.*{fault}"):
        table("asset;time", "A;25/03/2024", f"B;{written}").times("time")
