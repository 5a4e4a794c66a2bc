"""What is particular to each binary or instrument format."""

import gc
import os
import struct

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from io_writers import (
    CODES,
    RATE_HZ,
    SIGNAL,
    TIMES,
    comtrade_cfg,
    lvm_text,
    write_comtrade,
    write_keysight,
    write_lecroy,
    write_omicron,
    write_prodml,
)
from nptdms import ChannelObject, TdmsFile, TdmsWriter

import creepage
from creepage.core.errors import InputError
from creepage.io import find_files


def write_tdms(path, *segments):
    with TdmsWriter(path) as writer:
        for segment in segments:
            writer.write_segment([ChannelObject("g", *channel) for channel in segment])
    return path


def shorten(path, count):
    path.write_bytes(path.read_bytes()[:-count])
    return path


def test_cut_tdms_is_not_padded(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", [("x", np.arange(1.0, 1001))])
    recording = creepage.read(shorten(path, 800))
    np.testing.assert_array_equal(recording.channels[0].values, np.arange(1, 901))
    assert list(recording.flags) == ["truncated"]


def test_tdms_that_ends_in_zeros_after_a_crash(tmp_path):
    path = write_tdms(tmp_path / "a.tdms", [("x", SIGNAL)])
    path.write_bytes(path.read_bytes() + bytes(4096))
    recording = creepage.read(path)
    assert (len(recording.channels[0]), list(recording.flags)) == (400, ["truncated"])


@given(
    shapes=st.lists(st.tuples(*[st.sampled_from([0, 3, 3, 3, 50])] * 3), min_size=1, max_size=12),
    cut=st.integers(1, 30),
)
def test_tdms_agrees_with_nptdms(tmp_path_factory, shapes, cut):
    random = np.random.default_rng(0)
    segments = [
        [
            (name, random.integers(-999, 999, count).astype(name))
            for name, count in zip(("int16", "float64", "float32"), shape, strict=True)
            if count
        ]
        for shape in [(5, 5, 5), *filter(any, shapes), (20, 20, 20)]
    ]
    path = shorten(write_tdms(tmp_path_factory.mktemp("tdms") / "a.tdms", *segments), cut)
    for ours, theirs in zip(
        creepage.read(path).channels, TdmsFile(path)["g"].channels(), strict=True
    ):
        np.testing.assert_array_equal(ours.values, theirs[:])
        np.testing.assert_array_equal(ours.samples.read(4, len(ours) - 2), theirs[4:-2])


def test_tdms_scaling_and_converter_range(tmp_path):
    scale = {
        "NI_Number_Of_Scales": 1,
        "NI_Scale[0]_Scale_Type": "Linear",
        "NI_Scale[0]_Linear_Slope": 1 / 128,
        "NI_Scale[0]_Linear_Y_Intercept": 1.0,
    }
    (channel,) = creepage.read(write_tdms(tmp_path / "a.tdms", [("x", CODES, scale)])).channels
    np.testing.assert_array_equal(channel.values, SIGNAL + 1)
    assert channel.full_scale == (-255, 32767 / 128 + 1)


def test_tdms_channels_of_two_rates(tmp_path):
    slow, fast = (
        ("slow", SIGNAL[:40], {"wf_increment": 0.1}),
        ("fast", SIGNAL, {"wf_increment": 0.01}),
    )
    path = write_tdms(tmp_path / "a.tdms", [slow, fast])
    assert creepage.read(path).rate_hz == 100
    assert '"slow"' in creepage.read(path).flags["channels_left_out"]
    chosen = creepage.read(path, channel="slow")
    assert (chosen.rate_hz, len(chosen.signal())) == (10, 40)


def test_tdms_time_stamps_give_the_rate(tmp_path):
    stamps = np.datetime64("2024-01-01") + np.arange(400) * np.timedelta64(500, "us")
    recording = creepage.read(write_tdms(tmp_path / "a.tdms", [("when", stamps), ("x", SIGNAL)]))
    assert (recording.rate_hz, len(recording.channels)) == (pytest.approx(RATE_HZ), 1)


def test_a_pause_between_tdms_segments_is_a_gap(tmp_path):
    starts = np.datetime64("2024-01-01") + np.array([0, 200, 400, 5000, 5200], "m8[ms]")
    segments = ([("x", SIGNAL, {"wf_increment": 5e-4, "wf_start_time": start})] for start in starts)
    recording = creepage.read(write_tdms(tmp_path / "a.tdms", *segments))
    assert recording.segment_starts == (1200,)
    assert "4.4 s" in recording.flags["gaps"]


def test_wav_that_holds_less_than_it_promises(tmp_path):
    soundfile.write(tmp_path / "a.wav", SIGNAL, RATE_HZ)
    recording = creepage.read(shorten(tmp_path / "a.wav", 200))
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL[:300])
    assert "promises 400 samples; the file holds 300" in recording.flags["truncated"]


