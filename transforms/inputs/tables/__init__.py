"""Tables: CSV and other delimited text, JSON, workbooks, Parquet, and those in memory.

A delimited file is read in three steps: `sniff` finds its dialect, `headers` its columns, and `csv_rows` its rows.
"""

__all__: list[str] = []
