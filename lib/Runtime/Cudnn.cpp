// Attention and convolutions as cuDNN's operation graphs.

#include "CudnnGraph.h"

#include <array>
#include <limits>
#include <optional>

namespace hlogpu::runtime::cuda {
namespace {

using Tensor = CudnnGraph::Tensor;

/// cuDNN finds its fused kernels by the shape of the graph. Other orders of these steps, or other
/// ways to say a mask, are slower or refused.
class AttentionBuilder {
public:
  explicit AttentionBuilder(CudnnGraph &graph) : graph(graph) {}

  void build(const CallT &call) {
    const AttentionT &attention = *call.routine.AsAttention();
    ViewT keys = *call.views[1];
    std::swap(keys.sizes[2], keys.sizes[3]);
    std::swap(keys.strides[2], keys.strides[3]);
    Tensor q = graph.addArgument(*call.views[0]);
    Tensor k = graph.addArgument(keys);
    Tensor v = graph.addArgument(*call.views[2]);
    std::optional<Tensor> bias;
    if (call.views.size() % 2)
      bias = graph.addArgument(*call.views[3]);
    for (size_t i = bias ? 4 : 3; i + 1 < call.views.size(); ++i)
      lengths.push_back(graph.addArgument(*call.views[i]));

    Tensor scores = graph.addVirtual({q.sizes[0], q.sizes[1], q.sizes[2], k.sizes[3]});
    multiply(q, k, scores, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC);
    scores = apply(CUDNN_POINTWISE_MUL, {scores, graph.addScalar(float(attention.scale))});
    if (attention.cap != 0)
      scores = apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_TANH_FWD, {scores}),
                                           graph.addScalar(float(attention.cap))});
    if (bias)
      scores = apply(CUDNN_POINTWISE_ADD, {scores, *bias});
    if (!lengths.empty())
      scores = maskPadding(scores);
    if (attention.after >= 0)
      scores = mask(scores, CUDNN_POINTWISE_CMP_GE, kQueries, attention.after, kKeys);
    if (attention.before >= 0)
      scores = mask(scores, CUDNN_POINTWISE_CMP_GT, kKeys, attention.before + 1, kQueries);

    Tensor peak = reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
    Tensor weights = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, peak})});
    Tensor total = reduce(CUDNN_REDUCE_TENSOR_ADD, weights);
    apply(CUDNN_POINTWISE_ADD, {peak, apply(CUDNN_POINTWISE_LOG, {total})});
    Tensor shares =
        apply(CUDNN_POINTWISE_DIV, {weights, total}, CudnnGraph::getType(*call.views[0]));
    multiply(shares, v, graph.addArgument(*call.views.back()),
             CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC);
  }

private:
  static constexpr int64_t kQueries = 2, kKeys = 3;

  /// `keys` names the dimension that the number of keys limits.
  void multiply(const Tensor &a, const Tensor &b, const Tensor &product, Setting::Name keys) {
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
    return compute({{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode},
                    {CUDNN_ATTR_POINTWISE_MATH_PREC, isExact ? type : CUDNN_DATA_FLOAT}},
                   operands, type);
  }

  Tensor getIndex(const Tensor &scores, int64_t axis, cudnnDataType_t precision) {
    return compute(
        {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_GEN_INDEX},
         {CUDNN_ATTR_POINTWISE_MATH_PREC, precision},
         {CUDNN_ATTR_POINTWISE_AXIS, Sizes{axis}}},
        {scores}, CUDNN_DATA_INT32);
  }

  Tensor compute(const std::vector<Setting> &function, const std::vector<Tensor> &operands,
                 cudnnDataType_t type) {
    Tensor result = graph.addVirtual(operands[0].sizes, type);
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

  Tensor reduce(cudnnReduceTensorOp_t combiner, const Tensor &scores) {
    Sizes sizes = scores.sizes;
    sizes[kKeys] = 1;
    Tensor result = graph.addVirtual(sizes);
    Descriptor reduction =
        describe(CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                 {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT},
                  {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, combiner}});
    graph.addOperation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                       {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction},
                        {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, scores},
                        {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result}});
    return result;
  }

  CudnnGraph &graph;
  /// Of the queries and of the keys, if the call has them.
  std::vector<Tensor> lengths;
};

/// cuDNN has an operation for each unknown, with its own names for the same attributes.
struct ConvolutionForm {
  cudnnBackendDescriptorType_t operation;
  std::array<Setting::Name, 3> arguments;
  Setting::Name window, alpha, beta;
};

constexpr ConvolutionForm kConvolutionForms[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA}};

void buildConvolution(CudnnGraph &graph, const CallT &call) {
  const ConvolutionT &convolution = *call.routine.AsConvolution();
  bool isDouble = call.views[0]->element_type == "f64";
  Descriptor window = describe(
      CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, isDouble ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT},
       {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION},
       {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Sizes{std::ssize(convolution.strides)}},
       {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, convolution.padding},
       {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, convolution.padding},
       {CUDNN_ATTR_CONVOLUTION_DILATIONS, convolution.dilations},
       {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, convolution.strides}});
  auto weigh = [&](Setting::Name name, float weight) {
    return isDouble ? Setting(name, CUDNN_TYPE_DOUBLE, double(weight))
                    : Setting(name, CUDNN_TYPE_FLOAT, weight);
  };
  const ConvolutionForm &form = kConvolutionForms[size_t(convolution.unknown)];
  graph.addOperation(form.operation, {{form.arguments[0], graph.addArgument(*call.views[0])},
                                      {form.arguments[1], graph.addArgument(*call.views[1])},
                                      {form.arguments[2], graph.addArgument(*call.views[2])},
                                      {form.window, window},
                                      weigh(form.alpha, 1),
                                      weigh(form.beta, 0)});
}

} // namespace

ReadyCall prepareCudnnCall(const CallT &call, uint64_t workspaceBytes, Handle &handle) {
  CudnnGraph graph;
  if (call.routine.AsAttention())
    AttentionBuilder(graph).build(call);
  else
    buildConvolution(graph, call);
  bool mayUseTensorCores = call.views[0]->element_type != "f32" || usesTf32(call);
  return std::move(graph).build(workspaceBytes, mayUseTensorCores, handle);
}

} // namespace hlogpu::runtime::cuda
