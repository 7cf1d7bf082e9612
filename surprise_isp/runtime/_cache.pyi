class Cache:
    limit: int
    used: int
    def __init__(self, limit: int) -> None: ...
