"""The one reader of tables, and how column names are matched."""

from qnm_hw.reading.names import column_key, match_columns
from qnm_hw.reading.sources import TableSource, file_of, name_of, read_table
from qnm_hw.reading.table import CsvTable

__all__ = ["CsvTable", "TableSource", "column_key", "file_of", "match_columns", "name_of", "read_table"]
