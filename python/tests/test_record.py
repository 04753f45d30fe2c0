"""Recording this process, on the simulator."""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

import rocspm
from rocspm._program import program

SIMULATED: dict[str, Any] = {"simulate": "mi300x-cpx", "interval": 32768, "buffer_size": "64MiB"}


def recorders() -> list[Any]:
    status = subprocess.run([program(), "ctl", "status", "--format=json"], capture_output=True, check=False)
    return list(json.loads(status.stdout or "[]"))


class Recording(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        # These tests see no other recorder, and all of theirs want the same GPU.
        os.environ.update(ROCSPM_SCOPE=folder.name, ROCSPM_SIM_MACHINE=folder.name)

    def test_each_block_has_its_own_capture_and_ranges(self) -> None:
        @rocspm.range("decorated")
        def work() -> None:
            time.sleep(0.01)

        environment, runs = dict(os.environ), []
        for name in ("first", "zweite\0 größe"):
            work()
            with rocspm.record(sim_workload="idle", **SIMULATED) as run, rocspm.range(name):
                work()
                work()
                with self.assertRaisesRegex(rocspm.Error, "after the with block"):
                    run.kernels()
                with self.assertRaisesRegex(rocspm.Error, "already"), rocspm.record(**SIMULATED):
                    pass
                self.assertEqual(len(recorders()), 1)
            runs.append(run)
        self.assertEqual((recorders(), dict(os.environ)), ([], environment))
        self.assertEqual(runs[0].report["captures"][0]["application"], sys.orig_argv)
        for run, name in zip(runs, ("first", "zweite\ufffd größe")):
            rows = run.ranges().to_pylist()
            self.assertEqual({row["name"]: row["range_calls"] for row in rows}, {name: 1, "decorated": 2})
            self.assertTrue(all(row["range_ns"] >= 20e6 and row["verdict"] is None for row in rows))

    def test_an_exception_keeps_the_capture_and_frees_the_gpu(self) -> None:
        for error in (KeyboardInterrupt, ZeroDivisionError):
            recording = rocspm.record("kept.spm", force=True, **SIMULATED)
            with self.assertRaises(error), recording as run, rocspm.range("unfinished"):
                time.sleep(0.02)
                raise error
            self.assertEqual(recorders(), [])
            self.assertTrue(run.report["complete"])
            self.assertIn("unfinished", [entry["name"] for entry in run.report["ranges"]])

    def test_a_refusal_comes_before_the_block(self) -> None:
        Path("taken.spm").write_text("mine")
        refusals: dict[str, dict[str, Any]] = {
            "taken.spm.*--force": {"path": "taken.spm"},
            "SQ_WAVE": {"events": "SQ_WAVEZ"},
            "unknown flag: --speed": {"speed": 1},
            "end its name with .spm": {"output": "run.csv"},
            "one capture": {"rotate": "1m"},
        }
        for message, options in refusals.items():
            with self.assertRaisesRegex(rocspm.Error, message), rocspm.record(**options, **SIMULATED):
                self.fail("the block ran")
        self.assertEqual((os.listdir(), Path("taken.spm").read_text()), (["taken.spm"], "mine"))

    def test_a_recording_that_ends_before_the_block_can_be_read(self) -> None:
        with rocspm.record(duration="5ms", **SIMULATED) as run:
            os.chdir("/")
        self.assertGreater(len(run.samples()), 0)

    def test_a_failed_gpu_is_an_error(self) -> None:
        options = {"sim_fault": "swap-fails@10ms", **SIMULATED}
        with self.assertRaisesRegex(rocspm.Error, "GPUs failed"), rocspm.record(**options):
            time.sleep(0.2)

    def test_a_dead_process_leaves_no_recorder(self) -> None:
        # Its forked child lives on, and holds every pipe open.
        script = f"""
import os, sys, time, rocspm
with rocspm.record("dead.spm", **{SIMULATED}), rocspm.range("last"):
    if os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    time.sleep(0.05)
    os.kill(os.getpid(), 9)
"""
        with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
            self.assertEqual(process.wait(), -9)
            deadline = time.monotonic() + 60
            while recorders() and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assertEqual(recorders(), [])
        report = rocspm.open("dead.spm").report
        self.assertTrue(report["complete"])
        self.assertIn("last", [entry["name"] for entry in report["ranges"]])

    def test_ranges_work_under_the_command(self) -> None:
        script = """
import rocspm, time
with rocspm.range("inside"):
    time.sleep(0.02)
try:
    rocspm.record().__enter__()
except rocspm.Error as error:
    print(error)
"""
        args = [program(), "record", "--simulate=mi300x-cpx", "-o", "run.spm", "--", sys.executable, "-c", script]
        self.assertIn(b"already", subprocess.run(args, capture_output=True, check=True).stdout)
        self.assertIn("inside", [entry["name"] for entry in rocspm.open("run.spm").report["ranges"]])

    def test_importing_without_a_gpu_does_nothing(self) -> None:
        script = """
import os, sys
def state():
    return dict(os.environ), os.listdir("/proc/self/fd"), os.listdir("/proc/self/task")
before = state()
import rocspm
with rocspm.range("nobody listens"):
    assert state() == before and "pyarrow" not in sys.modules
"""
        plain = {**os.environ, "ROCSPM_PROGRAM": "/nonexistent"}
        for env in (plain, {**plain, "ROCSPM_SYSFS": "/"}):  # The second has a GPU, but no program to give the library.
            done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=False)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, b"", b""))
