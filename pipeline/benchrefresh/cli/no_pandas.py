"""pyarrow loads pandas if it can, just to look for its types. That would be a quarter of `derive`'s time."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Hider:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def without_pandas() -> Iterator[None]:
    hider = _Hider()
    sys.meta_path.insert(0, hider)
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
