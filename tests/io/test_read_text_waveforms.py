"""The layout finder and the time base, on waveforms in text."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from io_writers import RATE_HZ, SIGNAL, TIMES

import creepage
from creepage.core.errors import InputError
from creepage.core.recording import SIMULATED_MARK
from creepage.core.units import parse_unit

PREAMBLE = [
    "",
    "Leakage test 4, string B",
    "Model|TBS1072B",
    "Record Length|2500",
    "Date|2024-01-15",
    "# saved by logger v2.1",
    "Operator: A; shift 2",
    "Probe|10|1",
]
STAMPS = np.datetime64("2024-01-02T23:59:59.9") + (TIMES * 1e6).round().astype("m8[us]")
CLOCKS = {
    "s": [f"{t:.4f}" for t in TIMES],
    "ms": [f"{t * 1e3 - 20:.2f}" for t in TIMES],
    "us": [f"{t * 1e6:.0f}" for t in TIMES],
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "w.csv"

    def read(lines, saved_as="utf-8", end="\n", **options):
        path.write_bytes(end.join([*lines, ""]).encode(saved_as))
        return creepage.read(path, **options)

    return read


def rows(*columns, separator=","):
    return [separator.join(map(str, row)) for row in zip(*columns, strict=True)]


@given(
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    preamble=st.lists(st.sampled_from(PREAMBLE), max_size=12),
    header=st.sampled_from(
        [
            ["time ({u})|current (µA)"],
            ["TIME [{u}]|Current [µA]", ""],
            ["Time|Current", "({u})|(µA)"],
            ["Zeit|Strom", "{u}|µA"],
            ["# t_{u}|current_µA"],
        ]
    ),
    time_unit=st.sampled_from(sorted(CLOCKS)),
    count=st.sampled_from([4, 11, 150, 400]),
    number=st.sampled_from(["{:.7f}", "{:+.7E}", " {:.7f} ", '"{:.7f}"']),
    trailing=st.sampled_from(["", "|"]),
    blanks=st.sets(st.integers(1, 3)),
    footer=st.sampled_from([[], ["", "End of data"], ["Mean|0.25"]]),
    saved_as=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
@settings(max_examples=400)
def test_any_layout_gives_the_clean_result(
    read, marks, preamble, header, time_unit, count, number, trailing, blanks, footer, saved_as, end
):
    values = [number.format(x) + trailing for x in SIGNAL[:count]]
    body = [
        row.replace(".", marks[1]) for row in rows(CLOCKS[time_unit][:count], values, separator="|")
    ]
    for at in blanks:
        body.insert(at, "")
    lines = [*preamble, *(line.format(u=time_unit) for line in header), *body, *footer]
    recording = read([line.replace("|", marks[0]) for line in lines], saved_as, end)
    (channel,) = recording.channels
    np.testing.assert_array_equal(channel.values, SIGNAL[:count])
    assert (channel.unit, recording.rate_hz, recording.flags) == ("µA", RATE_HZ, {})


@given(st.text('0123456789,;.-e "\t\n\n\n#:/a', max_size=120))
@settings(max_examples=300)
def test_any_text_gives_samples_or_a_message_of_our_own(read, text):
    try:
        assert len(read([text]).channels[0])
    except InputError as error:
        assert "could not be read" not in str(error)


@pytest.mark.parametrize(
    "lines",
    [
        ["timestamp,x", *rows(STAMPS, SIGNAL)],
        ["Time,x", *rows(pd.DatetimeIndex(STAMPS).strftime("%H:%M:%S.%f"), SIGNAL)],
        ["Date,Time,x", *rows(pd.DatetimeIndex(STAMPS).strftime("%d/%m/%Y,%H:%M:%S.%f"), SIGNAL)],
        ["Sample rate: 2 kHz", "n,x", *rows(range(400), SIGNAL)],
        ["# fs = 2000", *rows(SIGNAL)],
        ["Sample interval (ms),0.5", "", *rows(range(1, 401), SIGNAL)],
        ["ms,mA", *rows(TIMES * 1e3, SIGNAL)],
        ["timeMs,x", *rows(TIMES * 1e3, SIGNAL)],
        ["Rate;2.000 Hz", "n;x", *(f"{n};{x}".replace(".", ",") for n, x in enumerate(SIGNAL))],
        ["Size,400", "HResolution,5e-4", "VUnit,A", "HUnit,s", *rows([""] * 400, SIGNAL)],
        ["TIMESTAMP,RECORD,x", "TS,RN,mA", ",,Smp", *rows(STAMPS, range(400), SIGNAL)],
        ["time,x", *rows(map(pd.Timedelta, STAMPS - STAMPS[0]), SIGNAL)],
        [f'"{line}"' for line in ["t,x", *rows(TIMES, SIGNAL)]],
        [",".join(map(str, row)) for row in (TIMES, SIGNAL)],
        ["x,time (s)", *rows(SIGNAL, TIMES)],
        ["time (ms),x", *rows((TIMES * 1e3).astype(np.float32), SIGNAL)],
        pd.DataFrame({"time_s": TIMES, "x": SIGNAL}).to_csv().splitlines(),
        pd.DataFrame(np.c_[TIMES, SIGNAL]).to_csv().splitlines(),
        pd.DataFrame(np.c_[TIMES, SIGNAL]).to_csv(index=False).splitlines(),
        ["  Time (s)    Current (mA)", *(f"{t:10.4f} {x:14.7f}" for t, x in np.c_[TIMES, SIGNAL])],
    ],
)
def test_ways_of_stating_time(read, lines):
    recording = read(lines)
    np.testing.assert_array_equal([c.values for c in recording.channels], [SIGNAL])
    assert recording.rate_hz == pytest.approx(RATE_HZ, rel=1e-6)
    assert recording.flags.keys() <= {"time_assumed_seconds"}


def test_seconds_are_assumed_only_of_an_even_non_integer_column(read):
    assert "time_assumed_seconds" in read(rows(TIMES, SIGNAL)).flags
    assert read(["time,x", *rows(range(0, 800, 2), SIGNAL)]).rate_hz is None
    assert read(["time (ticks),x", *rows(TIMES, SIGNAL)]).rate_hz is None
    both = read(rows(SIGNAL, SIGNAL))
    assert (both.rate_hz, len(both.channels)) == (None, 2)


@pytest.mark.parametrize(("rate_hz", "digits"), [(3000, 4), (44100, 5), (1000, 2), (667, 3)])
def test_rounded_times_are_still_even(read, rate_hz, digits):
    times = (np.arange(5000) / rate_hz).round(digits)
    recording = read(["t (s),x", *rows(times, np.resize(SIGNAL, 5000))])
    assert (recording.rate_hz, recording.flags) == (pytest.approx(rate_hz, rel=3e-4), {})


@pytest.mark.parametrize("lost", [1, 2, 150])
@pytest.mark.parametrize("counted", [False, True])
def test_lost_rows_are_a_gap(read, lost, counted):
    lines = rows(range(400) if counted else TIMES, SIGNAL)
    recording = read([*lines[:120], *lines[120 + lost :]], rate_hz=RATE_HZ if counted else None)
    assert (recording.rate_hz, recording.segment_starts) == (RATE_HZ, (120,))
    assert "gaps" in recording.flags
    assert recording.elapsed_s([120]) == pytest.approx(TIMES[120 + lost])


def test_a_change_of_rate_leaves_no_rate(read):
    recording = read(["t (s),x", *rows(np.r_[TIMES[:370], TIMES[370] + 2 * TIMES[:30]], SIGNAL)])
    assert (recording.rate_hz, list(recording.flags)) == (None, ["irregular_time"])


def test_a_sensor_that_falls_silent_is_not_trimmed_away(read):
    values = read(["t (s),x", *rows(TIMES, [*SIGNAL[:100], *[""] * 300])]).channels[0].values
    assert np.count_nonzero(np.isnan(values)) == 300


def test_appended_captures_are_kept_apart(read):
    capture = ["Model,X", "time (s),x", *rows(TIMES, SIGNAL)]
    recording = read(capture * 2)
    assert (recording.segment_starts, list(recording.flags)) == ((400,), ["segments"])


@pytest.mark.parametrize("in_bursts", [False, True])
def test_a_pulse_list_keeps_its_times_and_claims_no_rate(read, in_bursts):
    times = np.sort(np.random.default_rng(0).random(400))
    if in_bursts:
        times = np.arange(400) // 20 * 0.02 + np.arange(400) % 20 * 1e-4
    recording = read(["time (s),q (pC),phase (deg)", *rows(times, SIGNAL, times * 18000 % 360)])
    assert recording.rate_hz is None
    np.testing.assert_array_equal(recording.times_s, times)


def test_one_column_with_decimal_commas_or_two_columns(read):
    spelt = [f"{x:.7f}".replace(".", ",") for x in SIGNAL]
    np.testing.assert_array_equal(read(spelt).channels[0].values, SIGNAL)
    assert len(read(["a,b", "12,5", "7,3"]).channels) == 2
    with pytest.raises(InputError, match="one number or two"):
        read(["12,5", "7,3", "9,1"])
    assert read(["12,5", "7,3"], decimal="comma").channels[0].values.tolist() == [12.5, 7.3]


def test_one_long_row_is_one_signal(read):
    (channel,) = read([",".join(map(str, SIGNAL))]).channels
    np.testing.assert_array_equal(channel.values, SIGNAL)


def test_missing_samples_keep_their_place(read):
    holed = pd.Series(SIGNAL, name="x").mask(np.arange(400) == 7)
    values = read(holed.to_csv(index=False).splitlines()).channels[0].values
    np.testing.assert_array_equal(values, holed)


@pytest.mark.parametrize("ending", ["0.2,1.25", "0.2,1.250e-0", "0.2,1.250e", "0.2,", "0."])
def test_a_cut_last_number_is_not_a_spike(tmp_path, ending):
    lines = rows(TIMES, (f"{x * 1e-6:.3e}" for x in SIGNAL))
    (tmp_path / "cut.csv").write_text("\n".join([*lines, ending]))
    recording = creepage.read(tmp_path / "cut.csv")
    assert (len(recording.channels[0]), "truncated" in recording.flags) == (400, True)


def test_a_short_last_number_is_whole_where_others_are_short_too(tmp_path):
    values = [1.25, 1.5, *[1.25] * 20, 1.5]
    (tmp_path / "a.csv").write_text("\n".join(["t (s),x", *rows(TIMES[:23], values)]))
    recording = creepage.read(tmp_path / "a.csv")
    assert (recording.channels[0].values.tolist(), recording.flags) == (values, {})


@pytest.mark.parametrize("name", ["Current", "current (mA)", "CURRENT_mA", "2"])
def test_a_channel_is_chosen_by_any_spelling(read, name):
    lines = ["t (s),CH1 (mA),Current (mA)", *rows(TIMES, -SIGNAL, SIGNAL)]
    np.testing.assert_allclose(read(lines, channel=name).signal("A").values, SIGNAL / 1000)
    with pytest.raises(InputError, match='--channel: 1 "CH1", 2 "Current"'):
        read(lines).signal("A")


@pytest.mark.parametrize(
    ("unit", "saved_as"), [("µA", "cp1252"), ("°C", "cp1252"), ("μA", "utf-8")]
)
def test_a_unit_survives_its_encoding(read, unit, saved_as):
    assert read([f"x ({unit})", *rows(SIGNAL)], saved_as).channels[0].unit == unit


def test_the_encoding_can_be_named(read):
    assert read(["Ток", *rows(SIGNAL)], "cp1251", encoding="windows-1251").channels[0].name == "Ток"


@pytest.mark.parametrize("names", [[], ["x"]])
def test_the_mark_of_a_simulator_is_kept(read, names):
    assert read([f"# {SIMULATED_MARK}", *names, *rows(SIGNAL)]).simulated


@pytest.mark.parametrize(
    "names",
    [
        "Time-ms,I-mA",
        "Time <ms>,I <mA>",
        "Time.ms.,I.mA.",
        "Time: ms,I: mA",
        "时间(毫秒),电流(毫安)",
    ],
)
def test_a_stated_unit_of_time_is_never_taken_for_seconds(read, names):
    recording = read([names, *rows(CLOCKS["ms"], SIGNAL)])
    assert recording.rate_hz == pytest.approx(RATE_HZ)
    assert parse_unit(recording.channels[0].unit) == parse_unit("mA")


def test_an_unknown_unit_of_time_gives_no_rate(read):
    assert read(["tiempo (milis),I", *rows(CLOCKS["ms"], SIGNAL)]).rate_hz is None


@pytest.mark.parametrize(
    ("count", "lost"), [(20, [9]), (40, [3, 30]), (400, range(5, 400, 20)), (400, [398])]
)
@pytest.mark.parametrize("rate_hz", [2000, 5000, 6400])
def test_missing_rows_never_pass_for_another_rate(read, count, lost, rate_hz):
    times = np.delete(np.arange(count) / rate_hz, lost)
    recording = read(["t (s),x", *rows(times.round(7), SIGNAL[: len(times)])])
    assert recording.rate_hz == pytest.approx(rate_hz, rel=1e-4)
    assert (len(recording.segment_starts), list(recording.flags)) == (len(lost), ["gaps"])


DIALECTS = {
    "Campbell TOA5": [
        '"TOA5","Site","CR1000","1","OS","CPU:a","2","Fast"',
        '"TIMESTAMP","RECORD","CH1","CH2"',
        '"TS","RN","V","A"',
        '"","","Smp","Avg"',
        *rows(STAMPS, range(400), SIGNAL, -SIGNAL),
    ],
    "Rigol CSV": [
        "X,CH1,CH2,Start,Increment,",
        "Sequence,V,A,-3.0e-07,5.0e-04",
        *rows(range(400), SIGNAL, -SIGNAL, [""] * 400),
    ],
    "Yokogawa CSV": [
        *("Header Size,8", "Model,DLM2000", "BlockNumber,1,1", "TraceName,CH1,CH2"),
        *("BlockSize,400,400", "VUnit,V,A", "HResolution,5e-4,5e-4", "HUnit,s,s"),
        *rows([""] * 400, SIGNAL, -SIGNAL),
    ],
}


@pytest.mark.parametrize("name", DIALECTS)
def test_a_makers_dialect_is_read_and_named(read, name):
    recording = read(DIALECTS[name])
    assert [(c.name, c.unit) for c in recording.channels] == [("CH1", "V"), ("CH2", "A")]
    np.testing.assert_array_equal([c.values for c in recording.channels], [SIGNAL, -SIGNAL])
    assert recording.rate_hz == pytest.approx(RATE_HZ)
    assert f"Read as {name}." in recording.notes


def test_a_column_that_shares_a_word_with_a_dialect_is_no_dialect(read):
    recording = read(
        ["Run 4,Bay 2,North", "Sequence,ts (s),x (mA)", *rows(range(400), TIMES, SIGNAL)]
    )
    assert (recording.rate_hz, recording.channels[0].unit) == (RATE_HZ, "mA")


def test_the_header_row_can_be_named(read):
    above = [*rows(range(900), range(900), range(900), separator=";"), ""]
    lines = [*above, "time,leak", "ms,mA", "instant,average", *rows(TIMES * 1e3, SIGNAL)]
    recording = read(lines, header_row=902)
    (channel,) = recording.channels
    assert (recording.rate_hz, channel.name, channel.unit) == (RATE_HZ, "leak", "mA")
    np.testing.assert_array_equal(channel.values, SIGNAL)
    for wrong, message in ((901, "empty row"), (5000, "no rows of data")):
        with pytest.raises(InputError, match=message):
            read(lines, header_row=wrong)
