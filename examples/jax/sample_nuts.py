"""NumPyro's NUTS: the posterior means of a logistic regression."""

import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions, infer

x = jax.random.normal(jax.random.key(0), (2000, 3))
y = jax.random.bernoulli(jax.random.key(1), jax.nn.sigmoid(x @ jnp.array([1.0, -2.0, 0.5])))


def model() -> None:
    weights = numpyro.sample("weights", distributions.Normal(jnp.zeros(3), 3))
    numpyro.sample("y", distributions.Bernoulli(logits=x @ weights), obs=y)


chain = infer.MCMC(infer.NUTS(model), num_warmup=300, num_samples=2000, progress_bar=False)
chain.run(jax.random.key(2))
print(*chain.get_samples()["weights"].mean(0))
