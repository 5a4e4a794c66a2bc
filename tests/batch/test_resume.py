import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from servers import wait_for

from creepage import diagnosis
from creepage.batch.plain import from_plain
from creepage.core.options import ReadOptions
from creepage.diagnosis import diagnose_files, make_plan
from creepage.report.findings import findings_page
from creepage.report.page import write_page
from creepage.simulate import SIMULATORS, simulator


def interrupted(plan, paths, after, **settings):
    steps = iter(range(after - 1))

    def step():
        if next(steps, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        diagnose_files(plan, paths, jobs=1, on_done=step, **settings)


def specimens(method, folder, count):
    module = simulator(method)
    return [module.save(folder / str(n), module.CONDITIONS[n + 1], n) for n in range(count)]


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], diagnosis.read
    monkeypatch.setattr(diagnosis, "read", lambda *given: paths.append(given[0]) or read(*given))
    return paths


@pytest.mark.parametrize("method", SIMULATORS)
def test_a_resumed_run_gives_the_same_findings_and_page(method, tmp_path, reads, own_cache):
    paths = [*specimens(method, tmp_path, 1), tmp_path / "missing.csv"]
    unbroken = diagnose_files(make_plan(method), paths, for_report=True, jobs=1)
    interrupted(make_plan(method), paths, after=1, for_report=True)
    reads.clear()
    resumed = diagnose_files(make_plan(method), paths, for_report=True, jobs=1)
    assert reads == paths[1:]
    assert (resumed.findings, resumed.failures) == (unbroken.findings, unbroken.failures)
    pages = []
    for run in (unbroken, resumed):
        write_page(tmp_path / "page.html", findings_page(run))
        pages.append((tmp_path / "page.html").read_text("utf-8").splitlines())
    differing = [one for one, other in zip(*pages, strict=True) if one != other]
    assert all("UTC" in line for line in differing)
    assert not list((own_cache / "runs").iterdir())


def test_what_changed_or_was_cut_is_worked_out_again(tmp_path, reads, own_cache):
    paths, mapping = specimens("leakage", tmp_path, 3), tmp_path / "columns.toml"
    mapping.write_text('current = "I"\n')

    def reread(change, **reading):
        interrupted(make_plan("leakage", reading=ReadOptions(columns=mapping)), paths, after=2)
        change()
        reads.clear()
        plan = make_plan("leakage", reading=ReadOptions(columns=mapping, **reading))
        assert not diagnose_files(plan, paths, jobs=1).failures
        return reads

    def swap_but_keep_size_and_date():
        before = paths[0].stat()
        paths[0].write_bytes(paths[0].read_bytes().replace(b"(mA)", b"(uA)"))
        os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))

    def cut_entries():
        for entry in (own_cache / "runs").iterdir():
            entry.write_bytes(entry.read_bytes()[:100])

    assert reread(lambda: None) == paths[2:]
    assert reread(swap_but_keep_size_and_date) == [paths[0], paths[2]]
    assert reread(cut_entries) == paths
    assert reread(lambda: mapping.write_text('current = "I2"\n')) == paths
    assert reread(lambda: None, scale=2.0) == paths


def test_a_cache_that_cannot_be_written_costs_nothing_else(cli, tmp_path, monkeypatch):
    paths = specimens("leakage", tmp_path, 2)
    monkeypatch.setenv("XDG_CACHE_HOME", str(paths[0]))
    assert len(cli("diagnose", "leakage", *paths, "--json").json) == 2


def test_an_entry_can_only_name_our_own_data_types():
    for kind in ("subprocess:Popen", "creepage.batch.journal:Journal", "creepage.diagnosis:read"):
        with pytest.raises(LookupError):
            from_plain([kind, {}])


@pytest.mark.parametrize("command", ["diagnose", "predict"])
def test_a_killed_command_resumes_in_a_new_process(command, cli, tmp_path, own_cache):
    first = specimens("leakage", tmp_path / "files", 1)[0]
    for number in range(1, 100):
        first.with_stem(str(number)).write_bytes(first.read_bytes())
    model = Path(__file__).parents[1] / "learn/models/waveform-1.model"
    what = "leakage" if command == "diagnose" else model
    line = [sys.executable, "-m", "creepage", command, what, first.parent, "--json"]
    with subprocess.Popen([*line, "--jobs", "2"], stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: len(list(own_cache.glob("runs/*"))) > 1)
        process.send_signal(signal.SIGKILL)
    for entry in own_cache.glob("runs/*"):
        entry.write_text(entry.read_text().replace('"source": "', '"source": "Kept. '))
    resumed = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
    kept = [finding for finding in resumed if finding["source"].startswith("Kept. ")]
    assert 0 < len(kept) < 100
    for finding in kept:
        finding["source"] = finding["source"].removeprefix("Kept. ")
    assert resumed == cli(*line[3:]).json
