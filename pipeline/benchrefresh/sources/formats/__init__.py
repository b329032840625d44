"""Files as tables of records, before any column has a meaning."""
