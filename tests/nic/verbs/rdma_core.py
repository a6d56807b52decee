"""Runs rdma-core's own suite from the Debian package, and judges the outcome.

No test may fail, and only those in MAY_SKIP may be skipped. Arguments are passed on to unittest.
"""
import gzip
import importlib
import multiprocessing.process
import re
import signal
import sys
import unittest
from pathlib import Path

PACKAGED = Path("/usr/share/doc/rdma-core/tests")
FOR_OTHER_DEVICES = re.compile(r"test_.*(mlx5|efa|cuda)")
FEWEST_PASSES = 105
# Of a test's child: it passed, it skipped, or the test ended it. The suite itself overlooks a crash.
CHILD_STATUSES = (0, 5, -signal.SIGTERM)

# docs/reference/verbs.md gives the reason for each.
MAY_SKIP = re.compile("|".join([
    r"_xrc_",
    r"DMTest|DeviceMemory",
    r"DmaBuf",
    r"test_(create|query)_raw_qp(_ex)?(_no_attr|_with_attr)?$|FlowTest|RSSTrafficTest",
    r"TMTest",
    r"SharedPDTestCase",
    r"_huge_",
    r"_rc_flush",
]))


def unpack(folder: Path) -> None:
    if not PACKAGED.is_dir():
        sys.exit(f"{PACKAGED} is missing: install rdma-core, and do not let dpkg exclude /usr/share/doc")
    folder.mkdir()
    for file in PACKAGED.glob("*.py*"):
        if not FOR_OTHER_DEVICES.match(file.name):
            text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            (folder / file.name.removesuffix(".gz")).write_bytes(text)


def record_children() -> list[multiprocessing.process.BaseProcess]:
    children = []
    start = multiprocessing.process.BaseProcess.start

    def start_and_record(child):
        start(child)
        children.append(child)

    multiprocessing.process.BaseProcess.start = start_and_record
    return children


def main() -> None:
    children = record_children()
    folder = Path("tests").resolve()
    unpack(folder)
    sys.path[:0] = [str(folder), str(folder.parent)]
    importlib.import_module("args_parser").parser.parse_args()
    result = unittest.main(module=importlib.import_module("tests"), exit=False).result
    unexpected = [(test.id(), why) for test, why in result.skipped if not MAY_SKIP.search(test.id())]
    for name, why in unexpected:
        print(f"{name} should have run: {why}")
    for child in children:
        child.join()
    crashes = [child.exitcode for child in children if child.exitcode not in CHILD_STATUSES]
    print(f"{len(children)} children; unexpected statuses: {crashes}")
    passed = result.testsRun - len(result.skipped) - len(result.failures) - len(result.errors)
    print(f"{passed} passed, {len(result.skipped)} skipped")
    sound = result.wasSuccessful() and not unexpected and not crashes
    sys.exit(0 if sound and passed >= FEWEST_PASSES else 1)


if __name__ == "__main__":
    main()
