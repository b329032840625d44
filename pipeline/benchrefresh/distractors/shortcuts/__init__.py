"""How well a benchmark can be answered without reading its questions."""
