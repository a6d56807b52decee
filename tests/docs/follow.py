"""follow.py PAGE: runs the commands of a page's `console` blocks in one shell, and checks their output.

A command must succeed, unless `echo $?` follows it, and must print what stands below it. There `...` stands
for any text, and spaces and line breaks are all alike. Numbers may differ, unless one is all that is shown.
A `toml`, `cpp` or script block must be part of a file in examples/tutorials.
"""

import re
import subprocess
import sys
from pathlib import Path

NUMBER = r"(?:0x[0-9a-f]+|\d[\d.]*(?:[num]?s|[KMG]?B)?)"
STATUS_MARK = "\n@status "
SHOW_STATUS = "echo $?"


def shows(shown, output):
    if shown.strip().isdigit():
        return shown.strip() == output.strip()
    passages = [NUMBER.join(map(re.escape, re.split(NUMBER, " ".join(passage.split()))))
                for passage in shown.split("...")]
    return re.search(".*".join(passages), " ".join(output.split())) is not None


def run(commands):
    """The output and the status of each command."""
    report = f"status=$?; printf '{STATUS_MARK}%d\\n' $status; (exit $status)"
    script = "set -o pipefail\n" + "".join(f"{command}\n{report}\n" for command in commands)
    printed = subprocess.run(["bash", "-c", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, text=True).stdout
    return re.findall(rf"(.*?){STATUS_MARK}(\d+)\n", printed, re.DOTALL)


def faults_of(page):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    examples = [file.read_text() for file in Path("examples/tutorials").iterdir()]
    for language, text in blocks:
        is_excerpt = language in ("toml", "cpp") or text.startswith("#!")
        if is_excerpt and not any(text in example for example in examples):
            yield f"no example has this text:\n{text}"

    sessions = "".join(text for language, text in blocks if language == "console")
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", sessions, flags=re.MULTILINE)[1:]]
    commands = [command for command, _ in steps]
    results = run(commands)
    if not steps or len(results) != len(steps):
        yield f"{len(results)} of {len(steps)} commands ran"
    for (command, shown), (output, status), following in zip(steps, results, commands[1:] + [None]):
        print(f"$ {command}\n{output}", end="", flush=True)
        if status != "0" and following != SHOW_STATUS:
            yield f"'{command}' ended with status {status}"
        elif not shows(shown, output):
            yield f"'{command}' did not print:\n{shown}"


if __name__ == "__main__":
    sys.exit("\n".join(f"{sys.argv[1]}: {fault}" for fault in faults_of(Path(sys.argv[1]))) or None)
