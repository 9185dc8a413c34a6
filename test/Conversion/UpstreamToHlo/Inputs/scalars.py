import itertools
import subprocess
from pathlib import Path

import numpy as np

TYPES = {"f32": np.float32, "i32": np.int32, "i1": np.bool_, "complex<f32>": np.complex64}


def write(name, element, x, y, cases):
    """One result for each pair of a type and the lines that compute %r from %x and %y."""
    given = f"tensor<{len(x)}x{element}>"
    types = [f"tensor<{len(x)}x{result}>" for result, _ in cases]
    text = f"func.func @main(%a: {given}, %b: {given}) -> ({', '.join(types)}) {{\n"
    for i, (result, body) in enumerate(cases):
        text += f"""%e{i} = tensor.empty() : {types[i]}
            %y{i} = linalg.map ins(%a, %b : {given}, {given}) outs(%e{i} : {types[i]})
                (%x: {element}, %y: {element}, %o: {result}) {{
              {body}
              linalg.yield %r : {result} }}\n"""
    results = ", ".join(f"%y{i}" for i in range(len(cases)))
    Path(f"{name}.mlir").write_text(f"{text}return {results} : {', '.join(types)}\n}}")
    np.save("x", np.array(x, TYPES[element]))
    np.save("y", np.array(y, TYPES[element]))
    raised = subprocess.check_output(["hlogpu-opt", f"{name}.mlir", "--emit=hlo"], text=True)
    assert "linalg." not in raised, name
    return ["hlogpu-run", f"{name}.mlir", "--input=x.npy", "--input=y.npy"]


def check(name, element, values, cases, second=None):
    command = write(
        name, element, *zip(*itertools.product(values, second or values), strict=True), cases
    )
    for flags in ["--device=cpu"], ["--device=sim"], ["--device=sim", "--target=gfx942"]:
        subprocess.run([*command, "--check", *flags], check=True)
    for target in "sm_90a", "gfx942":
        subprocess.run(
            ["hlogpu-opt", f"{name}.mlir", f"--target={target}", "--emit=exe", "-o", "exe"],
            check=True,
        )


def ops(element, operands, names, result=None):
    return [(result or element, f"%r = {name} {operands} : {element}") for name in names.split()]


def compare(element, op, predicates):
    return [("i1", f"%r = {op} {p}, %x, %y : {element}") for p in predicates.split()]


def casts(element, listed):
    return [
        (to, f"%r = arith.{op} %x : {element} to {to}")
        for op, to in (x.split(":") for x in listed.split())
    ]


def prefixed(dialect, names):
    return " ".join(f"{dialect}.{name}" for name in names.split())


FLOATS = [0.0, -0.0, 1.0, -1.0, 0.3, -2.5, 3.5, 77.25, 1e-40, np.inf, -np.inf, np.nan]
UNARY = """absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp
    exp2 expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"""
PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
check("floats", "f32", FLOATS, [
    *ops("f32", "%x", prefixed("math", UNARY)),
    *ops("f32", "%x, %y", prefixed("arith", "addf subf mulf divf remf maximumf minimumf")),
    *ops("f32", "%x, %y", "math.atan2 math.powf math.copysign"),
    *ops("f32", "%x", prefixed("math", "isnan isinf isfinite isnormal"), "i1"),
    *compare("f32", "arith.cmpf", PREDICATES),
    *casts("f32", "bitcast:i32 truncf:bf16 extf:f64"),
])  # fmt: skip
# Either zero may win these, and a float outside an integer's range has no defined value.
check("numbers", "f32", [0.5, -3.0, np.nan], ops("f32", "%x, %y", "arith.maxnumf arith.minnumf"))
check("rounding", "f32", [0.0, 0.7, 200.5], casts("f32", "fptosi:i16 fptoui:i8"))

INTEGERS = [0, 1, -1, 7, -7, 2**31 - 1, -(2**31) + 1, 12345]
ORDERS = "eq ne slt sle sgt sge ult ule ugt uge"
LOGIC = prefixed("arith", "addi subi muli andi ori xori maxsi maxui minsi minui")
check("integers", "i32", INTEGERS, [
    *ops("i32", "%x, %y", LOGIC),
    *ops("i32", "%x", "math.absi math.ctlz math.cttz math.ctpop"),
    ("i32", "%r = llvm.intr.bitreverse(%x) : (i32) -> i32"),
    *compare("i32", "arith.cmpi", ORDERS),
    *casts("i32", "extsi:i64 extui:i64 trunci:i8 trunci:i1 sitofp:f32 uitofp:f32"),
])  # fmt: skip
QUOTIENTS = "divsi divui remsi remui ceildivsi ceildivui floordivsi"
check(
    "quotients", "i32", INTEGERS, ops("i32", "%x, %y", prefixed("arith", QUOTIENTS)), INTEGERS[1:]
)
check(
    "shifts",
    "i32",
    INTEGERS,
    ops("i32", "%x, %y", prefixed("arith", "shli shrsi shrui")),
    [0, 5, 31],
)
check("bits", "i1", [False, True], [
    *ops("i1", "%x, %y", LOGIC),
    *compare("i1", "arith.cmpi", ORDERS),
    *casts("i1", "extsi:i32 extui:i32 sitofp:f32 uitofp:f32"),
])  # fmt: skip

x, y = np.array([1 + 2j, -0.5 + 0.25j, 3 - 1j]), np.array([0.5j, 2 - 1j, 3 - 1j])
COMPLEX = {
    "add": x + y,
    "sub": x - y,
    "mul": x * y,
    "div": x / y,
    "pow": x**y,
    "eq": x == y,
    "neg": -x,
    "conj": x.conj(),
    "exp": np.exp(x),
    "log": np.log(x),
    "sqrt": np.sqrt(x),
    "sin": np.sin(x),
    "cos": np.cos(x),
    "tanh": np.tanh(x),
    "sign": x / abs(x),
    "abs": abs(x),
    "angle": np.angle(x),
    "re": x.real,
    "im": x.imag,
}
KINDS = {"c": "complex<f32>", "f": "f32", "b": "i1"}
cases = [
    (KINDS[value.dtype.kind], f"%r = complex.{name} {'%x, %y' if i < 6 else '%x'} : complex<f32>")
    for i, (name, value) in enumerate(COMPLEX.items())
]
subprocess.run(
    [*write("complex", "complex<f32>", x, y, cases), "--device=cpu", "--output=out"], check=True
)
for i, (name, value) in enumerate(COMPLEX.items()):
    assert np.allclose(np.load(f"out/{i}.npy"), value, rtol=1e-5), name
