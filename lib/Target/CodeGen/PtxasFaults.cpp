// Instructions that ptxas 13.0 gets wrong for sm_90, each replaced by a form that it gets right.
// This works on the text because LLVM would turn the replacements back.

#include "Backend.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::StringRef;

std::string hlogpu::avoidPtxasFaults(StringRef ptx) {
  std::string result;
  for (StringRef line : llvm::split(ptx, '\n')) {
    auto [opcode, rest] = llvm::getToken(line);
    llvm::SmallVector<StringRef, 3> operands;
    llvm::SplitString(rest, operands, " \t,;");
    if (opcode == "neg.s32") {
      // Where two `max` or `min` become one instruction, a negation of its middle operand is lost.
      result +=
          llvm::formatv("\tnot.b32 {0}, {1}; add.s32 {0}, {0}, 1;\n", operands[0], operands[1]);
    } else if (opcode == "add.s16x2" || opcode == "add.u16x2") {
      // Where one half of the sum is unused, a constant operand becomes 0.
      result +=
          llvm::formatv("\t{{ .reg .b32 x, y; .reg .b16 x0, x1, y0, y1;\n"
                        "\tmov.b32 x, {1}; mov.b32 {{x0, x1}, x; mov.b32 y, {2}; "
                        "mov.b32 {{y0, y1}, y;\n"
                        "\tadd.s16 x0, x0, y0; add.s16 x1, x1, y1; mov.b32 {0}, {{x0, x1}; }\n",
                        operands[0], operands[1], operands[2]);
    } else {
      result.append(line).push_back('\n');
    }
  }
  return result;
}
