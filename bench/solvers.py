"""Solvers, filters and simulations from other fields. For time_steps.py, like steps.py."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import linalg
from loop_steps import exact
from steps import STEPS, Step, f32, llama, normal, rng, step, weight

STEPS.clear()
step("solve/decode_64", 64, 1)(llama)


@step("solve/gaussian_process")
def gaussian_process(small: bool) -> Step:
    points = 20 if small else 3000

    def evidence(scales: Any, noise: Any, x: Any, y: Any) -> Any:
        z = x * jnp.exp(scales)
        kernel = jnp.exp(-0.5 * jnp.square(z[:, None] - z).sum(-1))
        factor = jnp.linalg.cholesky(kernel + jnp.exp(noise) * jnp.eye(points))
        white = linalg.solve_triangular(factor, y, lower=True)
        return 0.5 * (white * white).sum() + jnp.log(jnp.diag(factor)).sum()

    data = normal(points, 6), normal(points)
    return Step(jax.value_and_grad(evidence, (0, 1)), (normal(6, scale=0.1), np.float32(0), *data))


@step("solve/learned_filter")
def learned_filter(small: bool) -> Step:
    """The gradient of an extended Kalman filter's likelihood by its dynamics."""
    series, length, states, outputs = (2, 3, 6, 5) if small else (256, 64, 12, 8)

    def surprise(a: Any, h: Any, ys: Any) -> Any:
        def move(x: Any) -> Any:
            return 0.9 * jnp.tanh(exact(a, x))

        def update(state: Any, y: Any) -> Any:
            slope = jax.jacfwd(move)(state[0])
            mean = move(state[0])
            spread = exact(exact(slope, state[1]), slope.T) + 0.1 * jnp.eye(states)
            factor = jnp.linalg.cholesky(exact(exact(h, spread), h.T) + jnp.eye(outputs))
            gain = linalg.cho_solve((factor, True), exact(h, spread)).T
            error = y - exact(h, mean)
            white = linalg.solve_triangular(factor, error, lower=True)
            state = mean + exact(gain, error), spread - exact(exact(gain, h), spread)
            return state, 0.5 * (white * white).sum() + jnp.log(jnp.diag(factor)).sum()

        return lax.scan(update, (jnp.zeros(states), jnp.eye(states)), ys)[1].sum()

    def loss(a: Any, h: Any, ys: Any) -> Any:
        return jax.vmap(surprise, (None, None, 0))(a, h, ys).mean()

    arguments = weight(states, states), weight(outputs, states), normal(series, length, outputs)
    return Step(jax.value_and_grad(loss, (0, 1)), arguments)


@step("solve/curve_fits")
def curve_fits(small: bool) -> Step:
    """Ten steps of Levenberg and Marquardt for each of many spectra with three peaks."""
    spectra, points = (3, 16) if small else (16384, 128)
    grid, truth = (
        np.linspace(-3, 3, points, dtype=f32),
        np.array([[1] * 3, [-1.5, 0, 1.5], [2] * 3]),
    )

    def model(p: Any) -> Any:
        height, place, sharpness = p.reshape(3, 3, 1)
        return (height * jnp.exp(-jnp.square(sharpness * (grid - place)))).sum(0)

    def fit(start: Any, noise: Any) -> Any:
        def improve(_: Any, p: Any) -> Any:
            slope, error = jax.jacfwd(model)(p), model(p) - model(truth.astype(f32)) - noise
            system = exact(slope.T, slope) + 0.1 * jnp.eye(9)
            return p - jnp.linalg.solve(system, exact(error, slope))

        return lax.fori_loop(0, 10, improve, start)

    start = (truth.ravel() + normal(spectra, 9, scale=0.1)).astype(f32)
    return Step(jax.vmap(fit), (start, normal(spectra, points, scale=0.05)))


@step("solve/alternating_squares")
def alternating_squares(small: bool) -> Step:
    """Half a round of a matrix factorisation: a regression for each user."""
    users, items, seen, rank = (4, 9, 7, 6) if small else (32768, 20000, 64, 32)

    def run(factors: Any, rated: Any, ratings: Any) -> Any:
        rows = factors[rated]
        system = exact(rows.T, rows) + jnp.eye(rank)
        return linalg.solve(system, exact(ratings, rows), assume_a="pos")

    rated = rng.integers(0, items, (users, seen), np.int32)
    return Step(jax.vmap(run, (None, 0, 0)), (normal(items, rank), rated, normal(users, seen)))