def test_wav_whose_recorder_stopped_before_writing_the_sizes(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SIGNAL, RATE_HZ)
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = struct.pack("<I", 36), bytes(4)
    path.write_bytes(content)
    recording = creepage.read(path)
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL)
    assert list(recording.flags) == ["truncated"]


@pytest.mark.parametrize("fields", [b"TE: 10\n", b"TE: 10\nSamplerate: 384000\n"])
@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
def test_guano_time_expansion(tmp_path, fields, subtype):
    soundfile.write(path := tmp_path / "a.wav", SIGNAL, 38400, subtype)
    guano = b"GUANO|Version: 1.0\n" + fields
    path.write_bytes(path.read_bytes() + b"guan" + struct.pack("<I", len(guano)) + guano)
    assert creepage.read(path).rate_hz == 384000


@pytest.mark.parametrize("data_type", ["ASCII", "BINARY"])
@pytest.mark.parametrize(("stated", "flag"), [(500, "truncated"), (300, "count_mismatch")])
def test_comtrade_of_another_length_than_stated(tmp_path, data_type, stated, flag):
    recording = creepage.read(write_comtrade(tmp_path / "a.cfg", data_type, [(RATE_HZ, stated)]))
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL)
    assert f"states {stated} samples; the data hold 400" in recording.flags[flag]


@pytest.mark.parametrize("stamped", [True, False])
def test_comtrade_with_two_rates_claims_neither(tmp_path, stamped):
    times = np.r_[TIMES[:200], TIMES[199] + np.arange(1, 201) / 500]
    rates = [(RATE_HZ, 200), (500, 400)]
    recording = creepage.read(
        write_comtrade(tmp_path / "a.cfg", rates=rates, times_s=times * stamped)
    )
    assert (recording.rate_hz, list(recording.flags)) == (None, ["irregular_time"])
    np.testing.assert_allclose(recording.times_s, times)


def test_comtrade_with_rate_zero_goes_by_its_stamps(tmp_path):
    path = write_comtrade(tmp_path / "a.cfg", "BINARY", [(0, 400)], times_s=TIMES * 2)
    assert creepage.read(path.with_suffix(".dat")).rate_hz == RATE_HZ / 2
    write_comtrade(path, "BINARY", [(0, 400)], times_s=TIMES**2)
    assert creepage.read(path).rate_hz is None


def test_comtrade_missing_values_and_units(tmp_path):
    path = write_comtrade(tmp_path / "a.cfg", codes=np.r_[99999, CODES[1:].astype(int)])
    path.write_bytes(comtrade_cfg("ASCII", unit="µA").encode("cp1252"))
    (channel,) = creepage.read(path).channels
    np.testing.assert_array_equal(channel.values, np.r_[np.nan, SIGNAL[1:]])
    assert channel.unit == "µA"


@pytest.mark.parametrize("separator", "\t,")
def test_lvm_segments_and_a_pause(tmp_path, separator):
    clocks = ("10:00:00.00", "10:00:00.05", "10:00:09.00")
    text = lvm_text(*np.split(SIGNAL, [100, 250]), clocks=clocks, separator=separator)
    (tmp_path / "a.lvm").write_text(text)
    (tmp_path / "a.lvm.pkl").write_bytes(b"not to be loaded")
    recording = creepage.read(tmp_path / "a.lvm")
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL)
    assert (recording.rate_hz, recording.segment_starts) == (RATE_HZ, (250,))
    assert list(recording.flags) == ["gaps"]


