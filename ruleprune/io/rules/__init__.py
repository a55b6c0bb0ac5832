"""Rule files of other tools, typed rules and the project's own, recognised by their content."""

import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import as_frame, as_labels
from ruleprune.core.ruleset import RuleSet
from ruleprune.core.schema import TASKS, Schema
from ruleprune.errors import RulePruneError, check_choice, check_count
from ruleprune.files import FilePath, decoded, naming, read_bytes
from ruleprune.io.rules.asked import of_task, with_decision
from ruleprune.io.rules.formats import MODULES, readers
from ruleprune.io.rules.unsupported import refuse_binary, refuse_text
from ruleprune.io.stored import parse_rules
from ruleprune.io.suffixes import WORKBOOKS

__all__ = ["FORMATS", "read_rules", "stored_or_text"]

FORMATS = ("json", "text", "csv", "excel", *MODULES)
_JSON = re.compile(r'\s*+(?:\{\s*+(?:"|\Z)|\[\s*+\{)')


def stored_or_text(
    path: FilePath, format: str | None, encoding: str | None
) -> RuleSet | str | None:
    """Open a rule file: return the set if it is JSON, None if it is a workbook, else its text."""
    if format is not None:
        check_choice("format", format, FORMATS)
    if format == "excel" or (Path(path).suffix.lower() in WORKBOOKS and format in (None, *MODULES)):
        return None
    with naming(path):
        refuse_binary(path, content := read_bytes(path))
        text = decoded(content, path, encoding).removeprefix("\ufeff")
        if not format:
            refuse_text(text)
        return parse_rules(text) if format == "json" or (not format and _is_stored(text)) else text


def _is_stored(text: str) -> bool:
    """Tell whether a text is JSON that no other tool's format claims."""
    if not _JSON.match(text):
        return False
    head = text[:200_000]
    return '"ruleprune-' in head or not any(each.recognises(head) for each in readers().values())


def read_rules(
    path: FilePath,
    format: str | None = None,
    data: Any = None,
    *,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
    index: int | None = None,
    encoding: str | None = None,
    metadata: FilePath | None = None,
    whole: bool = False,
    base_score: float | Sequence[float] | None = None,
    link: str | None = None,
    dialect: str | None = None,
    task: str | None = None,
    sheet: str | None = None,
    cutoff: float | None = None,
    tiers: Mapping[float, str] | None = None,
    dated: str | date | None = None,
    headings: Mapping[str, str] | None = None,
    actions: Mapping[str, str] | None = None,
) -> RuleSet:
    r"""Read a rule set with its tool's policy, fallback and treatment of missing values.

    Parameters
    ----------
    path : str or path
        The file, which is unpacked if its name ends in ``.gz``.
    format : str, optional
        By default it is recognised. The project's own are ``json``, ``text``, ``csv`` and
        ``excel``. The others are ``4emka``, ``arules``, ``c45rules``, ``c50``, ``coefficients``,
        ``decision-rules``, ``dmn``, ``export-text``, ``iguanas``, ``imodels``, ``jmaf``,
        ``knime``, ``lers``, ``lers-partial``,
        ``lightgbm``, ``mlxtend``, ``orange``, ``pmml``, ``rpart``, ``rses``,
        ``rulekit``, ``rulelearn``, ``ruleml``, ``sql``, ``tree-paths``, ``weka``,
        ``wittgenstein``, ``xgboost`` and ``xgboost-dump``.
    data : table, or (table, labels), optional
        The training rows, `X` or ``(X, y)``. They supply what the file does not declare: the
        attributes, their kinds and values, and the classes. No rule is recounted.
    classes : sequence, optional
        The classes in their order, where the file does not declare them.
    positive : label, optional
        The class that counts as a flag, which the set keeps. Rules that name no class conclude it.
    index : int, optional
        Which set to take from a file that holds several, counted from 0.
    encoding : str, default UTF-8
        The encoding of the file.
    metadata : str or path, optional
        ruleLearn's JSON file that declares the attributes.
    whole : bool
        Keep a rule with an OR as one rule, as is always done for one that has a name.
    base_score : float or sequence of float, optional
        The base score of an XGBoost model, which its dumps leave out.
    link : {"identity", "log", "logit"}, optional
        The link of an XGBoost dump that predicts a number.
    dialect : str, optional
        The database that a file of SQL was written for.
    task : {"classification", "regression"}, optional
        Whether the rules conclude classes or a number. A file that does not tell is read for
        classes, and one that tells otherwise is refused.
    sheet : str, optional
        The sheet of a workbook.
    cutoff : float, optional
        The total at which a book of points flags a row; without it, the book predicts its total.
        For rules that give probabilities, as in `RuleSet.with_cutoff`.
    tiers : mapping of float to str, optional
        The least total of each action of such a book, as in ``{30: "review", 60: "block"}``.
    dated : str or date, optional
        For a book whose rules have dates of validity: the column with each row's date, so that a
        rule fires only within its dates; or a day, to read the rules that are in force then.
    headings : mapping of str to str, optional
        What a sheet's own headings stand for, as in ``{"Trips": "condition", "Desk": "note"}``.
    actions : mapping of str to str, optional
        What a book's own actions do, as in ``{"Wave on": "allow"}``. ``"*"`` is any unknown one.

    Returns
    -------
    RuleSet
        With the counts that the file prints, which `verify` checks. Unless it is kept whole, a
        rule with an OR on several attributes becomes rules that do not overlap.

    Raises
    ------
    InputError
        If a rule cannot be read or represented. No rule is skipped.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rules.txt")
    ...     _ = path.write_text("age > 30 & colour in {red, blue} => yes\nelse no")
    ...     read_rules(path)
    1 rule, 2 conditions; the first rule that fires decides
    0: IF age > 30 AND colour in {blue, red} THEN class = yes
    ELSE class = no
    """
    if index is not None:
        check_count("index", index, least=0)
    if isinstance(classes, str):
        raise RulePruneError(f"classes must be a list of labels, not the text {classes!r}.")
    if task is not None:
        check_choice("task", task, (*TASKS, "items"))
    content = stored_or_text(path, format, encoding)
    if isinstance(content, RuleSet):
        with naming(path):
            return with_decision(of_task(content, task), positive, cutoff, tiers)
    # The other readers load the table formats and an XML parser, which JSON does not need.
    from ruleprune.io.rules.parsed import ReadOptions
    from ruleprune.io.rules.reading import RuleFile

    X, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if y is not None and X is not None and not as_labels(y, len(y), gaps=True).hasnans:
        X = Dataset.of(Schema([], [], task=task or TASKS[0]), as_frame(X), y)
    if isinstance(X, Dataset):
        X, y = X.X, X.y
    X, y = None if X is None else as_frame(X), None if y is None else as_labels(y, len(y), True)
    y = None if y is None or y.isna().all() else y.dropna()  # A book's rows may lack their labels.
    listed = None if classes is None else list(classes)
    options = ReadOptions(
        classes=listed,
        positive=positive,
        metadata=metadata,
        encoding=encoding,
        whole=bool(whole),
        base_score=base_score,
        link=link,
        dialect=dialect,
        task=task,
        sheet=sheet,
        cutoff=cutoff,
        tiers=tiers,
        dated=dated,
        headings=headings,
        actions=actions,
    )
    return RuleFile(path, content, format, options, index).rule_set(X, y)
