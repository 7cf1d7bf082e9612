cpdef enum:
    # The length of a factor vector. The last two places hold a bias and a constant 1.
    WIDTH = 32
    N_TASTES = 30
    # Where a user's vector has its bias, an item's has its 1, and the other way round.
    USER_BIAS = 30
    ITEM_BIAS = 31
