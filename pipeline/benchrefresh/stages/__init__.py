"""The stages, each a plain function from tables to tables. The `steps` package joins them through files."""
