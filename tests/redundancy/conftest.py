import pytest

from ruleprune.logic.redundancy import index as tree


@pytest.fixture(autouse=True)
def deep_trees(monkeypatch):
    """Let a few rules reach every level of the index."""
    monkeypatch.setattr(tree, "LEAF_SIZE", 3)
