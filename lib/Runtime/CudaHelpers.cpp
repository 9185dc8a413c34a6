#include "CudaHelpers.h"

namespace hlogpu::runtime::cuda {

/// Sets a graph's condition from a selector: to `min(selector, last)` if that has four bytes, and
/// to `(selector != 0) ^ last` if it has one. The driver supplies the external function.
constexpr char kSetConditionPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64

.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);

.visible .entry set_condition(.param .u64 selector, .param .u64 condition, .param .u32 bytes,
                              .param .u32 last) {
  .reg .pred %narrow;
  .reg .b32 %bytes, %last, %value;
  .reg .b64 %selector, %condition;
  ld.param.u64 %selector, [selector];
  ld.param.u64 %condition, [condition];
  ld.param.u32 %bytes, [bytes];
  ld.param.u32 %last, [last];
  setp.eq.u32 %narrow, %bytes, 1;
  @%narrow ld.u8 %value, [%selector];
  @%narrow min.u32 %value, %value, 1;
  @%narrow xor.b32 %value, %value, %last;
  @!%narrow ld.u32 %value, [%selector];
  @!%narrow min.u32 %value, %value, %last;
  {
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %condition;
    st.param.b32 [second], %value;
    call.uni cudaGraphSetConditional, (first, second);
  }
  ret;
}
)";

/// Each thread takes 16 bytes, or those that are left at the end.
constexpr char kCopyAllPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry copy_all(.param .align 8 .b8 copies[1536]) {
  .reg .pred %is;
  .reg .b32 %copy, %chunk, %thread, %word;
  .reg .b64 %entry, %source, %target, %left, %start, %low, %high;
  mov.u32 %copy, %ctaid.y;
  mov.u32 %chunk, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u64 %entry, copies;
  mad.wide.u32 %entry, %copy, 24, %entry;
  ld.param.u64 %source, [%entry];
  ld.param.u64 %target, [%entry+8];
  ld.param.u64 %left, [%entry+16];
  mad.lo.u32 %thread, %chunk, 256, %thread;
  mul.wide.u32 %start, %thread, 16;
  add.s64 %source, %source, %start;
  add.s64 %target, %target, %start;
  sub.s64 %left, %left, %start;
  setp.lt.s64 %is, %left, 16;
  @%is bra WORDS;
  ld.global.v2.b64 {%low, %high}, [%source];
  st.global.v2.b64 [%target], {%low, %high};
  ret;
WORDS:
  setp.lt.s64 %is, %left, 4;
  @%is bra BYTES;
  ld.global.b32 %word, [%source];
  st.global.b32 [%target], %word;
  add.s64 %source, %source, 4;
  add.s64 %target, %target, 4;
  sub.s64 %left, %left, 4;
  bra WORDS;
BYTES:
  setp.lt.s64 %is, %left, 1;
  @%is ret;
  ld.global.u8 %word, [%source];
  st.global.u8 [%target], %word;
  add.s64 %source, %source, 1;
  add.s64 %target, %target, 1;
  sub.s64 %left, %left, 1;
  bra BYTES;
}
)";
static_assert(sizeof(Helpers::Copies) == 1536 && Helpers::kCopierThreads == 256);

constexpr char kListAddressesPtx[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry list_addresses(.param .u64 table, .param .u64 first, .param .u64 stride) {
  .reg .b32 %block;
  .reg .b64 %number, %entry, %address, %stride;
  mov.u32 %block, %ctaid.x;
  cvt.u64.u32 %number, %block;
  ld.param.u64 %entry, [table];
  ld.param.u64 %address, [first];
  ld.param.u64 %stride, [stride];
  mad.lo.u64 %entry, %number, 8, %entry;
  mad.lo.u64 %address, %number, %stride, %address;
  st.global.u64 [%entry], %address;
  ret;
}
)";

CUfunction Helpers::Kernel::get(const char *name, const char *ptx) {
  if (!function) {
    CUmodule loaded = nullptr;
    CUDA_CALL(cuModuleLoadData, &loaded, ptx);
    module = {loaded, CUDA_FUNCTION(cuModuleUnload)};
    CUDA_CALL(cuModuleGetFunction, &function, loaded, name);
  }
  return function;
}

CUfunction Helpers::getConditionSetter() { return setter.get("set_condition", kSetConditionPtx); }

CUfunction Helpers::getCopier() { return copier.get("copy_all", kCopyAllPtx); }

CUfunction Helpers::getLister() { return lister.get("list_addresses", kListAddressesPtx); }

} // namespace hlogpu::runtime::cuda
