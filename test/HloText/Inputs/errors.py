"""errors.py: each bad text gets one error, at the place that `@` marks, with the given words."""

import subprocess
import tempfile


def entry(*lines: str) -> str:
    return "\n".join(["ENTRY main {", "x = f32[2,3] parameter(0)", *lines, "}"])


def nest_fusions(depth: int) -> str:
    text = "c0 { x = f32[] parameter(0) }\n"
    for i in range(depth):
        mark = "@" * (i == 128)
        text += f"c{i + 1} {{ x = f32[] parameter(0) y = f32[] fusion(x), calls={mark}c{i} }}\n"
    return text


CASES = {
    "@": "expected a computation, found nothing more",
    "@\xff": r"expected a computation, found '\xC3'",
    "main { @/* x": "this comment never ends",
    "main { x = f32[] parameter(0)\n@": "expected an instruction or '}'",
    entry("y = f32[2,3] @negat(x)"): "unknown opcode 'negat'",
    entry("y = f32[2,3] negate(@z)"): "no instruction 'z' is defined before this",
    entry("y = f32[2,3] add(x @x)"): "expected ',' or ')', found 'x'",
    entry("@y = f32[2,3] add(x)"): "the number of operands is 1, but 'add' needs 2",
    entry("@y = f32[3,2] negate(x)"): "is 'tensor<3x2xf32>', expected 'tensor<2x3xf32>'",
    entry("y = negate(s32[2,3] @x)"): "the shape of 'x' is f32[2,3]{1,0}, expected s32[2,3]",
    entry("y = @reshape(x)"): "needs its shape",
    entry("@x = f32[] constant(0)"): "the instruction 'x' is defined twice",
    entry("@y = f32[] parameter(2)"): "there is no parameter 1",
    entry("ROOT y = negate(x)", "ROOT @z = negate(x)"): "has a ROOT already",
    entry("y = @f33[] constant(0)"): "unknown element type 'f33'",
    entry("y = f32[2,3]@{0,0} copy(x)"): "the layout is {0,0}, expected a permutation of 2",
    entry("y = @f32[4294967296,4294967296] parameter(1)"): "has more than",
    entry("y = f32[@99999999999999999999] parameter(1)"): "does not fit in 64 bits",
    entry("@y = f32[2,3] pad(x, f32[] constant(0)), padding=0_0x0_0_9223372036854775807"): (
        "the interior padding is 9223372036854775807"
    ),
    entry("y = s8[] constant(@128)"): "'128' is not a value of s8",
    entry("y = f16[] constant(@1e10)"): "'1e10' is not a value of f16",
    entry("y = f4e2m1fn[] constant(@nan)"): "'nan' is not a value of f4e2m1fn",
    entry("y = s32[3] constant(@{1, 2})"): "this list has 2 entries, expected 3",
    entry("y = f32[3,2] @transpose(x)"): "'transpose' needs the attribute 'dimensions'",
    entry("y = compare(x, x), direction=@LESS"): "unknown value 'LESS', expected one of EQ, NE",
    entry("y = f32[2,2] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={@a}"): (
        "expected an integer, found 'a'"
    ),
    entry("y = convolution(x, x), dim_labels=@bf_ii->bf"): "expected some like b01f_01io->b01f",
    entry("y = topk(x), k=1, @larges=false"): "unknown attribute 'larges', expected 'largest'",
    entry("y = topk(x), k=1, @smallest=true"): "unknown attribute 'smallest', expected one of",
    entry("y = negate(x), @dimensions={0}"): "unknown attribute 'dimensions'",
    entry("y = add(x, x), @result_accuracy={mode=highest}"): "unknown attribute 'result_accuracy'",
    entry("y = tanh(x), result_accuracy={mode=@best}"): "unknown value 'best'",
    "HloModule m, @speed=high\n" + entry(): "unknown attribute 'speed'",
    entry("y = call(x), to_apply=@f"): "no computation 'f' is defined before this",
    "f { a = f32[] parameter(0) }\n" + entry("@y = call(x), to_apply=f"): (
        "operand 0 for 'f' is f32[2,3]{1,0}, expected f32[]"
    ),
    "HloModule m, input_output_alias={ @{1}: (0, {}) }\n" + entry(): "result {1} is not an array",
    entry("y = " + "(" * 128 + "@" + "(" * 100_000): "tuples nest more than 128 deep",
    entry("y = " + "negate(" * 129 + "@" + "negate(" * 100_000): "nests more than 128 deep",
    nest_fusions(1000): "nests more than 128 deep",
}

with tempfile.NamedTemporaryFile("w", suffix=".hlo", encoding="utf-8") as file:
    for marked, words in CASES.items():
        before, after = marked.split("@")
        file.seek(0)
        file.truncate()
        file.write(before + after)
        file.flush()
        done = subprocess.run(["hlogpu-opt", file.name], capture_output=True, errors="replace")
        lines = before.split("\n")
        place = f"{file.name}:{len(lines)}:{len(lines[-1]) + 1}: error: "
        first = done.stderr.split("\n")[0]
        assert first.startswith(place) and words in first, f"{first}\nexpected {place}{words}"
        assert (done.returncode, done.stdout, done.stderr.count("error:")) == (1, "", 1), first
