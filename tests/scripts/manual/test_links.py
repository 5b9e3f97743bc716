"""Every relative link in the manual leads to a file that exists, and to a heading that it has."""

import re
import sys
from pathlib import Path

CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


def anchors(page):
    """The names that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", CODE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


if not Path("README.md").exists():
    print("there is no README.md")
    sys.exit(77)
broken = []
for page in [*Path().glob("*.md"), *Path().glob("docs/*.md"), *Path().glob("examples/*/*.md")]:
    for link in re.findall(r"\]\(([^):\s]+)\)", CODE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page}: {link} leads nowhere")
sys.exit("\n".join(broken) or None)
