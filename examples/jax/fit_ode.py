"""Equinox, Diffrax and Optimistix: the rates of predators and prey, from their numbers."""

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import optimistix


class LotkaVolterra(eqx.Module):
    rates: jax.Array

    def __call__(self, time: jax.Array, numbers: jax.Array, args: None) -> jax.Array:
        (prey, predators), (birth, hunt, death, meal) = numbers, self.rates
        return numbers * jnp.stack([birth - hunt * predators, meal * prey - death])


@eqx.filter_jit
def solve(model: LotkaVolterra) -> jax.Array:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(model),
        diffrax.Tsit5(),
        t0=0,
        t1=5,
        dt0=0.1,
        y0=jnp.array([2.0, 1.0]),
        saveat=diffrax.SaveAt(ts=jnp.linspace(0, 5, 20)),
        stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-6),
        adjoint=diffrax.ForwardMode(),
    )
    return jnp.asarray(solution.ys)


seen = solve(LotkaVolterra(jnp.array([1.1, 0.6, 0.9, 0.4])))
solver = optimistix.LevenbergMarquardt(rtol=1e-4, atol=1e-4)
start = LotkaVolterra(jnp.array([1.0, 0.5, 1.0, 0.5]))
print(*optimistix.least_squares(lambda model, _: solve(model) - seen, solver, start).value.rates)
