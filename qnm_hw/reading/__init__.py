"""The one reader of CSV tables, and how column names are matched."""

from qnm_hw.reading.names import column_key, match_columns
from qnm_hw.reading.parsing import read_table
from qnm_hw.reading.table import CsvTable

__all__ = ["CsvTable", "column_key", "match_columns", "read_table"]
