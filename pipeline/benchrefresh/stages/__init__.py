"""The stages, each a plain function from tables to tables. `steps.py` joins them through files."""
