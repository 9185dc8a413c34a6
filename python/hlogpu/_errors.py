class Error(RuntimeError):
    """A program cannot be compiled, loaded or run."""


class CompileError(Error):
    """The compiler rejects a program or an option. The message holds its diagnostics."""


class UnknownSizesError(CompileError):
    """The program needs the option `shapes`."""


class CompileWarning(UserWarning):
    """A diagnostic that does not stop the compiler."""


class LibraryError(Error):
    """One of NVIDIA's libraries is missing, or has no kernel for a call."""

    def __init__(self, message: str, routine: str = "") -> None:
        super().__init__(message)
        self.routine = routine