@step("solve/mixture")
def mixture(small: bool) -> Step:
    """Five rounds of expectation and maximisation for Gaussians with full covariances."""
    points, width, parts = (40, 5, 2) if small else (100_000, 16, 24)

    def run(x: Any, means: Any) -> Any:
        def improve(_: Any, state: Any) -> Any:
            density = jax.vmap(jax.scipy.stats.multivariate_normal.logpdf, (None, 0, 0))
            shares = jax.nn.softmax(density(x, *state[1:]) + jnp.log(state[0])[:, None], 0)
            totals = shares.sum(1)
            means = exact(shares, x) / totals[:, None]
            away = x - means[:, None]
            spreads = jnp.einsum("kn,kni,knj->kij", shares, away, away, precision="highest")
            return totals / points, means, spreads / totals[:, None, None] + 1e-2 * jnp.eye(width)

        start = jnp.ones(parts) / parts, means, jnp.tile(jnp.eye(width), (parts, 1, 1))
        return lax.fori_loop(0, 5, improve, start)

    return Step(run, (normal(points, width), normal(parts, width, scale=0.5)))


@step("solve/finite_elements")
def finite_elements(small: bool) -> Step:
    """Sixty conjugate gradients on a mesh of bricks, without an assembled matrix."""
    side = 3 if small else 64
    cells = (
        np.indices((side,) * 3).reshape(3, -1).T[:, None] + np.indices((2,) * 3).reshape(3, -1).T
    )
    corners = (cells @ [(side + 1) ** 2, side + 1, 1]).astype(np.int32)
    root = weight(24, 24)

    def run(load: Any, corners: Any, density: Any, stiffness: Any) -> Any:
        def apply(u: Any) -> Any:
            forces = exact(u[corners].reshape(-1, 24), stiffness) * jnp.exp(density)[:, None]
            return (0.1 * u).at[corners].add(forces.reshape(-1, 8, 3))

        return jax.scipy.sparse.linalg.cg(apply, load, tol=0, maxiter=60)[0]

    density = normal(len(corners), scale=0.3)
    return Step(run, (normal((side + 1) ** 3, 3), corners, density, root @ root.T))


@step("solve/multigrid")
def multigrid(small: bool) -> Step:
    side = 16 if small else 2048

    def around(u: Any) -> Any:
        u = jnp.pad(u, 1)
        return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]

    def smooth(u: Any, f: Any, times: int) -> Any:
        return lax.fori_loop(0, times, lambda _, u: 0.2 * (u + around(u) + f), u)

    def cycle(u: Any, f: Any) -> Any:
        n = len(u) // 2
        if n < 4:
            return smooth(u, f, 20)
        u = smooth(u, f, 3)
        coarse = (f - 4 * u + around(u)).reshape(n, 2, n, 2).sum((1, 3))
        error = cycle(jnp.zeros_like(coarse), coarse)
        return smooth(u + 0.5 * error.repeat(2, 0).repeat(2, 1), f, 3)

    def run(f: Any) -> Any:
        return lax.fori_loop(0, 4, lambda _, u: cycle(u, f), jnp.zeros_like(f))

    return Step(run, (normal(side, side),))


