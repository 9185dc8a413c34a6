"""Calls on the arrays of each library. Those that are not installed are skipped."""

import gc
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import hlogpu
import jax
import ml_dtypes
import numpy as np
import pytest
from common import ADD, unary
from hlogpu import _core
from numpy.testing import assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)
needs_gpu = pytest.mark.skipif(not _core.has_gpu(), reason="needs a GPU")


class Library(NamedTuple):
    name: str
    put: Callable[[Any], Any]

    def get(self, array: Any) -> Any:
        """Also requires that a result is of this library."""
        assert type(array) is type(self.put(X))
        return np.array(array.tolist()).reshape(array.shape)


def put_in_torch(array: Any) -> Any:
    torch = pytest.importorskip("torch")
    raw = torch.tensor(array.reshape(-1).view(np.uint8).tolist(), dtype=torch.uint8)
    tensor = raw.view(getattr(torch, array.dtype.name)).reshape(array.shape)
    return tensor.cuda() if _core.has_gpu() else tensor


def put_in_cupy(array: Any) -> Any:
    raw = pytest.importorskip("cupy").asarray(array.reshape(-1).view(np.uint8))
    return raw.view(array.dtype).reshape(array.shape)


PUT = {"numpy": np.array, "jax": jax.device_put, "torch": put_in_torch, "cupy": put_in_cupy}


@pytest.fixture(params=["numpy", "jax", "torch", pytest.param("cupy", marks=needs_gpu)])
def library(request: pytest.FixtureRequest) -> Library:
    return Library(request.param, PUT[request.param])  # type: ignore[arg-type]


def test_plain(library: Library) -> None:
    result = hlogpu.compile(ADD)(library.put(X), library.put(X + 1))
    assert_array_equal(library.get(result), 2 * X + 1)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("pred", np.bool_),
        ("u16", np.uint16),
        ("f16", np.float16),
        ("c64", np.complex64),
        ("bf16", ml_dtypes.bfloat16),
        ("f8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("f8e5m2", ml_dtypes.float8_e5m2),
        ("s4", ml_dtypes.int4),
    ],
)
def test_types(library: Library, element: str, dtype: Any) -> None:
    if element == "s4" and library.name in ("torch", "cupy"):
        pytest.skip("the library has no such type")
    x = np.arange(5).astype(dtype)
    reverse = hlogpu.compile(unary("reverse", f"{element}[5]", attributes=", dimensions={0}"))
    argument = library.put(x)
    result = reverse(argument)
    assert result.dtype == argument.dtype
    assert_array_equal(library.get(result), x[::-1].tolist())


def test_views(library: Library) -> None:
    add, wide = hlogpu.compile(ADD), np.arange(24, dtype=np.float32)
    views: list[Callable[[Any], Any]] = [
        lambda x: x[:6].reshape(3, 2).T,
        lambda x: x[:12:2].reshape(2, 3),
        lambda x: x.reshape(4, 6)[1:3, 2:5],
        lambda x: x[1:7].reshape(2, 3),  # dense, but not aligned
    ]
    for view in views:
        assert_array_equal(
            library.get(add(view(library.put(wide)), library.put(X))), view(wide) + X
        )


def test_layouts(library: Library) -> None:
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    negate = hlogpu.compile(unary("negate", "s32[2,3,4]{1,0,2}", "s32[2,3,4]{0,2,1}"))
    assert negate.results[0].minor_to_major == [0, 2, 1]
    assert_array_equal(library.get(negate(library.put(x))), -x)


def test_bounded(library: Library) -> None:
    negate = hlogpu.compile(unary("negate", "s8[<=5,3]{0,1}"))
    for rows in (0, 2, 5):
        x = np.arange(rows * 3, dtype=np.int8).reshape(rows, 3)
        assert_array_equal(library.get(negate(library.put(x))), -x, strict=False)
    with pytest.raises(
        ValueError, match=r"argument 0 has the shape \(6, 3\), expected s8\[<=5,3\]"
    ):
        negate(library.put(np.zeros((6, 3), np.int8)))


def test_scalars_and_several_results(library: Library) -> None:
    scale = hlogpu.compile("""ENTRY e {
      x = f32[2,3] parameter(0)
      s = f32[] parameter(1)
      b = f32[2,3] broadcast(s), dimensions={}
      y = f32[2,3] multiply(x, b)
      none = f32[0,3] slice(x), slice={[0:0], [0:3]}
      ROOT t = (f32[2,3], f32[], f32[0,3]) tuple(y, s, none) }""")
    for factor in (2, 2.0, np.float32(2), library.put(np.array(2, np.float32))):
        scaled, same, empty = map(library.get, scale(library.put(X), factor))
        assert_array_equal(scaled, 2 * X)
        assert (same, same.shape, empty.shape) == (2, (), (0, 3))


def test_wrong_arguments(library: Library) -> None:
    add, x = hlogpu.compile(ADD), library.put(X)
    with pytest.raises(TypeError, match="got 1 arguments, expected 2"):
        add(x)
    with pytest.raises(TypeError, match="argument 1 has the type int32, expected float32"):
        add(x, library.put(X.astype(np.int32)))
    with pytest.raises(TypeError, match="argument 1 has the type float64, expected float32"):
        add(x, X.astype(np.float64))
    with pytest.raises(ValueError, match=r"argument 0 has the shape \(3, 2\), expected f32\[2,3\]"):
        add(library.put(X.reshape(3, 2)), x)
    with pytest.raises(TypeError, match="argument 1 is a str, expected an array"):
        add(x, "x")


