class CacheBudget:
    limit: int
    used: int
    def __init__(self, limit: int) -> None: ...
