"""Small files of every format, holding the same known signal."""

import struct
from dataclasses import dataclass

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

RATE_HZ = 2000
TIMES = np.arange(400) / RATE_HZ
CODES = np.rint(np.sin(2 * np.pi * 50 * TIMES + 0.4) * 90 + TIMES * 100).astype(np.int16)
SIGNAL = CODES / 128
"""Exact in every format: multiples of 1/128 below 1."""


@dataclass(frozen=True)
class Kind:
    write: object
    rate_hz: float | None
    unit: str | None


KINDS = {}


def kind(name, unit="A", rate_hz=RATE_HZ):
    def register(write):
        KINDS[name] = Kind(write, rate_hz, unit)
        return write

    return register


@kind("text.csv")
def write_csv(path):
    rows = (f"{t:.4f},{x:.7f}\n" for t, x in zip(TIMES, SIGNAL, strict=True))
    path.write_text("time (s),current (A)\n" + "".join(rows))


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


@kind("book.xlsx")
def write_xlsx(path):
    rows = zip(TIMES * 1e3, SIGNAL, strict=True)
    write_workbook(path, Data=[["Test 4"], [], ["Time", "Current"], ["ms", "A"], *rows])


@kind("table.parquet")
def write_parquet(path):
    table = pa.table({"time (s)": TIMES, "current (A)": SIGNAL})
    pyarrow.parquet.write_table(table, path, write_page_checksum=True)


for _name, _format, _subtype in (
    ("pcm16.wav", "WAV", "PCM_16"),
    ("pcm24.wav", "WAVEX", "PCM_24"),
    ("float.wav", "WAV", "FLOAT"),
    ("rf64.wav", "RF64", "PCM_16"),
    ("audio.flac", "FLAC", "PCM_16"),
):
    kind(_name, "FS")(
        lambda path, f=_format, s=_subtype: soundfile.write(path, SIGNAL, RATE_HZ, s, format=f)
    )

kind("array.npy", None, None)(lambda path: np.save(path, SIGNAL))
kind("arrays.npz")(lambda path: np.savez(path, x=SIGNAL, fs=RATE_HZ, unit="A"))
kind("packed.npz")(lambda path: np.savez_compressed(path, t=TIMES, x=SIGNAL, unit="A"))
kind("v4.mat", None)(lambda path: scipy.io.savemat(path, {"x": SIGNAL, "Fs": RATE_HZ}, format="4"))
kind("v5.mat")(
    lambda path: scipy.io.savemat(path, {"test": {"x": SIGNAL, "Fs": RATE_HZ, "unit": "A"}})
)
kind("v7.mat", None)(
    lambda path: scipy.io.savemat(path, {"x": SIGNAL, "t": TIMES}, do_compression=True)
)


@kind("v73.mat")
def write_mat_73(path):
    variables = {"x": [SIGNAL], "Fs": [[float(RATE_HZ)]], "unit": np.uint16([[ord("A")]])}
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            dataset = file.create_dataset(name, data=value)
            dataset.attrs["MATLAB_class"] = np.bytes_("char" if name == "unit" else "double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@kind("plain.h5")
def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("bay/current", data=SIGNAL).attrs["units"] = np.bytes_("A")
        file["bay"].attrs["sample_rate"] = RATE_HZ


@kind("prodml.h5", "rad")
def write_prodml(path):
    with h5py.File(path, "w") as file:
        raw = file.create_group("Acquisition/Raw[0]")
        raw["RawData"] = np.column_stack([SIGNAL, -SIGNAL, 2 * SIGNAL])
        raw["RawDataTime"] = np.arange(len(SIGNAL)) * 500 + 1_700_000_000_000_000
        raw.attrs.update(OutputDataRate=RATE_HZ, RawDataUnit=np.bytes_("rad"), StartLocusIndex=5)
        file["Acquisition"].attrs.update(SpatialSamplingInterval=2.0, GaugeLength=10.0)


@kind("segments.tdms")
def write_tdms(path):
    properties = {"wf_increment": 1 / RATE_HZ, "unit_string": "A"}
    with TdmsWriter(path) as writer:
        for part in np.split(SIGNAL, [50, 100, 150, 333]):
            writer.write_segment([ChannelObject("bay", "current", part, properties)])


def lvm_text(*parts, clocks=("10:00:00",), separator="\t"):
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "X_Columns\tNo", "***End_of_Header***\t"]
    for part, clock in zip(parts, clocks, strict=True):
        lines += ["\t", "Channels\t1\t", f"Samples\t{len(part)}\t", f"Time\t{clock}\t"]
        lines += ["Y_Unit_Label\tA\t", f"Delta_X\t{1 / RATE_HZ:.6f}\t", "***End_of_Header***\t\t"]
        lines += ["X_Value\tcurrent\tComment", *(f"\t{x:.7f}" for x in part)]
    return "\n".join([*lines, ""]).replace("\t", separator)


