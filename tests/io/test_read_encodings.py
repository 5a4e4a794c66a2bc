"""Code pages on short headers, and NUL bytes."""

import numpy as np
import pytest
from io_writers import SIGNAL, TIMES

import creepage
from creepage.core.errors import InputError
from creepage.io.table import read_table

ROWS = [f"{t:.4f};{x:.7f}\n" for t, x in zip(TIMES, SIGNAL, strict=True)]
NAMES = {
    "cp1252": [
        *("Größe", "Maß", "Stromstärke", "Courant résistif", "Tensión", "I µA", "x °C", "Öl"),
        *("Küçük", "Umidità relativa", "Medição"),
    ],
    "cp1254": ["Kaçak akım"],  # noqa: RUF001
    "cp1251": ["Ток", "Ток утечки", "Напряжение", "Струм витоку", "Канал 1", "Фаза А"],  # noqa: RUF001
    "gbk": ["电流", "泄漏电流", "通道1", "A相", "幅值"],
    "utf-8": ["Größe", "Ток", "电流", "I µA"],
    "utf-16": ["电流", "Größe"],
    "utf-32": ["电流"],
}


@pytest.mark.parametrize("rows", [4, 400])
@pytest.mark.parametrize(("saved_as", "name"), [(e, n) for e, own in NAMES.items() for n in own])
def test_a_short_header_survives(tmp_path, saved_as, name, rows):
    (tmp_path / "a.csv").write_bytes(f"t (s);{name}\n{''.join(ROWS[:rows])}".encode(saved_as))
    assert creepage.read(tmp_path / "a.csv").channels[0].name == name


@pytest.mark.parametrize(
    ("saved_as", "name"), [("cp1252", "Umidità (%)"), ("cp1252", "a (m/s²)"), ("cp1251", "U (кВ)")]
)
def test_a_name_with_its_unit_survives(tmp_path, saved_as, name):
    (tmp_path / "a.csv").write_bytes(f"t (s);{name}\n{''.join(ROWS)}".encode(saved_as))
    assert read_table(tmp_path / "a.csv").columns[1].name == name


@pytest.mark.parametrize(
    ("saved_as", "name"),
    [("cp1252", "Süd"), ("cp1251", "Северная"), ("gbk", "避雷器"), ("utf-8", "Süd")],
)
def test_letters_that_come_only_after_megabytes(tmp_path, saved_as, name):
    text = "asset,x (µA)\n" * (saved_as == "cp1251") or "asset,x\n"
    (tmp_path / "a.csv").write_bytes(
        (text + "North,1.5\n" * 300_000 + f"{name},2\n").encode(saved_as)
    )
    assert read_table(tmp_path / "a.csv").text("asset")[-1] == name


def test_inspect_and_errors_about_names_give_the_encoding(tmp_path, cli):
    (path := tmp_path / "a.csv").write_bytes(f"t (s);Ток\n{''.join(ROWS)}".encode("cp1251"))
    (history := tmp_path / "h.csv").write_bytes("asset;time;Ток\nA;2024-01-15;1\n".encode("cp1251"))
    assert cli("inspect", path, "--json").json["encoding"] == "cp1251"
    for arguments in (
        ("inspect", path),
        ("inspect", path, "--channel", "current"),
        ("diagnose", "leakage", path),
        ("calibrate", path, "--out", tmp_path / "c.json"),
        ("assess", history),
    ):
        run = cli(*arguments)
        assert "read as cp1251" in run.stdout + run.stderr
        assert "--encoding" in run.stdout + run.stderr


def test_a_named_encoding_that_does_not_fit(tmp_path):
    (tmp_path / "a.csv").write_bytes("Größe\n1\n2\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"not text in utf-8.*`encoding`"):
        creepage.read(tmp_path / "a.csv", encoding="utf8")


@pytest.mark.parametrize("row", ["\0{}", "{}\0", "\0" * 512 + "{}"])
def test_stray_nul_bytes_between_values_lose_nothing(tmp_path, row):
    rows = [*ROWS[:99], row.format(ROWS[99].strip()) + "\n", *ROWS[100:]]
    (tmp_path / "a.csv").write_text("t (s);x\0\n" + "".join(rows))
    recording = creepage.read(tmp_path / "a.csv")
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL)
    assert (recording.channels[0].name, recording.flags) == ("x", {})


def test_nul_bytes_within_a_number_never_join_its_halves(tmp_path):
    rows = [*ROWS[:99], ROWS[99][:9] + "\0" * 60 + ROWS[102][9:], *ROWS[103:]]
    (tmp_path / "a.csv").write_text("t (s);x\n" + "".join(rows))
    recording = creepage.read(tmp_path / "a.csv")
    np.testing.assert_array_equal(recording.channels[0].values, np.r_[SIGNAL[:99], SIGNAL[103:]])
    assert "line 101" in recording.flags["damaged_rows"]
    assert recording.segment_starts == (99,)


def test_utf16_without_a_mark_is_not_taken_for_stray_nul_bytes(tmp_path):
    (tmp_path / "a.csv").write_bytes("".join(ROWS).encode("utf-16-le"))
    with pytest.raises(InputError, match='encoding="utf-16-le"'):
        creepage.read(tmp_path / "a.csv")
