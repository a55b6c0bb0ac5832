"""Columns of dates and of durations."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ruleprune.errors import InputError
from ruleprune.io.tables.column import Column

ISO = "ISO8601"
EPOCH = "1970-01-01T00:00:00"  # Fits any pattern: the date that a sparse row leaves out.
_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?"
DURATION = rf"-?\d{{1,5}} days \+?{_CLOCK}"  # As pandas writes it.
_YEAR = r"[12]\d{3}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]{_YEAR}|{_MONTH} \d\d?,? {_YEAR})(?:[ T]\d\d?:\d\d.*)?"
)

# The fields of Java's SimpleDateFormat, in which ARFF declares dates, as `strptime` has them.
_FIELDS = {
    "y{3,}": ["%Y"],
    "yy?": ["%y", "%Y"],
    "MM?": ["%m"],
    "M{3,}": ["%b", "%B"],
    "E+": ["%a", "%A"],
    "[zZX]+": ["%z"],
    **{f"{java}+": [f"%{own}"] for java, own in zip("dDHhmsSa", "djHIMSfp", strict=True)},
}
# Hours east of UTC. A name that several countries use has the meaning that Java gives it.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
_YEARS_AHEAD = 20


def as_dates(column: Column) -> np.ndarray:
    """Return datetime64 values, in UTC where the cells name a time zone."""
    found = pc.unique(column.cells).drop_null()
    texts = found.to_pylist()
    declared = column.declaration.date_format
    if declared and declared != ISO:
        readings = [_java_dates(texts, declared)]
    else:
        readings = [
            _parse(texts, each) for each in ([ISO] if declared else _possible_formats(texts))
        ]
    best = min(readings, key=lambda dates: np.isnat(dates).sum())
    remedy = (
        "Write dates as 2024-01-31, or read them as labels "
        f"with nominal={[column.declaration.name]} (--nominal)."
    )
    if np.isnat(best).any():
        raise column.fault(
            texts[np.isnat(best).argmax()],
            f"which does not fit its declared date pattern ({declared}). Correct one of them."
            if declared
            else f"which is no date, or is not written like the others. {remedy}",
        )
    for other in readings:
        if not np.isnat(other).any() and (other != best).any():
            value = texts[(other != best).argmax()]
            raise column.fault(value, f"where the day or the month may come first. {remedy}")
    places = pc.index_in(column.cells, found).fill_null(-1).to_numpy()
    return np.append(best, np.datetime64("NaT", "us"))[places]


def as_durations(column: Column) -> np.ndarray:
    """Return timedelta64 values. Among them, a time of day is that long."""
    fits = column.matches(f"{DURATION}|{_CLOCK}")
    if not pc.all(fits).as_py():
        raise column.fault(
            column.first(pc.invert(fits)), "which is no duration. Correct it, or clear the cell."
        )
    return pd.to_timedelta(column.cells.to_pylist()).to_numpy("timedelta64[us]")


def _possible_formats(texts: list[str]) -> list[str]:
    first = texts[0] if texts else ""
    if re.match(_YEAR, first):
        return [ISO]
    if re.fullmatch(r"\d\d?/\d\d?/\d\d", first):
        return ["%d/%m/%y", "%m/%d/%y"]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only one order fits
        guesses = [guess_datetime_format(first, dayfirst=order) for order in (True, False)]
    return [guess or ISO for guess in guesses]


def _parse(texts: list[str], date_format: str) -> np.ndarray:
    try:
        dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error):
        return np.full(len(texts), "NaT", "datetime64[us]")
    return dates.tz_localize(None).to_numpy("datetime64[us]")


def strptime_formats(pattern: str) -> list[str]:
    """Return the formats that a pattern of Java's, such as ``yy-MM-dd HH:mm``, stands for."""
    pieces = []
    for piece in re.finditer(r"'((?:[^']|'')*+)'|([A-Za-z])\2*|.", pattern, re.DOTALL):
        if not piece[2]:
            literal = piece[0] if piece[1] is None else piece[1].replace("''", "'") or "'"
            pieces.append([literal.replace("%", "%%")])
        elif found := [own for java, own in _FIELDS.items() if re.fullmatch(java, piece[0])]:
            pieces.append(found[0])
        else:
            raise InputError(
                f"the date pattern {pattern!r} has the field {piece[0]!r}, which is not "
                "supported. Use yyyy, MM, dd, HH, mm and ss, or declare a string."
            )
        if len(pieces[-1]) > 1 and pieces.count(pieces[-1]) > 1:
            raise InputError(f"the date pattern {pattern!r} repeats a field. Name each once.")
    return list(map("".join, product(*pieces)))


def _java_dates(texts: list[str], pattern: str) -> np.ndarray:
    formats, cells = strptime_formats(pattern), pd.Series(texts, dtype=object)
    dates = np.where(cells == EPOCH, np.datetime64(EPOCH, "us"), np.datetime64("NaT", "us"))
    if "%z" in formats[0]:
        cells = cells.str.replace(r"GMT(?=[-+])", "", regex=True)
        cells = cells.str.replace(r"(?<=:\d\d)( ?[-+]\d\d)$", r"\g<1>00", regex=True)
        names = rf"\b(?:{'|'.join(_ZONES)})\b"
        cells = cells.str.replace(names, lambda name: f"{_ZONES[name[0]]:+03}00", regex=True)
    if "%f" in formats[0]:  # Java counts milliseconds, so .5 would not be half a second.
        cells = cells.where(cells.str.contains(r"[.,:]\d{3}(?!\d)"), "")
    for each in formats:
        if "%y" in each.lower():
            found = _parse(cells.tolist(), each)
        else:  # Java starts from 1970, and `strptime` from 1900.
            found = _parse(("1970 " + cells).tolist(), f"%Y {each}")
        if "%y" in each:  # Java puts a year of two digits at most 20 years ahead.
            late = found > pd.Timestamp.today() + pd.DateOffset(years=_YEARS_AHEAD)
            found = np.where(late, pd.DatetimeIndex(found) - pd.DateOffset(years=100), found)
        dates = np.where(np.isnat(dates), found, dates)
    return dates.astype("datetime64[us]")
