"""Prints how many of the tests in these JUnit files passed, and how many failed."""

import sys
from pathlib import Path
from xml.etree import ElementTree

cases = [
    case for path in sys.argv[1:] if Path(path).exists() for case in ElementTree.parse(path).iter("testcase")
]
failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
skipped = sum(case.find("skipped") is not None for case in cases)
print(len(cases) - failed - skipped, failed)