def test_lvm_with_a_coarsely_rounded_step(tmp_path):
    (tmp_path / "a.lvm").write_text(lvm_text(SIGNAL).replace("0.000500", "0.000039"))
    assert list(creepage.read(tmp_path / "a.lvm").flags) == ["rate_approximate"]


@pytest.mark.parametrize(("name", "write"), [("a.trc", write_lecroy), ("a.bin", write_keysight)])
def test_oscilloscope_segments_are_kept_apart(tmp_path, name, write):
    write(tmp_path / name, segments=4)
    recording = creepage.read(tmp_path / name)
    np.testing.assert_array_equal(recording.channels[0].values, SIGNAL)
    assert recording.segment_starts == (100, 200, 300)


def test_rigol_ds1000z_is_refused(tmp_path):
    (tmp_path / "a.wfm").write_bytes(b"\x01\xff\xff\xff" + bytes(4000))
    with pytest.raises(InputError, match=r"DS1000Z.*CSV"):
        creepage.read(tmp_path / "a.wfm")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("turned", [False, True])
def test_a_matrix_keeps_its_orientation_in_the_grid(tmp_path, order, turned):
    matrix = np.column_stack([SIGNAL, -SIGNAL, 2 * SIGNAL])
    stored = np.array(matrix.T if turned else matrix, order=order)
    np.save(tmp_path / "a.npy", stored)
    recording = creepage.read(tmp_path / "a.npy")
    np.testing.assert_array_equal([c.values for c in recording.channels], matrix.T)
    np.testing.assert_array_equal(recording.grid.rows.read(0, len(stored)), stored)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="pickled"):
        creepage.read(tmp_path / "a.npy")


