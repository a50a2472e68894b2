"""What each view of the page shows. These jobs run in a worker, and some import for a second, so they load lazily."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
