"""Addresses of databases, whose passwords must appear in no message."""

import re
from pathlib import Path
from typing import Any

_ADDRESS = re.compile(r"[A-Za-z][\w+]+://")
_PASSWORD = re.compile(r"(?s)(://[^:/]*:).*(?=@)")


class Address(type(Path())):  # type: ignore[misc]
    """A database in the place of a table's file. Only `whole` has the password."""

    whole: str

    def __str__(self) -> str:
        return shown(self.whole) if hasattr(self, "whole") else super().__str__()


def address_in(source: Any) -> str | None:
    """Return the whole address that a text, an `Address` or SQLAlchemy's URL is, if it is one."""
    if hasattr(source, "render_as_string"):
        return source.render_as_string(hide_password=False)
    text = source.whole if isinstance(source, Address) else source
    return text if isinstance(text, str) and _ADDRESS.match(text) else None


def shown(address: str) -> str:
    """Return an address without its password, and without its settings, which may hold one."""
    if "@" in address.partition("?")[2] and re.search(r"\?[\w-]+=", address):
        address = re.split(r"\?[\w-]+=", address)[0]
    return _PASSWORD.sub(r"\1***", address).partition("?")[0]


def path_or_address(text: Any) -> Path:
    """Read a command's argument. As a plain path, an address would lose a slash."""
    if (whole := address_in(text)) is None:
        return Path(text)
    address = Address(shown(whole))
    address.whole = whole
    return address
