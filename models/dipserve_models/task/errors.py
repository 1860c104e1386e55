"""The error that blames a task or its data rather than the program."""


class TaskError(ValueError):
    """Names the field, what was found and what would work. Users see it as it is."""

    def __init__(self, field: str, message: str) -> None:
        # JSON can hold half a surrogate pair, which nothing downstream could print.
        field, message = (s.encode(errors="backslashreplace").decode() for s in (field, message))
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message
