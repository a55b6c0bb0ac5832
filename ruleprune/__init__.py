"""Turn a large set of IF-THEN rules into the few that matter.

The names in ``__all__`` are the public interface; the modules are private, but for
`ruleprune.induction`. ``__init__.pyi`` lists the names, and each is imported on first use, so
``import ruleprune`` is instant.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = list(_names)
