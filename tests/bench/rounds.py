"""What a section's rounds make of perftest's output."""

import unittest

from frame.model import Probe, Row, Section, at_most
from frame.rounds import run_section
from frame.tools import perftest_figures


def latency(typical):
    return f" #bytes #iterations t_min t_max t_typical\n 8  300  1.0  9.0  {typical}  3.0  0.1  5.0  8.0\n"


def bandwidth(rate):
    return f" #bytes #iterations BW peak BW average MsgRate\n 1000  150  0.00  1.00\t{rate}\n"


UNCALIBRATED_LATENCY = " t_typical\n 8  300  inf  inf  inf \t inf \t-nan \t\tinf \t\tinf  \n"


def replaying(*outputs):
    left = list(outputs)
    return Probe("perftest", lambda: perftest_figures(left.pop(0)))


def result_of(row):
    return run_section(Section("title", "method", lambda: [row], order=0, isolated=False), 3, "")["rows"][0]


class Rounds(unittest.TestCase):
    def test_the_ratio_is_the_median_of_each_rounds_ratio(self):
        ours, peer = replaying(*map(latency, (2, 4.5, 4))), replaying(*map(latency, (2, 1.5, 1)))
        result = result_of(Row("id", "title", "us", ours["us"], peer["us"], at_most(2.5)))
        self.assertEqual(result["ratio"], {"median": 3, "min": 1, "max": 4, "rounds": [1, 3, 4]})
        self.assertFalse(result["target"]["met"])

    def test_a_latency_run_without_a_clock_is_repeated(self):
        ours = replaying(latency(1), UNCALIBRATED_LATENCY, latency(2), latency(3))
        self.assertEqual(result_of(Row("id", "title", "us", ours["us"]))["ours"]["rounds"], [1, 2, 3])

    def test_a_run_whose_99th_percentile_is_below_its_median_is_repeated(self):
        ours = replaying(*map(latency, (1, 6, 2, 3)))
        self.assertEqual(result_of(Row("id", "title", "us", ours["us"]))["ours"]["rounds"], [1, 2, 3])

    def test_a_bandwidth_run_without_a_clock_is_repeated(self):
        ours = replaying(*map(bandwidth, ("0.000000", 1, 2, 3)))
        self.assertEqual(result_of(Row("id", "title", "GB/s", ours["GB/s"]))["ours"]["rounds"], [1, 2, 3])

    def test_the_row_fails_if_every_try_is_spoilt(self):
        ours = replaying(*[UNCALIBRATED_LATENCY] * 3)
        self.assertIn("frequency", result_of(Row("id", "title", "us", ours["us"]))["error"])


if __name__ == "__main__":
    unittest.main()
