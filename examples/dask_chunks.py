"""Maps a jitted function over the chunks of a Dask array, on a cluster of two local processes.

Each worker compiles the function on its first chunk. A call releases the GIL, so a worker's threads run side by side.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client

import gyre


def escapes_after(c: complex, limit: int) -> int:
    z = 0j
    for step in range(limit):
        if abs(z) > 2:
            return step
        z = z * z + c
    return limit


@gyre.jit
def escape_times(points: np.ndarray, limit: int) -> np.ndarray:
    times = np.zeros(points.shape, np.int64)
    for index, c in np.ndenumerate(points):
        times[index] = escapes_after(c, limit)
    return times


if __name__ == "__main__":
    plane = np.linspace(-2, 1, 120) + 1j * np.linspace(-1, 1, 80)[:, None]
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        chunks = da.from_array(plane, chunks=(20, 60))
        times = chunks.map_blocks(escape_times, 50, meta=np.zeros((0, 0), np.int64)).compute()
    with gyre.eager():
        agreement = np.mean(times == escape_times(plane, 50))
    print(f"{np.sum(times == 50)} points stay; {agreement:.0%} agree with plain Python")
