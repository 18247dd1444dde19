class Error(RuntimeError):
    """The base of symshape's errors."""


class ShapeError(Error):
    """Real PyTorch raises too."""


class InputError(Error, ValueError):
    """A file or an argument cannot be used."""


class UnsupportedError(Error, NotImplementedError):
    """The program may be fine, but there is no rule for it."""


class ConditionError(Error):
    """A trace is called outside its conditions."""


for _class in (Error, ShapeError, InputError, UnsupportedError, ConditionError):
    _class.__module__ = "symshape"
