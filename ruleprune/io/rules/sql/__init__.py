"""Rule books in SQL: queries, their rules, and those rules as SQL again."""
