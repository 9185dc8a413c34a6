"""lapack.py COMMAND...: the factorisations that JAX calls LAPACK and cuSOLVER for."""

from typing import Any

import numpy as np
from harness import Array, adjoint, draw, get_shape, run


def call(target: str, config: str, likes: list[Array], *inputs: Array) -> list[Array]:
    """The results, which have the types of `likes`."""
    body = [f"x{i} = {get_shape(x)} parameter({i})" for i, x in enumerate(inputs)]
    shapes = ", ".join(map(get_shape, likes))
    operands = ", ".join(f"x{i}" for i in range(len(inputs)))
    body.append(f'y = ({shapes}) custom-call({operands}), custom_call_target="{target}",')
    body.append(f"backend_config={{{config}}}")
    body += [f"y{i} = get-tuple-element(y), index={i}" for i in range(len(likes))]
    got = run(body, {f"y{i}": (get_shape(y), y.dtype) for i, y in enumerate(likes)}, *inputs)
    return [y.reshape(like.shape) for y, like in zip(got.values(), likes, strict=True)]


def require_close(found: Array, wanted: Any) -> None:
    limit = 32 * np.finfo(found.dtype).eps * max(1, np.abs(wanted).max())
    np.testing.assert_allclose(found, np.broadcast_to(wanted, found.shape), rtol=0, atol=limit)


def require_unitary(q: Array) -> None:
    require_close(adjoint(q) @ q, np.eye(q.shape[-1]))


def integers(*sizes: int) -> Array:
    return np.zeros(sizes, np.int32)


def check_lu(a: Array) -> None:
    count, m, n = a.shape
    k = min(m, n)
    lu, pivots, _ = call("cusolver_getrf_ffi", "", [a, integers(count, k), integers(count)], a)
    (order,) = call("cu_lu_pivots_to_permutation", "", [integers(count, m)], pivots - 1)
    lower = np.tril(lu, -1)[..., :k] + np.eye(m, k, dtype=a.dtype)
    assert np.abs(lower).max() <= 2**0.5
    require_close(lower @ np.triu(lu)[:, :k], np.take_along_axis(a, order[..., None], 1))


def check_qr(a: Array) -> None:
    k = min(a.shape[1:])
    packed, factors = call("lapack_sgeqrf_ffi", "", [a, a[:, 0, :k]], a)
    (q,) = call("lapack_sorgqr_ffi", "", [a[..., :k]], packed[..., :k], factors)
    require_unitary(q)
    require_close(q @ np.triu(packed)[:, :k], a)
    # The signs are LAPACK's too.
    require_close(np.triu(packed)[0, :k], np.linalg.qr(a[0], "r"))


def check_eigenvalues(a: Array) -> None:
    a = a @ adjoint(a) - np.eye(a.shape[1], dtype=a.dtype)
    likes = [a, a[:, 0].real, integers(len(a))]
    v, values, _ = call("lapack_ssyevd_ffi", "uplo = 85 : ui8", likes, np.triu(a))
    require_unitary(v)
    require_close(values, np.linalg.eigvalsh(a))
    require_close(v * values[:, None] @ adjoint(v), a)


def check_singular_values(a: Array) -> None:
    count, m, n = a.shape
    k = min(m, n)
    likes = [a, a[:, 0, :k].real, draw(a.dtype, count, m, m), draw(a.dtype, count, n, n)]
    _, values, u, vh, _ = call("lapack_sgesdd_ffi", "mode = 65 : ui8", [*likes, integers(count)], a)
    require_unitary(u)
    require_unitary(vh)
    require_close(values, np.linalg.svdvals(a))
    require_close(u[..., :k] * values[:, None] @ vh[:, :k], a)


for dtype, rows, columns in [(np.float64, 7, 5), (np.complex64, 4, 6), (np.float32, 1, 2)]:
    # A matrix of full rank, one of rank 1, and one of zeros.
    matrices = draw(dtype, 3, rows, columns)
    matrices[1], matrices[2] = np.outer(matrices[1, :, 0], np.ones(columns)), 0
    for check in (check_lu, check_qr, check_eigenvalues, check_singular_values):
        check(matrices)
