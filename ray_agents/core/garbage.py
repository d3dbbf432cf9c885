"""The garbage collector's setting, for processes that are ours and not the user's."""

import gc


def collect_less_often() -> None:
    """Imports, live contexts and long documents make many objects, of which few form cycles."""
    gc.set_threshold(50_000, 20, 20)
