"""Pruning a rule book so that it stays a book: the same policy, names, actions and order."""

from ruleprune.pruning.books.prune import BookOutcome, has_book_policy, is_book, prune_book

__all__ = ["BookOutcome", "has_book_policy", "is_book", "prune_book"]
