"""Fast actor-critic simulation, with iterate histories streamed to HDF5.

Each command of `fastac` is a function here. `__init__.pyi` lists them, and they load on first use.
"""

import lazy_loader

__version__ = "0.2.0.dev0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
