"""algebra.py COMMAND...: compares transforms, factorisations and their kin with NumPy's."""

import itertools

import numpy as np
from harness import Array, adjoint, draw, get_shape, run


def expect(op: str, want: Array | list[Array], *inputs: Array) -> None:
    """`op` names its operands x0, x1, ..."""
    wants = want if isinstance(want, list) else [want]
    shapes = [get_shape(each) for each in wants]
    body = [f"x{i} = {get_shape(x)} parameter({i})" for i, x in enumerate(inputs)]
    if len(wants) == 1:
        body.append(f"y0 = {shapes[0]} {op}")
    else:
        body.append(f"y = ({', '.join(shapes)}) {op}")
        body += [f"y{i} = get-tuple-element(y), index={i}" for i in range(len(wants))]
    got = run(body, {f"y{i}": (shapes[i], each.dtype) for i, each in enumerate(wants)}, *inputs)
    for result, each in zip(got.values(), wants, strict=True):
        limit = 16 * np.finfo(each.dtype).eps * np.abs(np.nan_to_num(each)).max()
        np.testing.assert_allclose(result, each.ravel(), rtol=0, atol=limit, err_msg=op)


def check_fft() -> None:
    # Powers of two, mixed radices, a prime within the largest radix and primes beyond it.
    cases = [(1,), (2,), (512,), (90,), (37,), (2 * 101,), (6, 5), (3, 4, 7)]
    for lengths, real in zip(cases, itertools.cycle([np.float32, np.float64])):
        axes = tuple(range(1, len(lengths) + 1))
        suffix = f"fft_length={{{','.join(map(str, lengths))}}}"
        signal = draw(real, 2, *lengths)
        half = np.fft.rfftn(signal, axes=axes)
        full = draw(half.dtype, 2, *lengths)
        expect(f"fft(x0), fft_type=FFT, {suffix}", np.fft.fftn(full, axes=axes), full)
        expect(f"fft(x0), fft_type=IFFT, {suffix}", np.fft.ifftn(full, axes=axes), full)
        expect(f"fft(x0), fft_type=RFFT, {suffix}", half, signal)
        expect(f"fft(x0), fft_type=IRFFT, {suffix}", signal, half)


def spoil(a: Array, keep_lower: bool) -> Array:
    """The triangle that must not be read holds NaN."""
    mask = np.tri(a.shape[-1], dtype=bool)
    return np.where(mask if keep_lower else mask.T, a, np.nan).astype(a.dtype)


def check_cholesky() -> None:
    for dtype in (np.float32, np.complex128):
        root = draw(dtype, 2, 6, 6)
        a = (root @ adjoint(root) + 6 * np.eye(6)).astype(dtype)
        want = np.linalg.cholesky(a)
        a[1, 5, 5], want[1] = -1, np.nan
        expect("cholesky(x0), lower=true", want, spoil(a, True))
        expect("cholesky(x0)", adjoint(want), spoil(a, False))


def check_solve() -> None:
    forms = {"NO_TRANSPOSE": np.array, "TRANSPOSE": np.matrix_transpose, "ADJOINT": adjoint}
    for left, lower, form in itertools.product([True, False], [True, False], forms):
        unit = left == lower
        a = draw(np.complex64, 2, 5, 5) / 4 + 2 * np.eye(5, dtype=np.complex64)
        used = np.where(np.eye(5) * unit, 1, np.tril(a) if lower else np.triu(a))
        x = draw(np.complex64, 2, *((5, 3) if left else (3, 5)))
        matrix = forms[form](used)  # type: ignore[operator]
        options = f"left_side={left}, lower={lower}, unit_diagonal={unit}".lower()
        op = f"triangular-solve(x0, x1), {options}, transpose_a={form}"
        expect(op, x, spoil(a, lower), matrix @ x if left else x @ matrix)


def check_batch_norm() -> None:
    x, gradient = draw(np.float64, 2, 7, 3)
    scale, offset = draw(np.float64, 2, 3)
    mean, variance = x.mean(0), x.var(0)
    options = "epsilon=0.125, feature_index=1"
    deviation = np.sqrt(variance + 0.125)
    normal = (x - mean) / deviation
    y = normal * scale + offset
    expect(f"batch-norm-training(x0, x1, x2), {options}", [y, mean, variance], x, scale, offset)
    five = f"(x0, x1, x2, x3, x4), {options}"
    expect(f"batch-norm-inference{five}", y, x, scale, offset, mean, variance)
    # The derivative of each normalised value by each input of its feature.
    jacobian = (np.eye(7)[..., None] - (1 + normal[:, None] * normal) / 7) / deviation
    of_x = np.einsum("if,ijf->jf", gradient * scale, jacobian)
    wants = [of_x, (gradient * normal).sum(0), gradient.sum(0)]
    expect(f"batch-norm-grad{five}", wants, x, scale, mean, variance, gradient)


def check_ragged_dot() -> None:
    sizes = np.array([[2, 0, 3], [1, 4, 1]], np.int32)
    ends = sizes.cumsum(1)[..., None]
    member = (ends - sizes[..., None] <= np.arange(6)) & (np.arange(6) < ends)
    op = "ragged-dot(x0, x1, x2), lhs_batch_dims={0}, lhs_contracting_dims={2}, "
    lhs, rhs = draw(np.float32, 2, 6, 6), draw(np.float32, 3, 2, 6, 4)
    rows = "rhs_batch_dims={1}, rhs_contracting_dims={2}, lhs_ragged_dims={1}, rhs_group_dims={0}"
    expect(op + rows, np.einsum("bgm,bmk,gbkn->bmn", member, lhs, rhs), lhs, rhs, sizes)
    sums = "rhs_batch_dims={0}, rhs_contracting_dims={1}, lhs_ragged_dims={2}"
    expect(op + sums, np.einsum("bgk,bmk,bkn->gbmn", member, lhs, rhs[0]), lhs, rhs[0], sizes)


def check_ragged_tiles() -> None:
    """Groups that are empty, that end inside a tile, that leave rows over, and that run past."""
    rows, groups = 200, 12
    for counts in ([0, 1, 16, 17, 0, 0, 70, 33, 2, 15, 16, 30], [3] * 12, [0] * 10 + [190, 50]):
        sizes = np.array(counts, np.int32)
        ends = sizes.cumsum()[:, None]
        member = (ends - sizes[:, None] <= np.arange(rows)) & (np.arange(rows) < ends)
        lhs, weights = draw(np.float32, 3, 2, rows), draw(np.float32, 3, groups, 5)
        op = "ragged-dot(x0, x1, x2), lhs_ragged_dims={2}, "
        by_rows = "lhs_contracting_dims={0}, rhs_contracting_dims={0}, rhs_group_dims={1}"
        want = np.einsum("gm,kam,kgn->amn", member, lhs, weights)
        expect(op + by_rows, want, lhs, weights, sizes)

        # A number that is not finite stays in its group.
        rhs = draw(np.float32, 3, rows, 5)
        want = np.einsum("gm,kam,kmn->gan", member, lhs, rhs)
        rhs[0, 1, 0] = want[member[:, 1], :, 0] = np.nan
        by_sums = "lhs_contracting_dims={0,2}, rhs_contracting_dims={0,1}"
        expect(op + by_sums, want, lhs, rhs, sizes)


check_fft()
check_cholesky()
check_solve()
check_batch_norm()
check_ragged_dot()
check_ragged_tiles()
