"""Tells a faithful copy from a faulty one, allowing for what the server redacts."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

_MARK = re.compile(r"\[REDACTED:([^\]\s]+)\]")


def place_of(app: str, user: str | None = None, session: str | None = None, artifact: str | None = None) -> str:
    names = {"app": app, "user": user, "session": session, "artifact": artifact}
    return ", ".join(f"{kind} {name!r}" for kind, name in names.items() if name is not None)


@dataclass
class Report:
    checked: Counter[str] = field(default_factory=Counter)
    redactions: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Like `redactions`, they name places and never quote a value."""

    def compare(self, place: str, source: Any, copy: Any) -> None:
        """Compares two values made of dicts, lists and scalars."""
        kinds: set[str] = set()
        if not matches(source, copy, kinds):
            self.problems.append(f"{place}: differs from the source")
        elif kinds:
            self.redactions.append(f"{place}: {', '.join(sorted(kinds))}")


def matches(source: Any, copy: Any, kinds: set[str]) -> bool:
    """Whether they are equal apart from redactions, whose kinds are added to `kinds`."""
    if isinstance(source, dict) and isinstance(copy, dict):
        return source.keys() == copy.keys() and all(matches(source[key], copy[key], kinds) for key in source)
    if isinstance(source, list) and isinstance(copy, list):
        return len(source) == len(copy) and all(matches(a, b, kinds) for a, b in zip(source, copy, strict=True))
    if type(source) is type(copy) and source == copy:
        return True
    # A redacted number becomes a string.
    if isinstance(source, str | int | float) and isinstance(copy, str):
        return _redacted_form(str(source), copy, kinds)
    if isinstance(source, bytes) and isinstance(copy, bytes):
        return _redacted_form(source.decode("latin-1"), copy.decode("latin-1"), kinds)
    return False


def _redacted_form(source: str, copy: str, kinds: set[str]) -> bool:
    """Whether `copy` is `source` with some stretches replaced by marks."""
    pieces = _MARK.split(copy)
    if len(pieces) == 1:
        return False
    first, *middle, last = pieces[::2]
    position, end = len(first), len(source) - len(last)
    for kept in middle:
        if (found := source.find(kept, position + 1, end)) < 0:
            return False
        position = found + len(kept)
    kinds.update(pieces[1::2])
    return source.startswith(first) and source.endswith(last) and position < end
