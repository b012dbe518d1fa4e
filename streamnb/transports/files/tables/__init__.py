"""These modules read tables: CSV, TSV, workbooks and Parquet."""
