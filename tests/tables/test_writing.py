import csv
import io
import subprocess
import sys

import pandas as pd
import pytest

from ruleprune.io.spreadsheet import csv_text


@pytest.mark.parametrize("dtype", [object, "category", "string", "large_string[pyarrow]"])
def test_text_stays_one_cell_and_no_formula(dtype):
    cells = pd.Series(["x\r=1+1", "=2", "a\r\nb", "\r@c"], dtype=dtype)
    text = csv_text(pd.DataFrame({"a\rb": cells}))
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [["a\rb"], ["x\r=1+1"], ["'=2"], ["a\r\nb"], ["'\r@c"]]


@pytest.mark.parametrize("n_rows", [1, 5000])
def test_a_full_disk_under_a_workbook_gives_one_message(tmp_path, n_rows):
    pytest.importorskip("resource")
    code = f"""if True:
        import openpyxl, resource, sys
        from ruleprune.errors import InputError
        from ruleprune.io.spreadsheet import write_workbook
        book = openpyxl.Workbook()
        for row in range({n_rows}):
            book.active.append([row])
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        try:
            write_workbook(book, "out.xlsx")
        except InputError as error:
            sys.exit(str(error))
    """
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr.startswith("out.xlsx: cannot be written")
    assert (done.stderr.count("\n"), list(tmp_path.iterdir())) == (1, [])
