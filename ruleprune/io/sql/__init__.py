"""SQL: conditions and queries, read and written in each database's dialect."""