def test_library_calls_follow_more_addresses_than_graphs_are_kept() -> None:
    square = hlogpu.compile("""ENTRY e {
      x = f32[256,256] parameter(0)
      ROOT y = f32[256,256] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    }""")
    inputs = [jax.device_put(np.full((256, 256), n, np.float32)) for n in range(12)]
    for n, result in enumerate([square(x) for x in inputs]):
        assert_array_equal(result, 256 * n * n)


def test_out(library: Library) -> None:
    add, x, out = hlogpu.compile(ADD), library.put(X), library.put(X)
    if library.name == "jax":
        with pytest.raises(TypeError, match="immutable"):
            add(x, x, out=out)
        return
    assert add(x, x, out=out) is out
    assert_array_equal(library.get(out), 2 * X)
    with pytest.raises(ValueError, match="result 0 has the shape"):
        add(x, x, out=library.put(X.reshape(3, 2)))
    with pytest.raises(TypeError, match="result 0 is not an array of"):
        add(x, x, out=[0.0])
    with pytest.raises(ValueError, match="result 0 overlaps argument 1"):
        add(x, out, out=out)
    with pytest.raises(ValueError, match="result 0 is not a contiguous array"):
        add(x, x, out=library.put(X.reshape(3, 2)).T)

    in_place = hlogpu.compile("HloModule m, input_output_alias={ {}: (0, {}, may-alias) }" + ADD)
    assert_array_equal(library.get(in_place(out, x)), 3 * X)
    assert_array_equal(library.get(out), 2 * X)
    in_place(out, x, out=out)
    assert_array_equal(library.get(out), 3 * X)


def test_fresh_results_need_no_copy_of_the_arguments(library: Library, tmp_path: Path) -> None:
    add = hlogpu.compile("HloModule m, input_output_alias={ {}: (0, {}, may-alias) }" + ADD)
    add.save(tmp_path / "add.exe")
    x = library.put(X)
    for executable in (add, hlogpu.load(tmp_path / "add.exe")):
        assert_array_equal(library.get(executable(x, x)), 2 * X)
        assert_array_equal(library.get(x), X)
    assert add.results[0].aliased_parameter == 0
    assert add._not_in_place and add._not_in_place.results[0].aliased_parameter is None


def test_mixed_with_jax(library: Library) -> None:
    result = hlogpu.compile(ADD)(jax.device_put(X), library.put(X))
    assert_array_equal(result.tolist(), 2 * X)


def test_any_dlpack_array(library: Library) -> None:
    class Foreign:
        def __init__(self, array: Any) -> None:
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x = Foreign(library.put(X))
    assert_array_equal(hlogpu.compile(ADD)(x, x).tolist(), 2 * X)


def test_executable_is_freed_at_once(library: Library) -> None:
    add, x = hlogpu.compile(ADD), library.put(X)
    gc.disable()
    try:
        result, reference = add(x, x), weakref.ref(add)
        del add
        assert reference() is None
    finally:
        gc.enable()
    assert_array_equal(library.get(result), 2 * X)


def test_numpy_oddities() -> None:
    add, frozen = hlogpu.compile(ADD), np.broadcast_to(np.float32(1), (2, 3))
    assert_array_equal(add(X[::-1], frozen), X[::-1] + 1)
    with pytest.raises(ValueError, match="result 0 is read-only"):
        add(X, X, out=frozen)
    with pytest.raises(TypeError, match="has the type >f4"):
        add(X, X.astype(">f4"))
    with pytest.raises(TypeError, match="argument 0 is a float"):
        hlogpu.compile(unary("negate", "s32[]"))(1.5)


def test_pending_conjugation() -> None:
    x = np.array([1 + 2j], np.complex64)
    assert hlogpu.compile(unary("negate", "c64[1]"))(put_in_torch(x).conj()).tolist() == [-1 + 2j]


def test_failed_assertion(library: Library) -> None:
    cut = hlogpu.compile("""ENTRY e {
      x = f32[2,3] parameter(0)
      n = s32[] parameter(1)
      ROOT y = f32[<=2,3] set-dimension-size(x, n), dimensions={0} }""")
    assert_array_equal(library.get(cut(library.put(X), 1)), X[:1])
    with pytest.raises((hlogpu.Error, ValueError, jax.errors.JaxRuntimeError), match="<text>:4"):
        cut(library.put(X), 3).tolist()


@needs_gpu
def test_gpu_arrays_on_the_host() -> None:
    for put in (put_in_torch, jax.device_put):
        with pytest.raises(ValueError, match="compiled for host"):
            hlogpu.compile(ADD, "host")(put(X), put(X))


@needs_gpu
@pytest.mark.parametrize("partner", ["torch", "cupy"])
def test_stream_order(partner: str) -> None:
    """An argument is still being computed, on a stream that the default one does not wait for."""
    torch, add = pytest.importorskip("torch"), hlogpu.compile(ADD)
    x, y = put_in_torch(X), PUT[partner](X)  # type: ignore[operator]
    add(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        x += 1
        assert_array_equal(add(x, y).tolist(), 2 * X + 1)


@needs_gpu
def test_stream_order_in_cupy() -> None:
    cupy, add, x = pytest.importorskip("cupy"), hlogpu.compile(ADD), put_in_cupy(X)
    large = cupy.zeros(1 << 26, np.float32)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(100):
            large += 1
        assert_array_equal(add(large[:6].reshape(2, 3), x).tolist(), X + 100)