def test_hdf5_groups_keep_their_own_rates(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        for name, rate_hz in (("a", 100), ("b", 200)):
            file[f"{name}/x"] = SIGNAL * rate_hz
            file[name].attrs["fs"] = rate_hz
    assert (creepage.read(path).rate_hz, len(creepage.read(path).channels)) == (100, 1)
    chosen = creepage.read(path, channel="b/x")
    assert (chosen.rate_hz, chosen.signal().values[0]) == (200, SIGNAL[0] * 200)


def test_an_hdf5_file_is_free_as_soon_as_its_recording_is_dropped(tmp_path):
    gc.disable()
    try:
        for factor in (1, 2):
            with h5py.File(path := tmp_path / "a.h5", "w") as file:
                file["x"] = SIGNAL * factor
            np.testing.assert_array_equal(creepage.read(path).signal().values, SIGNAL * factor)
    finally:
        gc.enable()


@pytest.mark.skipif(os.name == "nt", reason="HDF5 has only one usable driver on Windows")
def test_h5py_and_a_recording_share_a_file(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["x"] = SIGNAL
    before = creepage.read(path)
    with h5py.File(path) as file:
        for values in (file["x"], before.signal().values, creepage.read(path).signal().values):
            np.testing.assert_array_equal(values, SIGNAL)


def test_packed_integers_are_unpacked(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=CODES).attrs.update(scale_factor=1 / 128, add_offset=3.0)
    np.testing.assert_array_equal(creepage.read(tmp_path / "a.h5").signal().values, SIGNAL + 3)


def test_a_gap_in_a_long_time_axis(tmp_path):
    times = np.arange(3_000_000) / 1e5
    times[2_500_000:] += 1
    np.savez(tmp_path / "a.npz", time_s=times, x=np.zeros(len(times), np.int8))
    recording = creepage.read(tmp_path / "a.npz")
    assert (recording.rate_hz, recording.segment_starts) == (pytest.approx(1e5), (2_500_000,))


def test_fibre_facts(tmp_path):
    write_prodml(tmp_path / "a.h5")
    recording = creepage.read(tmp_path / "a.h5")
    assert (recording.grid.spacing_m, recording.grid.first_position_m) == (2, 10)
    assert recording.attributes["gauge_m"] == 10
    np.savez(tmp_path / "a.npz", traces=np.ones((20, 90)), beat_frequency="80 MHz", prf=2000)
    stated = creepage.read(tmp_path / "a.npz").attributes
    assert (stated["beat_hz"], stated["pulse_rate_hz"]) == (80e6, 2000)


def test_terra15_and_ap_sensing_layouts(tmp_path):
    data = np.column_stack([SIGNAL] * 4)
    with h5py.File(tmp_path / "terra15.h5", "w") as file:
        file["data_product/data"], file["data_product/gps_time"] = data, TIMES + 1.7e9
        file.attrs.update(dx=2.5, sensing_range_start=10.0)
    with h5py.File(tmp_path / "ap.h5", "w") as file:
        file["DAS"], file["ProcessingServer/DataRate"] = data, [RATE_HZ]
        file["DAQ/PositionStart"], file["DAQ/PositionEnd"] = [10.0], [20.0]
    for recording in map(creepage.read, tmp_path.iterdir()):
        assert recording.rate_hz == pytest.approx(RATE_HZ, rel=1e-5)
        assert (recording.grid.spacing_m, recording.grid.first_position_m) == (2.5, 10)


def test_mat_with_cells_text_and_other_variables(tmp_path):
    others = {"runs": np.array([SIGNAL, "note"], object), "z": SIGNAL * 1j, "empty": [], "s": ""}
    scipy.io.savemat(tmp_path / "a.mat", {**others, "meta": {"fs": np.int32(RATE_HZ)}})
    recording = creepage.read(tmp_path / "a.mat")
    np.testing.assert_array_equal([c.values for c in recording.channels], [SIGNAL])
    assert recording.rate_hz == RATE_HZ


def test_mat_with_an_unknown_element_type(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"x": SIGNAL})
    content = bytearray(path.read_bytes())
    content[-SIGNAL.nbytes - 8] = 200
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a sound MAT file"):
        creepage.read(path)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "FLAC"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("channels", [1, 3])
def test_counts_are_unpacked_exactly_as_soundfile_does(tmp_path, container, subtype, channels):
    values = np.random.default_rng(0).uniform(-1.2, 1.2, (1001, channels)).clip(-1, 1)
    soundfile.write(path := tmp_path / "a.wav", values, 8000, subtype, format=container)
    expected = soundfile.read(path, dtype="float32", always_2d=True)[0].T
    for channel, own in zip(creepage.read(path).channels, expected, strict=True):
        np.testing.assert_array_equal(channel.values, own)
        np.testing.assert_array_equal(channel.samples.read(700, 2000), own[700:])


@pytest.mark.parametrize("data_type", ["ASCII", "BINARY"])
@pytest.mark.parametrize(
    "times_s",
    [
        TIMES % 0.065536,
        TIMES % 0.05,
        TIMES + np.random.default_rng(0).uniform(0, 1.5 / RATE_HZ, 400),
        TIMES + (np.arange(400) == 77) * 0.002,
        TIMES.round(2),
    ],
)
def test_comtrade_stamps_that_wrap_or_jitter_are_one_record(tmp_path, data_type, times_s):
    recording = creepage.read(write_comtrade(tmp_path / "a.cfg", data_type, times_s=times_s))
    assert (recording.rate_hz, recording.segment_starts, recording.flags) == (RATE_HZ, (), {})


def test_comtrade_stamps_that_wrap_still_give_a_rate_and_show_a_gap(tmp_path):
    path = write_comtrade(tmp_path / "a.cfg", rates=[(0, 400)], times_s=TIMES % 0.065536)
    assert (creepage.read(path).rate_hz, creepage.read(path).flags) == (RATE_HZ, {})
    write_comtrade(path, times_s=(TIMES + (TIMES >= 0.1) / RATE_HZ) % 0.065536)
    assert creepage.read(path).segment_starts == (200,)


def test_a_comtrade_row_that_is_missing_is_a_gap_even_without_stamps(tmp_path):
    data = write_comtrade(tmp_path / "a.cfg", times_s=0 * TIMES).with_suffix(".dat")
    rows = data.read_bytes().splitlines(keepends=True)
    data.write_bytes(b"".join(rows[:50] + rows[51:]))
    recording = creepage.read(data)
    assert (recording.rate_hz, recording.segment_starts) == (RATE_HZ, (50,))


def test_mat_73_cells_and_arrays_of_structs(tmp_path):
    def store(file, name, value, kind="double"):
        file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name].ref

    def references(*items):
        return np.array([items], h5py.ref_dtype)

    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        inner = store(file, "#refs#/a", references(store(file, "#refs#/b", [-SIGNAL])), "cell")
        store(file, "runs", references(store(file, "#refs#/c", [SIGNAL]), inner), "cell")
        file["s/x"] = references(*(store(file, f"#refs#/x{k}", [k * SIGNAL]) for k in (2, 3)))
        store(file, "fs", [[float(RATE_HZ)]])
    recording = creepage.read(path)
    assert [channel.name for channel in recording.channels] == ["runs1", "runs2", "s1/x", "s2/x"]
    np.testing.assert_array_equal(
        [channel.values for channel in recording.channels], np.outer([1, -1, 2, 3], SIGNAL)
    )


