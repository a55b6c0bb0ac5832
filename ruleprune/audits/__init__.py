"""Auditing a rule book: what each of its rules does on a table."""
