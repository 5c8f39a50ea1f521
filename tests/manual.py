"""The manual's pages, and the code and commands in them."""

import re
import shlex

from toys import REPOSITORY

PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    "CHANGELOG.md",
    *sorted(f"docs/{path.name}" for path in (REPOSITORY / "docs").glob("*.md")),
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def text(page):
    return (REPOSITORY / page).read_text("utf-8")


def blocks(page, *languages):
    return [body for language, body in FENCE.findall(text(page)) if language in languages]


def commands(page):
    """Each as its words. In a `console` block, the lines without a prompt are output."""
    return [
        shlex.split(line.removeprefix("$ "), comments=True)
        for language, body in FENCE.findall(text(page))
        for line in body.splitlines()
        if language == "sh" or (language == "console" and line.startswith("$ "))
    ]
