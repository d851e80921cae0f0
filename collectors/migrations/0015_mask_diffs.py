"""Removes from stored proposals all text of their repositories, apart from the amounts that changed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from django.db import DatabaseError, migrations

# These causes could name other teams' files.
NAMING_OTHERS = {
    "not_rendered": "What it comes from could not be rendered.",
    "ambiguous": "More than one thing may render it.",
    "side_effects": "Every edit would have changed something else too.",
}
HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
NUMBER = r"[0-9]{1,13}(?:\.[0-9]{1,9})?"
QUOTE = r"""\\*["']?"""
TOKEN = re.compile(
    rf"""
    (?P<section>requests|limits)
    | (?P<key>(?:cpu|memory)(?:-?(?:request|limit))?|averageUtilization)
      {QUOTE} (?:,?\s*{QUOTE}value{QUOTE})? :[ ]* (?:&[\w-]+[ ]+)? {QUOTE}
      (?P<amount>{NUMBER}(?:m|[kMGT]|[KMGT]i)?) (?=[\s,}}"'\\]|$)
    """,
    re.VERBOSE | re.IGNORECASE,
)
TOOL_OUTPUT = re.compile(r"\b(helm|kustomize|kubectl) failed: .*", re.DOTALL)


def amounts(lines: list[str]) -> list[tuple[str, str]]:
    """Returns each amount as `key: value`, after the `requests` or `limits` that came last before it."""
    section = ""
    found = []
    for token in TOKEN.finditer("\n".join(lines)):
        if token["section"]:
            section = token["section"].lower()
        else:
            is_in_section = token["key"] in ("cpu", "memory")
            found.append((section if is_in_section else "", f"{token['key']}: {token['amount']}"))
    return found


def masked_hunk(old_lines: list[str], new_lines: list[str]) -> Iterator[str]:
    old = amounts(old_lines)
    new = amounts(new_lines)
    current = ""
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        for sign, changed in (("-", old[old_start:old_end]), ("+", new[new_start:new_end])):
            for section, text in changed:
                if section and section != current:
                    yield f" {section}:"
                current = section
                yield f"{sign}{'  ' if section else ''}{text}"


def masked_lines(diff: str) -> Iterator[str]:
    lines = iter(diff.split("\n"))
    for line in lines:
        if line.startswith(("--- ", "+++ ")):
            yield line
        elif hunk := HUNK.match(line):
            # A hunk's lines are counted, since one of them can look like a header.
            old_count = int(hunk[1] or 1)
            new_count = int(hunk[3] or 1)
            old: list[str] = []
            new: list[str] = []
            while (len(old) < old_count or len(new) < new_count) and (body := next(lines, None)) is not None:
                if body.startswith((" ", "-")):
                    old.append(body[1:])
                if body.startswith((" ", "+")):
                    new.append(body[1:])
            yield f"@@ from line {hunk[2]} @@"
            yield from list(masked_hunk(old, new)) or ["\\ Other changes to this file are not shown."]


def masked(diff: str) -> str:
    """A diff without a hunk's header is masked already, by a run that was cut short."""
    if not any(HUNK.match(line) for line in diff.split("\n")):
        return diff
    return "".join(f"{line}\n" for line in masked_lines(diff))


def mask_proposals(apps: Any, schema_editor: Any) -> None:
    proposals = apps.get_model("collectors", "Proposal").objects
    for pk in list(proposals.values_list("pk", flat=True)):
        proposal = proposals.get(pk=pk)
        # The errors of helm and kustomize quote the files.
        skipped = json.loads(proposal.skipped_json)
        for skip in skipped:
            skip["cause"] = NAMING_OTHERS.get(skip["code"]) or TOOL_OUTPUT.sub(r"\1 failed.", skip["cause"])
        proposals.filter(pk=pk).update(
            diff=masked(proposal.diff),
            skipped_json=json.dumps(skipped, separators=(",", ":"), ensure_ascii=False),
            reason=proposal.reason and TOOL_OUTPUT.sub(r"\1 failed.", proposal.reason),
        )


def drop_old_pages(apps: Any, schema_editor: Any) -> None:
    """Both databases keep a replaced row in their files. A lack of space for this must not stop the upgrade."""
    connection = schema_editor.connection
    if connection.in_atomic_block or not apps.get_model("collectors", "Proposal").objects.exists():
        return
    with suppress(DatabaseError), connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            cursor.execute("VACUUM FULL collectors_proposal")


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("collectors", "0014_sources")]
    operations = [
        migrations.RunPython(mask_proposals, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(drop_old_pages, migrations.RunPython.noop),
    ]
