"""Rule inducers: scikit-learn estimators whose ``rules_`` is a `ruleprune.RuleSet`.

The names in ``__all__`` are the public interface; ``__init__.pyi`` lists them.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = list(_names)
