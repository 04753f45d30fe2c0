"""Reading captures. The expected values come from the commands' files, and from what the simulator was told to run."""

import datetime
import json
import os
import shutil
import subprocess
import tempfile
import unittest
import urllib.request
import warnings
from pathlib import Path
from unittest import mock

import duckdb
import matplotlib
import polars
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import rocspm
from rocspm._program import metadata, program

matplotlib.use("agg")
folder = tempfile.TemporaryDirectory()
FOLDER = Path(folder.name)
CAPTURE = FOLDER / "-a run$x^.spm"


def command(*args: str | Path) -> str:
    return subprocess.run([program(), *args], capture_output=True, text=True, check=True).stdout


def simulate(path: Path, *flags: str) -> Path:
    command("record", "--simulate=mi300x-cpx", "--interval=32768", "--buffer-size=64MiB", "-o", path, *flags)
    return path


def setUpModule() -> None:
    simulate(CAPTURE, "--simulate=mi300x-cpx:2", "--sim-workload=train", "--duration=100ms")
    command("convert", CAPTURE, "-o", FOLDER / "run.parquet", "--detail=gpu", "--every=1ms")


def tearDownModule() -> None:
    folder.cleanup()


class Tables(unittest.TestCase):
    def setUp(self) -> None:
        self.opened = rocspm.open(CAPTURE)

    def test_kernels_are_the_reports_rows_in_every_format(self) -> None:
        report = json.loads(command("report", CAPTURE, "--format=json"))
        self.assertEqual(self.opened.report, report)
        table = self.opened.kernels()
        self.assertEqual(len(table), 8)
        for row, kernel in zip(table.to_pylist(), report["kernels"], strict=True):
            for key in ("name", "short_name", "class", "verdict", "calls", "duration_ns", "headroom_ns", "p99_ns"):
                self.assertEqual(row[key], kernel[key], key)
            for name in report["metrics"]:
                self.assertEqual(row[name], kernel["metrics"].get(name), name)
                self.assertEqual(row[f"{name}_error"], kernel["errors"].get(name), name)
        self.assertTrue(metadata(table)["simulated"])

        command("report", CAPTURE, *(f"--output={FOLDER}/k.{kind}" for kind in ("parquet", "arrow", "csv")))
        self.assertEqual(pyarrow.parquet.read_table(FOLDER / "k.parquet").to_pylist(), table.to_pylist())
        self.assertEqual(polars.read_ipc(FOLDER / "k.arrow").to_dicts(), table.to_pylist())
        self.assertEqual(pyarrow.csv.read_csv(FOLDER / "k.csv")["headroom_ns"], table["headroom_ns"])
        self.assertEqual(duckdb.sql('select sum(duration_ns) from "table"').fetchone(), (report["kernel_ns"],))
        self.assertEqual(table.to_pandas()["duration_ns"].sum(), report["kernel_ns"])

    def test_the_other_tables_are_those_of_convert(self) -> None:
        tables = {"": self.opened.samples(every="1ms"), ".kernels": self.opened.calls(), ".steps": self.opened.steps()}
        order = [("gpu", "ascending"), ("time_ns", "ascending")]
        for suffix, table in tables.items():
            written = pyarrow.parquet.read_table(FOLDER / f"run{suffix}.parquet")
            self.assertGreater(len(table), 20)
            self.assertEqual(table.sort_by(order).to_pylist(), written.sort_by(order).to_pylist(), suffix)

    def test_a_table_holds_no_descriptor(self) -> None:
        self.opened.samples()
        before = len(os.listdir("/proc/self/fd"))
        tables = [self.opened.samples(every="10ms") for _ in range(3)]
        self.assertEqual(len(os.listdir("/proc/self/fd")), before)
        self.assertEqual(tables[0].to_pylist(), tables[2].to_pylist())

    def test_steps_can_be_named(self) -> None:
        named = rocspm.open(CAPTURE, step="forward")
        self.assertEqual(set(named.steps()["name"].to_pylist()), {"forward"})
        self.assertEqual(len(named.steps()), sum(pattern["count"] for pattern in named.report["steps"]))

    def test_samples_by_time(self) -> None:
        start_ns = self.opened.report["captures"][0]["start_ns"]
        middle = (self.opened.report["gpus"][0]["end_ns"] - start_ns) // 10**6 - 30
        table = self.opened.samples(every=0.001, start=f"{middle}ms", stop=(middle + 10) / 1000, columns="mfma_util")
        times = {ns - start_ns for ns in table["time_ns"].to_pylist()}
        self.assertEqual(times, {(middle + n) * 10**6 for n in range(1, 11)})

    def test_samples_by_kernel_and_range(self) -> None:
        # Only the optimizer's kernel uses no matrix unit, and it takes 130 us.
        for table in (self.opened.samples(kernel="adam"), self.opened.samples(range="optimizer")):
            calls = len(self.opened.calls(kernel="adam"))
            self.assertTrue(11 * calls <= len(table) <= 14 * calls, (len(table), calls))
            self.assertLess(pc.mean(table["mfma_util"]).as_py(), 0.03)
            self.assertEqual(set(table["gpu"].to_pylist()), {0, 1})
        with self.assertRaisesRegex(rocspm.Error, "no range matches 'nothing'"):
            self.opened.samples(range="nothing")

    def test_kernels_from_a_trace(self) -> None:
        calls = [call for call in self.opened.calls(kernel="adam").to_pylist() if call["gpu"] == 1]
        lines = ["Kind,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp"]
        lines += [f"KERNEL_DISPATCH,7,1,renamed,{call['begin_ns']},{call['end_ns']}" for call in calls]
        (FOLDER / "trace.csv").write_text("\n".join(lines) + "\n")
        run = rocspm.open(CAPTURE, kernel_trace=FOLDER / "trace.csv", agent="7=1")
        with self.assertWarns(rocspm.DataQualityWarning):  # The trace lacks the other kernels.
            self.assertEqual(
                run.kernels().select(["name", "calls"]).to_pylist(), [{"name": "renamed", "calls": len(calls)}]
            )
            self.assertEqual(run.calls()["begin_ns"].to_pylist(), [call["begin_ns"] for call in calls])
            self.assertEqual(set(run.samples(kernel="renamed")["gpu"].to_pylist()), {1})

    def test_several_captures(self) -> None:
        other = simulate(FOLDER / "other.spm", "--duration=20ms", "-e", "SQ_WAVES")
        table = rocspm.open(CAPTURE, other).samples(every="10ms")
        self.assertEqual(set(table["capture"].to_pylist()), {str(CAPTURE), str(other)})

    def test_a_window_is_that_of_the_file(self) -> None:
        lossy = simulate(FOLDER / "window.spm", "--duration=120ms", "--sim-fault=drop", "--simulate=mi300x-cpx:2")
        command("convert", lossy, "-o", FOLDER / "whole.parquet", "--detail=gpu", "--every=1ms")
        whole = pyarrow.parquet.read_table(FOLDER / "whole.parquet")
        start_ns, order = metadata(whole)["start_ns"], [("gpu", "ascending"), ("time_ns", "ascending")]
        end = datetime.timedelta(microseconds=(pc.max(whole["time_ns"]).as_py() - start_ns) // 10**6 * 1000 - 10_000)
        window = f"--from={(end.total_seconds() - 0.09):.3f}", f"--to={end.total_seconds():.3f}"
        command("convert", lossy, "-o", FOLDER / "part.parquet", "--detail=gpu", "--every=1ms", *window)
        written = pyarrow.parquet.read_table(FOLDER / "part.parquet")
        with self.assertWarnsRegex(rocspm.DataQualityWarning, "lost"):
            table = rocspm.open(lossy).samples(every="1ms", start=end - datetime.timedelta(milliseconds=90), stop=end)
        self.assertEqual(table.sort_by(order).to_pylist(), written.sort_by(order).to_pylist())
        for key in ("samples", "lost_samples", "first_ns", "last_ns", "complete"):
            self.assertEqual(metadata(table)[key], metadata(whole)[key], key)
        with self.assertWarnsRegex(rocspm.DataQualityWarning, "no sample lies in the time range. The samples run from"):
            self.assertEqual(len(self.opened.samples(start="1h")), 0)

    def test_the_files_of_one_recording_count_once(self) -> None:
        both = rocspm.open(CAPTURE, shutil.copy(CAPTURE, FOLDER / "copy.spm"))
        self.assertEqual(len(both.calls()), len(self.opened.calls()))
        self.assertEqual(both.samples(every="10ms").to_pylist(), self.opened.samples(every="10ms").to_pylist())

    def test_a_cell_shows_the_budget_and_actions(self) -> None:
        for words in ("SIMULATED", "time goes to", "exposed communication", "To gain most"):
            self.assertIn(words, self.opened._repr_html_())
        hostile = FOLDER / "<b>.spm"
        hostile.symlink_to(CAPTURE)
        self.assertIn("&lt;b&gt;.spm", rocspm.open(hostile)._repr_html_())

    def test_plots(self) -> None:
        lines = self.opened.plot(metrics="mfma_util")
        self.assertEqual([line.get_label() for line in lines.lines], ["GPU 0", "GPU 1"])
        bars = self.opened.plot("sweep", metrics=["memory_bandwidth"])
        labels = [label.get_text() for label in bars.get_xticklabels()]
        self.assertEqual(labels, ["backward\nmatrix", "forward\nmatrix", "optimizer\nbandwidth"])
        for axes in (lines, bars, self.opened.plot("fold", kernel="adam")):
            self.assertIn("simulated", axes.figure.get_suptitle())
        lines.figure.canvas.draw()  # Its title would not parse as a formula.
        with self.assertRaisesRegex(rocspm.Error, "no metric 'speed'.*mfma_util"):
            self.opened.plot(metrics="speed")

    def test_view_serves_until_it_is_closed(self) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.opened.view() as view:
            with direct.open(view.url) as page:
                self.assertIn(b"<html", page.read())
            self.assertIn(f'<iframe src="{view.url}"', view._repr_html_())
            with mock.patch.dict(os.environ, JUPYTERHUB_SERVICE_PREFIX="/user/ada/"):
                self.assertRegex(view._repr_html_(), r'<iframe src="/user/ada/proxy/\d+/\w+/"')
            with mock.patch.dict(os.environ, VSCODE_PROXY_URI="https://code.example/proxy/{{port}}/"):
                self.assertRegex(view._repr_html_(), r'<iframe src="https://code.example/proxy/\d+/\w+/"')
        self.assertFalse(view._server.running())
        with self.assertRaisesRegex(rocspm.Error, "unknown flag: --colour"):
            self.opened.view(colour="red")


class Trouble(unittest.TestCase):
    def test_errors_have_the_programs_message(self) -> None:
        with self.assertRaisesRegex(rocspm.Error, "is not a rocspm capture: it is a table already"):
            rocspm.open(FOLDER / "run.parquet")
        with self.assertRaisesRegex(rocspm.Error, r"^--kernel: error parsing regexp.*'$") as raised:
            rocspm.open(CAPTURE).kernels(kernel="(")
        self.assertEqual(raised.exception.status, 2)
        with (
            mock.patch.dict(os.environ, ROCSPM_PROGRAM="/dev/null"),
            self.assertRaisesRegex(rocspm.Error, "cannot run"),
        ):
            rocspm.open(CAPTURE)

    def test_loss_is_a_warning_at_the_users_line_and_only_once(self) -> None:
        run = rocspm.open(simulate(FOLDER / "lossy.spm", "--duration=80ms", "--sim-fault=drop"))
        with self.assertWarnsRegex(rocspm.DataQualityWarning, "lost") as caught:
            run.kernels()
        self.assertEqual(caught.filename, __file__)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            self.assertEqual(run.report["quality"][0]["code"], "loss")
        with self.assertWarnsRegex(rocspm.DataQualityWarning, "lost"):
            rocspm.open(run.path).samples()

    def test_a_damaged_capture_gives_its_sound_part(self) -> None:
        data = bytearray(CAPTURE.read_bytes())
        data[len(data) * 3 // 4] ^= 0xFF
        (FOLDER / "damaged.spm").write_bytes(data)
        for read in (rocspm.Run.kernels, rocspm.Run.samples):
            with self.assertWarnsRegex(rocspm.DataQualityWarning, "damaged"):
                self.assertGreater(len(read(rocspm.open(FOLDER / "damaged.spm"))), 0)

    def test_a_reduced_capture(self) -> None:
        command("convert", CAPTURE, "--resolution=1ms", "-o", FOLDER / "reduced.spm")
        run = rocspm.open(FOLDER / "reduced.spm")
        self.assertEqual(run.kernels()["calls"], rocspm.open(CAPTURE).kernels()["calls"])
        self.assertGreater(len(run.steps()), 0)
        self.assertEqual(len(run.plot().lines), 2)
        with self.assertRaisesRegex(rocspm.Error, "reduced capture"):
            run.calls()
