import numpy as np
import pandas as pd


def to_times(cells, order):
    texts = pd.Series(cells.to_pylist())
    return (
        pd.to_datetime(texts, utc=True, format="mixed", dayfirst=order == "dmy")
        .dt.tz_localize(None)
        .to_numpy()
        .astype("datetime64[ns]")
    )
