"""Python's sqlite3, or pysqlite3 in its place for the whole process where the system's SQLite is too old.

Filing alerts needs RETURNING, and Chroma refuses to load without it too. Some hosts still have 3.34.
"""

import sqlite3
import sys

if sqlite3.sqlite_version_info < (3, 35):
    import pysqlite3

    sqlite3 = sys.modules["sqlite3"] = pysqlite3

__all__ = ["sqlite3"]
