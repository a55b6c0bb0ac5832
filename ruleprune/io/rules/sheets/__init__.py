"""Rule books and decision tables in sheets."""
