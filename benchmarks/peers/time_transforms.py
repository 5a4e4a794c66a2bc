"""Time the peers of one transform on a saved input, in the peers' own environment.

Prints JSON, from each peer's name to its seconds.
"""

import json
import sys
import time

import numpy as np


def rocket(X):
    from aeon.transformations.collection import convolution_based as aeon
    from sktime.transformations import rocket as sktime

    return {
        "aeon": aeon.Rocket(random_state=0).fit(X).transform,
        "sktime": sktime.Rocket(random_state=0).fit(X).transform,
    }


def minirocket(X):
    from aeon.transformations.collection import convolution_based as aeon
    from sktime.transformations import rocket as sktime
    from sktime_cython.transformations import rocket as cython

    fitted = cython.rocket_fit(X, random_state=0)
    return {
        "aeon": aeon.MiniRocket(random_state=0).fit(X).transform,
        "sktime": sktime.MiniRocket(random_state=0).fit(X).transform,
        "sktime-cython": lambda X: cython.rocket_transform(X, fitted),
    }


def multirocket(X):
    from aeon.transformations.collection import convolution_based as aeon
    from sktime_cython.transformations import rocket as cython

    fitted = cython.multirocket_fit(X, random_state=0)
    return {
        "aeon": aeon.MultiRocket(n_kernels=6250, random_state=0).fit(X).transform,
        "sktime-cython": lambda X: cython.multirocket_transform(X, fitted),
    }


def emd(_):
    import modewise

    return {"modewise": lambda X: [modewise.emd(x, 1.0) for x in X]}


def ceemdan(_):
    import modewise

    return {"modewise": lambda X: [modewise.ceemdan(x, 1.0, trials=100) for x in X]}


def vmd(_):
    """The peers' stopping rules differ from each other, so all run 200 iterations."""
    import fast_vmdpy
    import modewise

    settings = {"init": "uniform", "tolerance": 1e-300, "tau": 0.0, "max_iterations": 200}
    return {
        "modewise": lambda X: [modewise.vmd(x, 1.0, 5, 2000.0, **settings) for x in X],
        "fast-vmdpy": lambda X: [
            fast_vmdpy.VMD(x[0], 2000, 0.0, 5, False, 1, 1e-300, max_iterations=201) for x in X
        ],
    }


def ewt(_):
    import ewtpy

    return {"ewtpy": lambda X: [ewtpy.EWT1D(x[0], N=5) for x in X]}


def seconds(work, X):
    """The best of up to five runs, after one on two windows that compiles."""
    work(X[:2])
    times = []
    while len(times) < 5 and sum(times) < 5:
        start = time.perf_counter()
        work(X)
        times.append(time.perf_counter() - start)
    return min(times)


if __name__ == "__main__":
    X = np.load(sys.argv[2])
    print(json.dumps({name: seconds(work, X) for name, work in globals()[sys.argv[1]](X).items()}))
