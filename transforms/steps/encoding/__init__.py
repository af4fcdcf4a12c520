"""From a part's rows to its file of records.

`encode` reuses a finished part or has `part_file` write it, for which `loading` fetches the files and `one_record`
makes each record.
"""

__all__: list[str] = []
