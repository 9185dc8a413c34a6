"""generators.py COMMAND...: checks random bits against XLA's, and the distributions of `rng`."""

import zlib

import numpy as np
from harness import run, run_text

# The CRC-32 of the new state and the bits, as XLA:CPU in jaxlib 0.10.2 gives them. The counter
# starts just below 2^64, so that it wraps.
STATE = np.array([0x123456789ABCDEF0, 2**64 - 2, 7], np.uint64)
CHECKSUMS = {
    ("three_fry", 2, 16, "3,5"): 0x4CCF59C0,
    ("three_fry", 2, 32, "3,5"): 0x04941016,
    ("three_fry", 2, 32, "3,4,2"): 0xEA972AF7,
    ("three_fry", 2, 64, "3,5"): 0x586F12CB,
    ("philox", 2, 32, "3,5"): 0xE5962060,
    ("philox", 3, 16, "3,4,2"): 0x6F02BAD5,
    ("philox", 3, 64, "3,5"): 0xC246401E,
}

NESTED_LOOPS = """
!all = tensor<9xf32>
func.func @main() -> !all {
  %low = hlo.constant dense<0.0> : tensor<f32>
  %high = hlo.constant dense<1.0> : tensor<f32>
  %zero = hlo.constant dense<0> : tensor<i32>
  %one = hlo.constant dense<1> : tensor<i32>
  %three = hlo.constant dense<3> : tensor<i32>
  %start = hlo.constant dense<0.0> : !all
  %outer:2 = hlo.while(%i = %zero, %a = %start) : tensor<i32>, !all cond {
    %more = hlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %inner:2 = hlo.while(%j = %zero, %b = %a) : tensor<i32>, !all cond {
      %more = hlo.compare LT, %j, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
      hlo.return %more : tensor<i1>
    } do {
      %new = hlo.rng %low, %high, distribution = UNIFORM
          : (tensor<f32>, tensor<f32>) -> tensor<1xf32>
      %old = hlo.slice %b [0:8] : (!all) -> tensor<8xf32>
      %both = hlo.concatenate %new, %old, dim = 0 : (tensor<1xf32>, tensor<8xf32>) -> !all
      %next = hlo.add %j, %one : tensor<i32>
      hlo.return %next, %both : tensor<i32>, !all
    }
    %next = hlo.add %i, %one : tensor<i32>
    hlo.return %next, %inner#1 : tensor<i32>, !all
  }
  return %outer#1 : !all
}"""


def check_bits() -> None:
    for (algorithm, words, width, sizes), checksum in CHECKSUMS.items():
        text = f"""main {{
          x = u64[{words}] parameter(0)
          y = (u64[{words}], u{width}[{sizes}]) rng-bit-generator(x), algorithm=rng_{algorithm}
        }}"""
        results = run_text(text, "hlo", [np.uint8, np.uint8], STATE[:words])
        assert zlib.crc32(np.concatenate(results).tobytes()) == checksum, text


def check_distributions() -> None:
    draws = {
        "uniform": ("f32", np.float32, "uniform"),
        "again": ("f32", np.float32, "uniform"),
        "half": ("f16", np.float16, "uniform"),
        "whole": ("s32", np.int32, "uniform"),
        "normal": ("f32", np.float32, "normal"),
    }
    body = [
        f"{name} = {kind}[40000] rng({kind}[] constant(-2), {kind}[] constant(3)), "
        f"distribution=rng_{distribution}"
        for name, (kind, _, distribution) in draws.items()
    ]
    got = run(body, {name: (f"{kind}[40000]", dtype) for name, (kind, dtype, _) in draws.items()})
    for name in ("uniform", "half", "whole"):
        assert got[name].min() >= -2 and got[name].max() < 3, name
        counts = np.bincount(np.floor(got[name]).astype(int) + 2)
        np.testing.assert_allclose(counts, [8000] * 5, rtol=0.05)
    assert abs(np.corrcoef(got["uniform"], got["again"])[0, 1]) < 0.03
    quantiles = np.quantile((got["normal"] + 2) / 3, [0.0228, 0.1587, 0.5, 0.8413, 0.9772])
    np.testing.assert_allclose(quantiles, [-2, -1, 0, 1, 2], atol=0.06)


check_bits()
check_distributions()
assert len(set(run_text(NESTED_LOOPS, "mlir", [np.float32])[0])) == 9, "an iteration repeats"
