class Refusal(Exception):
    """A request that gets an HTTP error, with this text as its body."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status
