"""Sandboxes on a Ray cluster: a `Pool` for batches, and a `Sandbox` that keeps its state."""

from .._extras import needs

with needs("ray"):
    from ._pool import Pool
    from ._sandbox import Sandbox

__all__ = ["Pool", "Sandbox"]
