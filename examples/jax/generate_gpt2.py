"""Pretrained GPT-2 goes on with a text, token by token, with a cache of keys and values."""

import jax
import jax.numpy as jnp
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL, LAYERS, HEADS, LENGTH = "openai-community/gpt2", 12, 12, 32
Weights = dict[str, jax.Array]
State = tuple[jax.Array, jax.Array]


def predict(weights: Weights, token: jax.Array, place: jax.Array, cache: jax.Array) -> State:
    def dense(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def normalize(name: str, x: jax.Array) -> jax.Array:
        return jax.nn.standardize(x) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][token] + weights["wpe.weight"][place]
    for i in range(LAYERS):
        parts = dense(f"h.{i}.attn.c_attn", normalize(f"h.{i}.ln_1", x)).reshape(3, HEADS, -1)
        cache = cache.at[i, :, place].set(parts[1:])
        is_seen = (jnp.arange(LENGTH) <= place)[None, None]
        mixed = jax.nn.dot_product_attention(parts[:1], cache[i, 0], cache[i, 1], mask=is_seen)
        x += dense(f"h.{i}.attn.c_proj", mixed.ravel())
        hidden = jax.nn.gelu(dense(f"h.{i}.mlp.c_fc", normalize(f"h.{i}.ln_2", x)))
        x += dense(f"h.{i}.mlp.c_proj", hidden)
    return (weights["wte.weight"] @ normalize("ln_f", x)).argmax(), cache


@jax.jit
def generate(weights: Weights, prompt: jax.Array) -> jax.Array:
    def step(place: jax.Array, state: State) -> State:
        tokens, cache = state
        best, cache = predict(weights, tokens[place], place, cache)
        following = jnp.where(place + 1 < len(prompt), tokens[place + 1], best)
        return tokens.at[place + 1].set(following), cache

    start = jnp.pad(prompt, (0, LENGTH - len(prompt))), jnp.zeros((LAYERS, 2, LENGTH, HEADS, 64))
    return jnp.asarray(jax.lax.fori_loop(0, LENGTH - 1, step, start)[0])


tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
prompt = jnp.array(tokenizer.encode("The best way to learn a language is").ids)
print(tokenizer.decode(generate(weights, prompt).tolist()))
