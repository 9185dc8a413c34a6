#ifndef HLOGPU_HLO_ATTRS
#define HLOGPU_HLO_ATTRS

include "HloGpu/Dialect/Hlo/HloBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/TensorEncoding.td"

class Hlo_Enum<string name, list<string> names> : I32Enum<name, name,
    !foreach(i, !range(names), I32EnumCase<names[i], i>)> {
  let cppNamespace = "::hlogpu::hlo";
}

def Hlo_ComparisonDirection : Hlo_Enum<"ComparisonDirection", ["EQ", "NE", "GE", "GT", "LE", "LT"]>;
def Hlo_ComparisonType
    : Hlo_Enum<"ComparisonType", ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]>;
def Hlo_Precision : Hlo_Enum<"Precision", ["DEFAULT", "HIGH", "HIGHEST"]>;
def Hlo_FftType : Hlo_Enum<"FftType", ["FFT", "IFFT", "RFFT", "IRFFT"]>;
def Hlo_Transpose : Hlo_Enum<"Transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]>;
def Hlo_RngDistribution : Hlo_Enum<"RngDistribution", ["UNIFORM", "NORMAL"]>;
def Hlo_RngAlgorithm : Hlo_Enum<"RngAlgorithm", ["DEFAULT", "THREE_FRY", "PHILOX"]>;

def Hlo_ComparisonDirectionAttr
    : EnumAttr<Hlo_Dialect, Hlo_ComparisonDirection, "comparison_direction">;
def Hlo_ComparisonTypeAttr : EnumAttr<Hlo_Dialect, Hlo_ComparisonType, "comparison_type">;
def Hlo_PrecisionAttr : EnumAttr<Hlo_Dialect, Hlo_Precision, "precision">;
def Hlo_FftTypeAttr : EnumAttr<Hlo_Dialect, Hlo_FftType, "fft_type">;
def Hlo_TransposeAttr : EnumAttr<Hlo_Dialect, Hlo_Transpose, "transpose">;
def Hlo_RngDistributionAttr : EnumAttr<Hlo_Dialect, Hlo_RngDistribution, "rng_distribution">;
def Hlo_RngAlgorithmAttr : EnumAttr<Hlo_Dialect, Hlo_RngAlgorithm, "rng_algorithm">;

def Hlo_PrecisionConfig : TypedArrayAttrBase<Hlo_PrecisionAttr, "one precision per operand">;

class Hlo_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Hlo_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

// `[0, 2]`, left out when empty.
def Hlo_Dims : OptionalArrayRefParameter<"int64_t"> {
  let parser = "::hlogpu::hlo::parseDims($_parser)";
  let printer = "::hlogpu::hlo::printDims($_printer, $_self)";
}

def Hlo_EncodingAttr
    : Hlo_Attr<"Encoding", "encoding", [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let summary = "The layout and the bounds of a tensor";
  let description = [{
    `layout` lists the dimensions from minor to major, and is left out when it is row-major.
    `bounds` has the bound of each dynamic dimension and `?` for each static one. `details` keeps
    what follows the colon in XLA's layouts (tiles, element size, memory space) as text.

    ```mlir
    // f32[<=512,64]{0,1}
    tensor<?x64xf32, #hlo.encoding<layout = [0, 1], bounds = [512, ?]>>
    ```
  }];
  let parameters = (ins Hlo_Dims:$layout, Hlo_Dims:$bounds,
                        OptionalParameter<"::mlir::StringAttr">:$details);
}

def Hlo_GatherDimensionNumbers : Hlo_Attr<"GatherDimensionNumbers", "gather"> {
  let summary = "The roles of the dimensions of a gather";
  let parameters = (ins Hlo_Dims:$offset_dims, Hlo_Dims:$collapsed_slice_dims,
                        Hlo_Dims:$operand_batching_dims, Hlo_Dims:$start_indices_batching_dims,
                        Hlo_Dims:$start_index_map,
                        DefaultValuedParameter<"int64_t", "0">:$index_vector_dim);
}

