from ...data._csr import CSR
from ...similarity._kernel import Groups, Kernel

class GroupedRaters:
    def __init__(self, x_ratings: CSR, y_ratings: CSR, groups: Groups) -> None: ...
    def with_cell_groups(self) -> GroupedRaters: ...

class SubstituteSearch:
    kernel: Kernel