@step("solve/material_points")
def material_points(small: bool) -> Step:
    count, side = (30, 8) if small else (200_000, 256)
    offsets = np.indices((3, 3)).reshape(2, -1).T

    def advance(_: Any, state: Any) -> Any:
        x, v, affine, volume = state
        base = jnp.floor(x * side - 0.5).astype(jnp.int32)
        f = x * side - base
        w = jnp.stack([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2], 1)
        w = (w[:, offsets[:, 0], 0] * w[:, offsets[:, 1], 1])[..., None]
        i, j = jnp.moveaxis(base[:, None] + offsets, -1, 0)
        arm = (offsets - f[:, None]) / side
        stress = affine - 100 * (volume - 1)[:, None, None] * jnp.eye(2)
        push = v[:, None] + (stress[:, None] * arm[:, :, None]).sum(-1)
        momentum = jnp.zeros((side, side, 2)).at[i, j].add(w * push)
        mass = jnp.zeros((side, side, 1)).at[i, j].add(w)
        near = (momentum / (mass + 1e-9) - jnp.array([0, 1e-3]))[i, j]
        v = (w * near).sum(1)
        affine = 4 * side**2 * ((w * near)[..., None] * arm[:, :, None]).sum(1)
        return x + 1e-4 * v, v, affine, volume * (1 + 1e-4 * jnp.trace(affine, 0, 1, 2))

    def run(x: Any, v: Any) -> Any:
        return lax.fori_loop(0, 20, advance, (x, v, jnp.zeros((count, 2, 2)), jnp.ones(count)))[:2]

    return Step(run, (rng.uniform(0.2, 0.8, (count, 2)).astype(f32), normal(count, 2)))


@step("solve/wave_inversion")
def wave_inversion(small: bool) -> Step:
    """The gradient of a seismic misfit by the speed of sound, with checkpoints."""
    shots, side, length = (2, 12, 3) if small else (8, 256, 16)

    def misfit(speed: Any, pulses: Any, seen: Any) -> Any:
        def advance(state: Any, pulse: Any) -> Any:
            before, u = state
            curve = sum(jnp.roll(u, by, axis) for by in (1, -1) for axis in (1, 2)) - 4 * u
            after = (2 * u - before + 0.2 * jnp.exp(speed) * curve).at[:, 2, side // 2].add(pulse)
            return (u, after), after[:, 1]

        stretch = jax.checkpoint(lambda state, pulses: lax.scan(advance, state, pulses))
        still = jnp.zeros((shots, side, side))
        return jnp.square(lax.scan(stretch, (still, still), pulses)[1] - seen).mean()

    data = normal(length, length, shots), normal(length, length, shots, side)
    return Step(jax.grad(misfit), (normal(side, side, scale=0.1), *data))


@step("solve/evolution")
def evolution(small: bool) -> Step:
    """Each member of a population steers with its own weights."""
    members, length, width = (3, 4, 8) if small else (2048, 200, 32)

    def score(weights: Any, x: Any, plant: Any) -> Any:
        def advance(x: Any, _: Any) -> Any:
            y = x
            for w in weights:
                y = jnp.tanh(exact(y, w))
            x = 0.9 * x + 0.1 * jnp.sin(exact(y, plant))
            return x, -(x * x).sum()

        return lax.scan(advance, x, length=length)[1].sum()

    weights = [weight(members, *shape) for shape in ((12, width), (width, width), (width, 4))]
    return Step(jax.vmap(score, (0, 0, None)), (weights, normal(members, 12), weight(4, 12)))


@step("solve/stochastic_paths")
def stochastic_paths(small: bool) -> Step:
    import diffrax

    paths, width = (2, 4) if small else (1024, 64)

    def solve(params: Any, start: Any, seed: Any) -> Any:
        noise = diffrax.VirtualBrownianTree(0, 1, 1 / 256, (4,), jax.random.key(seed))
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: exact(jnp.tanh(exact(y, params[0])), params[1]) - y),
            diffrax.ControlTerm(lambda t, y, _: 0.2 * jnp.diag(jnp.cos(y)), noise),
        )
        return diffrax.diffeqsolve(
            terms, diffrax.Heun(), 0, 1, 1 / 64, start, max_steps=64, throw=False
        ).ys[0]

    arguments = [weight(4, width), weight(width, 4)], normal(paths, 4), np.arange(paths, dtype="i")
    return Step(jax.vmap(solve, (None, 0, 0)), arguments)


@step("solve/local_regressions")
def local_regressions(small: bool) -> Step:
    """Least squares by QR, and the spectrum of each design."""
    count, rows, columns = (2, 9, 5) if small else (4096, 48, 10)

    def run(a: Any, y: Any) -> Any:
        q, r = jnp.linalg.qr(a)
        return linalg.solve_triangular(r, exact(y, q)), jnp.linalg.eigvalsh(exact(a.T, a))

    return Step(jax.vmap(run), (normal(count, rows, columns), normal(count, rows)))