def Hlo_ScatterDimensionNumbers : Hlo_Attr<"ScatterDimensionNumbers", "scatter"> {
  let summary = "The roles of the dimensions of a scatter";
  let parameters = (ins Hlo_Dims:$update_window_dims, Hlo_Dims:$inserted_window_dims,
                        Hlo_Dims:$input_batching_dims, Hlo_Dims:$scatter_indices_batching_dims,
                        Hlo_Dims:$scatter_dims_to_operand_dims,
                        DefaultValuedParameter<"int64_t", "0">:$index_vector_dim);
}

def Hlo_DotDimensionNumbers : Hlo_Attr<"DotDimensionNumbers", "dot"> {
  let summary = "The roles of the dimensions of a contraction";
  let parameters = (ins Hlo_Dims:$lhs_batching_dimensions, Hlo_Dims:$rhs_batching_dimensions,
                        Hlo_Dims:$lhs_contracting_dimensions,
                        Hlo_Dims:$rhs_contracting_dimensions);
}

def Hlo_RaggedDotDimensionNumbers : Hlo_Attr<"RaggedDotDimensionNumbers", "ragged_dot"> {
  let summary = "The roles of the dimensions of a ragged contraction";
  let parameters = (ins Hlo_Dims:$lhs_batching_dimensions, Hlo_Dims:$rhs_batching_dimensions,
                        Hlo_Dims:$lhs_contracting_dimensions, Hlo_Dims:$rhs_contracting_dimensions,
                        Hlo_Dims:$lhs_ragged_dimensions, Hlo_Dims:$rhs_group_dimensions);
}

def Hlo_DotAlgorithm : Hlo_Attr<"DotAlgorithm", "dot_algorithm"> {
  let summary = "The types in which a contraction multiplies and accumulates";
  let parameters = (ins "::mlir::Type":$lhs_precision_type, "::mlir::Type":$rhs_precision_type,
                        "::mlir::Type":$accumulation_type, "int64_t":$lhs_component_count,
                        "int64_t":$rhs_component_count, "int64_t":$num_primitive_operations,
                        "bool":$allow_imprecise_accumulation);
}

def Hlo_ConvDimensionNumbers : Hlo_Attr<"ConvDimensionNumbers", "conv"> {
  let summary = "The roles of the dimensions of a convolution";
  let description = [{
    `input` and `output` list the batch dimension, the feature dimension and then the spatial ones.
    `kernel` lists the input feature, the output feature and then the spatial dimensions.

    ```mlir
    #hlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$input, ArrayRefParameter<"int64_t">:$kernel,
                        ArrayRefParameter<"int64_t">:$output);
  let assemblyFormat = ?;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    using Dims = ::llvm::ArrayRef<int64_t>;
    int64_t getInputBatchDimension() const { return getInput()[0]; }
    int64_t getInputFeatureDimension() const { return getInput()[1]; }
    Dims getInputSpatialDimensions() const { return getInput().drop_front(2); }
    int64_t getKernelInputFeatureDimension() const { return getKernel()[0]; }
    int64_t getKernelOutputFeatureDimension() const { return getKernel()[1]; }
    Dims getKernelSpatialDimensions() const { return getKernel().drop_front(2); }
    int64_t getOutputBatchDimension() const { return getOutput()[0]; }
    int64_t getOutputFeatureDimension() const { return getOutput()[1]; }
    Dims getOutputSpatialDimensions() const { return getOutput().drop_front(2); }

    /// From one character per dimension of input, kernel and output: "b01f", "01io", "b01f".
    /// Null unless they have one length, and each letter and each digit from 0 up exactly once.
    static ConvDimensionNumbersAttr fromLabels(::mlir::MLIRContext *context,
                                               const std::array<std::string, 3> &labels);
    std::array<std::string, 3> getLabels() const;
  }];
}

def Hlo_ChannelHandle : Hlo_Attr<"ChannelHandle", "channel_handle"> {
  let summary = "The channel of a collective or a transfer";
  let parameters = (ins "int64_t":$handle, "int64_t":$type);
}

#endif // HLOGPU_HLO_ATTRS
