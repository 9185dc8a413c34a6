// Attention and its gradient as cuDNN's operation graphs.

#include "CudnnGraph.h"

#include <array>
#include <limits>

namespace hlogpu::runtime::cuda {
namespace {

using Tensor = CudnnGraph::Tensor;

/// cuDNN finds its fused kernels by the shape of the graph. Other orders of these steps, or other
/// ways to say a mask, are slower or refused.
class AttentionBuilder {
public:
  AttentionBuilder(CudnnGraph &graph, const CallT &call)
      : graph(graph), call(call), attention(*call.routine.AsAttention()),
        narrow(CudnnGraph::getType(*call.views[0])) {}

  void build() {
    size_t inputs = call.views.size() - countResults(call);
    Tensor q = getArgument(0), k = getTransposed(1), v = getArgument(2);
    std::optional<Tensor> bias;
    if (inputs % 2 == 0)
      bias = getArgument(3);
    for (size_t i = bias ? 4 : 3; i < inputs; ++i)
      lengths.push_back(getArgument(i));

    Tensor scores = scale(multiply(q, k));
    if (attention.cap != 0)
      scores = apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_TANH_FWD, {scores}),
                                           graph.addScalar(float(attention.cap))});
    if (bias)
      scores = apply(CUDNN_POINTWISE_ADD, {scores, *bias});
    if (!lengths.empty())
      scores = maskPadding(scores);
    scores = maskBand(scores);

    Tensor peak = reduceRows(CUDNN_REDUCE_TENSOR_MAX, scores);
    Tensor weights = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, peak})});
    Tensor total = reduceRows(CUDNN_REDUCE_TENSOR_ADD, weights);
    applyInto(CUDNN_POINTWISE_ADD, {peak, apply(CUDNN_POINTWISE_LOG, {total})},
              attention.has_statistics ? getArgument(inputs + 1) : graph.addVirtual(peak.sizes));
    multiply(apply(CUDNN_POINTWISE_DIV, {weights, total}, narrow), v, getArgument(inputs),
             CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC);
  }

  /// The gradient by the queries goes straight to its result. Through an array of f32 it would be
  /// summed by atomics, in another order each time.
  void buildGradient() {
    Tensor q = getArgument(0), k = getTransposed(1), v = getTransposed(2),
           byResult = getArgument(4);
    Tensor mean =
        reduceRows(CUDNN_REDUCE_TENSOR_ADD, apply(CUDNN_POINTWISE_MUL, {byResult, getArgument(3)}));
    mean =
        applyInto(CUDNN_POINTWISE_MUL, {mean, graph.addScalar(1.0F)}, graph.addScratch(mean.sizes));

    Tensor scores = apply(CUDNN_POINTWISE_SUB, {scale(multiply(q, k)), getArgument(5)});
    Tensor shares = apply(CUDNN_POINTWISE_EXP, {maskBand(scores)});
    sumOverQueries(shares, byResult, getArgument(8));
    Tensor byShares = apply(CUDNN_POINTWISE_SUB, {multiply(byResult, v), mean});
    Tensor byScores = scale(apply(CUDNN_POINTWISE_MUL, {byShares, shares}));
    sumOverQueries(byScores, q, getArgument(7));
    const ViewT &keys = *call.views[1];
    multiply(byScores, view(k, graph.addVirtual(keys.sizes, CUDNN_DATA_FLOAT, keys.strides)),
             getArgument(6));
  }

