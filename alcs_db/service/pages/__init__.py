"""The data behind each view of the page. A worker runs these jobs. Some take a second to import, so all are lazy."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
