"""The exceptions, which python/bindings/module.cpp raises by name."""


class Error(Exception):
    """The base of Harker's own exceptions."""


class InputError(Error, ValueError):
    """A bad argument, or a file that cannot be read or written. It names the file and the cause."""


class NoResult(Error, RuntimeError):
    """Readable data that give no result. The message has the likely reasons and what to try.

    `code`, such as "no_lattice", is stable; the message is not.
    """

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class DeviceFault(Error, RuntimeError):
    """A device failed while it held the arrays, so that the CPU could not take over."""