private:
  static constexpr int64_t kHeads = 1, kQueries = 2, kKeys = 3;

  Tensor getArgument(size_t number) { return graph.addArgument(number, *call.views[number]); }
  Tensor getTransposed(size_t number) {
    ViewT view = *call.views[number];
    std::swap(view.sizes[2], view.sizes[3]);
    std::swap(view.strides[2], view.strides[3]);
    return graph.addArgument(number, view);
  }

  Tensor view(const Tensor &source, Tensor result) {
    graph.addOperation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                       {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, source},
                        {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result}});
    return result;
  }

  /// Also over the heads that share one of the result's.
  void sumOverQueries(const Tensor &weights, const Tensor &rows, const Tensor &result) {
    auto [batch, heads, queries, keys] =
        std::tie(weights.sizes[0], weights.sizes[1], weights.sizes[2], weights.sizes[3]);
    Tensor transposed =
        view(weights, graph.addVirtual({batch, heads, keys, queries}, narrow,
                                       {heads * queries * keys, queries * keys, 1, keys}));
    if (result.sizes[kHeads] == heads)
      return multiply(transposed, rows, result);
    Tensor each = graph.addVirtual({batch, heads, keys, rows.sizes[3]}, narrow);
    multiply(transposed, rows, each);
    reduce(CUDNN_REDUCE_TENSOR_ADD, each, result);
  }

  Tensor scale(const Tensor &x) {
    if (!factor)
      factor = graph.addScalar(float(attention.scale));
    return apply(CUDNN_POINTWISE_MUL, {x, *factor});
  }

  Tensor maskBand(Tensor scores) {
    if (attention.after >= 0)
      scores = mask(scores, CUDNN_POINTWISE_CMP_GE, kQueries, attention.after, kKeys);
    if (attention.before >= 0)
      scores = mask(scores, CUDNN_POINTWISE_CMP_GT, kKeys, attention.before + 1, kQueries);
    return scores;
  }

  /// One number for each query and key.
  Tensor multiply(const Tensor &a, const Tensor &b) {
    Tensor product = graph.addVirtual({a.sizes[0], a.sizes[1], a.sizes[2], b.sizes[3]});
    multiply(a, b, product);
    return product;
  }

  /// `keys` names the dimension that the number of keys limits.
  void multiply(const Tensor &a, const Tensor &b, const Tensor &product,
                Setting::Name keys = CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC) {
    Descriptor matmul = describe(CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                                 {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT}});
    std::vector<Setting> settings = {{CUDNN_ATTR_OPERATION_MATMUL_ADESC, a},
                                     {CUDNN_ATTR_OPERATION_MATMUL_BDESC, b},
                                     {CUDNN_ATTR_OPERATION_MATMUL_CDESC, product},
                                     {CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul}};
    if (!lengths.empty()) {
      settings.emplace_back(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths[0]);
      settings.emplace_back(keys, lengths[1]);
    }
    graph.addOperation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, settings);
  }

  /// The result has the sizes of the first operand.
  Tensor apply(cudnnPointwiseMode_t mode, const std::vector<Tensor> &operands,
               cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    bool isExact = type == CUDNN_DATA_INT32 || type == CUDNN_DATA_BOOLEAN;
    return applyInto(mode, operands, graph.addVirtual(operands[0].sizes, type),
                     isExact ? type : CUDNN_DATA_FLOAT);
  }

  Tensor applyInto(cudnnPointwiseMode_t mode, const std::vector<Tensor> &operands,
                   const Tensor &result, cudnnDataType_t precision = CUDNN_DATA_FLOAT) {
    return compute({{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode},
                    {CUDNN_ATTR_POINTWISE_MATH_PREC, precision}},
                   operands, result);
  }

  Tensor getIndex(const Tensor &scores, int64_t axis, cudnnDataType_t precision) {
    return compute(
        {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_GEN_INDEX},
         {CUDNN_ATTR_POINTWISE_MATH_PREC, precision},
         {CUDNN_ATTR_POINTWISE_AXIS, Sizes{axis}}},
        {scores}, graph.addVirtual(scores.sizes, CUDNN_DATA_INT32));
  }

  Tensor compute(const std::vector<Setting> &function, const std::vector<Tensor> &operands,
                 const Tensor &result) {
    std::vector<Setting> settings = {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                                      describe(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, function)},
                                     {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result}};
    constexpr std::array kOperands = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                                      CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                      CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (size_t i = 0; i < operands.size(); ++i)
      settings.emplace_back(kOperands[i], operands[i]);
    graph.addOperation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, settings);
    return result;
  }

  /// Keeps the scores whose index along `left`, plus `shift`, compares so with that along `right`.
  Tensor mask(const Tensor &scores, cudnnPointwiseMode_t comparison, int64_t left, int64_t shift,
              int64_t right) {
    Tensor lhs = getIndex(scores, left, CUDNN_DATA_FLOAT);
    Tensor rhs = getIndex(scores, right, CUDNN_DATA_FLOAT);
    if (shift)
      lhs = apply(CUDNN_POINTWISE_ADD, {lhs, graph.addScalar(int32_t(shift))}, CUDNN_DATA_INT32);
    return keep(scores, apply(comparison, {lhs, rhs}, CUDNN_DATA_BOOLEAN));
  }

  Tensor maskPadding(const Tensor &scores) {
    std::vector<Tensor> isLive;
    for (int64_t axis : {kQueries, kKeys}) {
      Tensor index = getIndex(scores, axis, CUDNN_DATA_INT32);
      isLive.push_back(
          apply(CUDNN_POINTWISE_CMP_LT, {index, lengths[axis - kQueries]}, CUDNN_DATA_BOOLEAN));
    }
    return keep(scores, apply(CUDNN_POINTWISE_LOGICAL_AND, isLive, CUDNN_DATA_BOOLEAN));
  }

  Tensor keep(const Tensor &scores, const Tensor &isKept) {
    return apply(CUDNN_POINTWISE_BINARY_SELECT,
                 {scores, graph.addScalar(-std::numeric_limits<float>::infinity()), isKept});
  }

  Tensor reduceRows(cudnnReduceTensorOp_t combiner, const Tensor &rows) {
    Sizes sizes = rows.sizes;
    sizes.back() = 1;
    return reduce(combiner, rows, graph.addVirtual(sizes));
  }

  Tensor reduce(cudnnReduceTensorOp_t combiner, const Tensor &source, const Tensor &result) {
    Descriptor reduction =
        describe(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                 {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT},
                  {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, combiner}});
    graph.addOperation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                       {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction},
                        {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, source},
                        {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result}});
    return result;
  }

  CudnnGraph &graph;
  const CallT &call;
  const AttentionT &attention;
  cudnnDataType_t narrow;
  std::optional<Tensor> factor;
  /// Of the queries and of the keys, if the call has them.
  std::vector<Tensor> lengths;
};

} // namespace

void buildAttention(CudnnGraph &graph, const CallT &call) {
  if (call.routine.AsAttention()->is_gradient)
    AttentionBuilder(graph, call).buildGradient();
  else
    AttentionBuilder(graph, call).build();
}

} // namespace hlogpu::runtime::cuda
