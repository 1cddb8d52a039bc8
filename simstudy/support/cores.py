"""How many cores there are to use."""


def usable_cores() -> int:
    """Those that this process may use, within its affinity and its container's quota."""
    from dask.system import CPU_COUNT  # importing Dask takes time, so only when asked

    return CPU_COUNT