def test_siglent_probe_offset_and_second_channel(tmp_path):
    header = bytearray(0x800)
    struct.pack_into("<4I", header, 0, 0, 1, 0, 1)
    for at, (number, magnitude) in enumerate([(200, 7)] * 4 + [(0.5, 8)] * 4):
        struct.pack_into("<dII", header, 0x10 + 16 * at, number, magnitude, 0)
    struct.pack_into("<IdII", header, 0xF4, 400, 2, 9, 0xDEADBEEF)
    struct.pack_into("<4d", header, 0x11C, 1, 10, 1, 100)
    (tmp_path / "a.bin").write_bytes(header + (np.r_[CODES, -CODES] + 128).astype("u1").tobytes())
    recording = creepage.read(tmp_path / "a.bin")
    assert (recording.rate_hz, [c.name for c in recording.channels]) == (2000, ["CH 2", "CH 4"])
    wanted = [(CODES * 0.2 / 25 - 0.5) * 10, (-CODES * 0.2 / 25 - 0.5) * 100]
    np.testing.assert_allclose([channel.values for channel in recording.channels], wanted)


@pytest.mark.parametrize("key", ["unit_string", "Unit_String", "NI_UnitDescription"])
def test_a_standard_unit_property_beats_a_custom_one(tmp_path, key):
    path = write_tdms(tmp_path / "a.tdms", [("x", SIGNAL, {"Units": "kPa", "unit": "g", key: "V"})])
    assert creepage.read(path).channels[0].unit == "V"


def test_omicron_voltage_without_a_direct_part(tmp_path):
    write_omicron(tmp_path / "a.PD")
    (tmp_path / "a.AC").write_bytes(struct.pack("<dddBdd", 0, 50, np.nan, 1, 7000, 0))
    values = creepage.read(tmp_path / "a.PD").voltage().values
    np.testing.assert_allclose(values, 7000 * np.cos(2 * np.pi * 50 * TIMES), atol=1e-6)


@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_lossy_audio_is_read_and_says_so(tmp_path, suffix):
    tone = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(48000) / 48000)
    soundfile.write(path := tmp_path / f"a.{suffix}", tone, 48000)
    recording = creepage.read(*find_files([tmp_path]))
    assert (recording.rate_hz, list(recording.flags)) == (48000, ["lossy_audio"])
    stretch = recording.channels[0].samples.read(20000, 21000)
    np.testing.assert_allclose(stretch, tone[20000:21000], atol=0.03)
    if suffix == "mp3":
        assert "truncated" in creepage.read(shorten(path, path.stat().st_size // 5)).flags
