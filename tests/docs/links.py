"""links.py FOLDER: checks the manual among the sources, or an installed one.

Each link leads to a file and a heading that exist, and the index lists each page. Among the sources, each
path that a page names exists, and so does each page that the code names.
"""

import re
import sys
from pathlib import Path

CODE = ["bench", "cmake", "examples", "fuzz", "include", "packaging", "scenarios", "scripts", "src", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub names headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project: its text, file and anchor."""
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(top, manual):
    for page in sorted(top.glob("*.md")) + manual:
        for link, file, anchor in links(page):
            if not file.exists():
                yield f"{page}: {link}: no such file"
            elif anchor and anchor not in anchors(file):
                yield f"{page}: {link}: no such heading"

    index = top / "docs/README.md"
    listed = {index} | {file for _, file, _ in links(index)}
    yield from (f"{index} does not link to {page}" for page in manual if page not in listed)


def stale_paths(top, manual):
    path_in_page = re.compile(rf"`((?:{'|'.join(CODE)})/[a-z0-9_./-]+)[` ]")
    mentions = [(page, path) for page in [top / "README.md", top / "CONTRIBUTING.md", *manual]
                for path in path_in_page.findall(page.read_text())]
    code = [file for folder in CODE for file in (top / folder).rglob("*") if file.is_file()]
    mentions += [(file, path.decode()) for file in code
                 for path in re.findall(rb"\bdocs/[\w/-]+\.(?:md|svg)", file.read_bytes())]
    return [f"{file}: {path}: no such file" for file, path in mentions if not (top / path).exists()]


def main():
    top = Path(sys.argv[1]).resolve()
    manual = sorted((top / "docs").rglob("*.md"))
    faults = list(broken_links(top, manual))
    if (top / "src").exists():
        faults += stale_paths(top, manual)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
