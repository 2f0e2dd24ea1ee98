"""Fast actor-critic simulation, with iterate histories streamed to HDF5.

After `import fastac`, each command is a function of the same name. Numbers may also be given as the
text that you would type, such as `"1e6"`. These arguments mean the same wherever they stand:

- `trace`: a run's trace, or the path of its file.
- `seed`: a whole number from 0. With the settings, it decides every bit of the result.
- `out`, `overwrite`: the file to write, and whether to replace one that exists.
- `model`, `learner`, beside a trace: your own code, as a class, an object or `"FILE.py:NAME"`. A
  trace holds no code, so you give it again where it must run.
- `same_code`: take your word that this code has not changed since the trace was made.
- `set`: parameters in a dictionary, for names such as `"model.noise"` that cannot be keywords.
- `threads`: how many to use. By default there is one for each core.
- `backend`: `"cpu"`; `"cuda"`, for an NVIDIA GPU; or `"python"`, which runs uncompiled, for `print`
  and debuggers.
- `progress`: a function that is called from time to time with the work done and the total.

Brackets name an array's axes, so `[state, action]` has a row for each state. The parameters of a
model or a learner are described as `fastac list` shows them: "auto:" says what you get if you set
none, and "0:" what that value means. The [glossary](glossary.md) explains the other words.
"""

import lazy_loader

__version__ = "0.2.0"
# The stub, __init__.pyi, lists the names. Each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
