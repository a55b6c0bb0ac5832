"""SQL: conditions and queries, read and written in each database's dialect.

`reading` turns a dialect's SQL into `terms`, which have one meaning; `writing` and `python` spell
those for a database or for Python. A construct that is on no list there is refused.
"""