kind("labview.lvm")(lambda path: path.write_text(lvm_text(SIGNAL)))


def comtrade_cfg(data_type, rates=((RATE_HZ, 400),), unit="A"):
    lines = ["Station,Relay,1999", "2,1A,1D", f"1,IA,A,,{unit},0.0078125,0,0,-32767,32767,1,1,P"]
    lines += ["1,Trip,,,0", "50", str(len(rates) if rates[0][0] else 0)]
    lines += [f"{rate},{end}" for rate, end in rates]
    return "\r\n".join([*lines, *["09/17/2024,10:00:00.000000"] * 2, data_type, "1", ""])


def comtrade_data(data_type, codes=CODES, times_s=TIMES):
    rows = [(n + 1, round(times_s[n] * 1e6), code, 0) for n, code in enumerate(codes)]
    if data_type == "ASCII":
        return "".join("{},{},{},{}\r\n".format(*row) for row in rows).encode()
    return b"".join(struct.pack("<IIhH", *row) for row in rows)


def write_comtrade(path, data_type="ASCII", rates=((RATE_HZ, 400),), **data):
    path.write_text(comtrade_cfg(data_type, rates), newline="")
    path.with_suffix(".dat").write_bytes(comtrade_data(data_type, **data))
    return path


kind("ascii.cfg")(write_comtrade)
kind("binary.cfg")(lambda path: write_comtrade(path, "BINARY"))


@kind("single.cff")
def write_cff(path):
    data = comtrade_data("BINARY")
    head = f"--- file type: CFG ---\r\n{comtrade_cfg('BINARY')}"
    path.write_bytes(f"{head}--- file type: DAT BINARY: {len(data)} ---\r\n".encode() + data)


@kind("tek.isf")
def write_isf(path):
    header = (
        f":WFMPRE:BYT_NR 2;BIT_NR 16;ENCDG BIN;BN_FMT RP;BYT_OR MSB;NR_PT {len(CODES)};PT_FMT Y;"
        f'XUNIT "s";XINCR {1 / RATE_HZ};XZERO 0;PT_OFF 0;YUNIT "A";YMULT {1 / 128};YOFF 999;'
        f":CURVE #3{2 * len(CODES)}"
    )
    path.write_bytes(header.encode() + (CODES + 999).astype(">u2").tobytes())


@kind("lecroy.trc")
def write_lecroy(path, segments=1):
    header = bytearray(346)
    header[:8], header[16:26], header[196], header[244] = b"WAVEDESC", b"LECROY_2_3", 65, 83
    struct.pack_into("<HHi", header, 32, 1, 1, len(header))
    for offset, value in ((60, 2 * len(CODES)), (116, len(CODES)), (144, segments)):
        struct.pack_into("<i", header, offset, value)
    struct.pack_into("<f", header, 156, 1 / 128)
    struct.pack_into("<f", header, 176, 1 / RATE_HZ)
    path.write_bytes(header + CODES.astype("<i2").tobytes())


@kind("keysight.bin")
def write_keysight(path, segments=1):
    body = b""
    for number, part in enumerate(np.split(SIGNAL.astype("<f4"), segments)):
        body += struct.pack("<5If3d2I", 140, 1, 1, len(part), 1, 0, 0, 1 / RATE_HZ, 0, 2, 4)
        body += struct.pack("<56x16sdI", b"1", number, number + (segments > 1))
        body += struct.pack("<IHHI", 12, 1, 4, part.nbytes) + part.tobytes()
    path.write_bytes(b"AG10" + struct.pack("<II", 12 + len(body), segments) + body)


@kind("pulses.pd", None, None)
def write_omicron(path):
    path.write_bytes(b"".join(struct.pack("<fd", *row) for row in zip(SIGNAL, TIMES, strict=True)))
