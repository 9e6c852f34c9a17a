import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cxr_jax.training.feature_exchange import Exchange


@given(arrays(bool, st.tuples(st.integers(1, 4), st.integers(1, 30))))
def test_each_row_that_no_host_holds_is_computed_once_and_the_shares_are_even(held):
    shares = [Exchange(held, host).rows_to_compute() for host in range(len(held))]
    computed = sorted(row for share in shares for row in share)
    assert computed == np.flatnonzero(~held.any(0)).tolist()
    assert np.ptp([len(share) for share in shares]) <= 1
