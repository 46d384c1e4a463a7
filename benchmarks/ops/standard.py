"""The rows of ONNX's own ops."""

import numpy as np
from onnx import TensorProto, numpy_helper

from benchmarks.ops.case import Case, Given, Random, case
from benchmarks.ops.tensors import (
    CHANNELS,
    FLAGS,
    IMAGE,
    INTEGERS,
    MAPS,
    NARROW,
    POOL,
    POSITIVE,
    ROW,
    SAME,
    SIGNED,
    STATES,
    TOKENS,
    UNIT,
    WIDE,
    X,
    indices,
    s8_weights,
    u8,
    weights,
)


def each(names: str, *operands: object, **keywords: object) -> list[Case]:
    return [case(name, *operands, **keywords) for name in names.split()]


def elementwise() -> list[Case]:
    words = Random(STATES, 0, 31, np.uint32)
    return [
        *each("Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity", X),
        *each("IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign", X),
        *each("Dropout Tanh ThresholdedRelu", X),
        *each("Acos Asin Atanh Tan", UNIT),
        *each("Log Reciprocal Sqrt", POSITIVE),
        case("Acosh", Random(STATES, 1, 9)),
        case("Swish", X, opset=24, like="s = Sigmoid(x0) y0 = Mul(x0, s)"),
        case("Expm1", X, opset=29, like="one = Constant<value_float=1.0>() e = Exp(x0) y0 = Sub(e, one)"),
        case("Log1p", POSITIVE, opset=29, like="one = Constant<value_float=1.0>() s = Add(x0, one) y0 = Log(s)"),
        *each("Add Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum", X, X),
        case("Add/row", X, ROW),
        case("Mul/channel", IMAGE, Random((2, 64, 1, 1))),
        case("Div", X, POSITIVE),
        case("Div/integers", INTEGERS, INTEGERS),
        case("Pow", POSITIVE, X),
        case("Pow/square", X, 2.0),
        case("Pow/root", POSITIVE, 0.5),
        case("Mod", INTEGERS, INTEGERS),
        case("Mod/floats", X, POSITIVE, fmod=1),
        case("PRelu", IMAGE, weights(64, 1, 1)),
        case("Clip", X, 0.0, 2.0),
        case("Where", FLAGS, X, X),
        *each("And Or Xor", FLAGS, FLAGS),
        case("Not", FLAGS),
        *each("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS, INTEGERS),
        case("BitwiseNot", INTEGERS),
        case("BitShift", words, words, direction="LEFT"),
        case("BitCast", X, to=TensorProto.INT32, opset=26),
        case("Cast", X, to=TensorProto.INT64),
        case("Cast/half", X, to=TensorProto.FLOAT16),
        case("Cast/bytes", u8(*STATES), to=TensorProto.FLOAT),
        case("CastLike", INTEGERS, 0.0),
    ]


def reductions() -> list[Case]:
    reduce = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare"
    scores, classes = Random((512, 1000)), indices(1000, 512)
    return [
        *each(reduce, POSITIVE, [-1]),
        *each("ReduceMax/middle ReduceMean/middle", X, [1]),
        case("ReduceSum/all", POSITIVE),
        case("ReduceProd", Random(STATES, 0.99, 1.01), [-1]),
        *each("ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax", X, axis=-1),
        *each("ArgMax/channels LogSoftmax/channels Softmax/channels", IMAGE, axis=1),
        case("CumSum", X, 2),
        case("CumSum/middle", X, 1),
        case("CumProd", Random(STATES, 0.99, 1.01), 2, opset=26),
        case("TopK", Random((8, 32000)), [50], outputs=2),
        case("TopK/many", Random((1, 20000)), [1000], outputs=2),
        case("TopK/short", Random((2048, 64)), [4], outputs=2),
        case("Unique", indices(5000, 20000), outputs=4),
        *each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", scores, classes),
    ]


def norms() -> list[Case]:
    variances = Random((64,), 0.5, 2, constant=True)
    return [
        case("BatchNormalization", IMAGE, CHANNELS, CHANNELS, CHANNELS, variances),
        case("GroupNormalization", IMAGE, CHANNELS, CHANNELS, num_groups=8),
        case("InstanceNormalization", IMAGE, CHANNELS, CHANNELS),
        case("LayerNormalization", X, ROW, ROW),
        *each("RMSNormalization SimplifiedLayerNormalization", X, ROW, opset=23),
        case("LRN", Random((1, 64, 28, 28)), size=5),
        case("MeanVarianceNormalization", IMAGE),
    ]


def recurrent(name: str, gates: int, steps: int, batch: int, units: int, ways: int = 1, **attributes: object) -> Case:
    matrix = weights(ways, gates * units, units, bound=units**-0.5)
    operands = Random((steps, batch, units)), matrix, matrix, weights(ways, 2 * gates * units)
    direction = "bidirectional" if ways == 2 else "forward"
    return case(name, *operands, hidden_size=units, direction=direction, outputs=2, **attributes)


def layers() -> list[Case]:
    maps, heads, tables = Random((1, 64, 28, 28)), Random((1, 6, 128, 64)), weights(512, 32, bound=1)
    doubling = {"strides": [2, 2], **SAME}
    # Each window of 2x2 names its first element.
    corners = np.arange(64 * 56 * 56).reshape(1, 64, 56, 56)[:, :, ::2, ::2]
    return [
        case("MatMul", TOKENS, weights(384, 384)),
        case("MatMul/batched", heads, Random((1, 6, 64, 128))),
        case("Gemm", Random((8, 1024)), weights(1000, 1024), weights(1000), transB=1),
        case("Einsum", heads, heads, equation="bhqd,bhkd->bhqk"),
        case("Attention", heads, heads, heads, opset=23),
        case("RotaryEmbedding", Random((4, 12, 128, 64)), tables, tables, indices(512, 4, 128), opset=23),
        case("Conv", maps, weights(64, 64, 3, 3), CHANNELS, **SAME),
        case("Conv/depthwise", IMAGE, weights(64, 1, 3, 3), CHANNELS, group=64, **SAME),
        case("Conv/1d", Random((1, 64, 1000)), weights(64, 64, 7), CHANNELS, pads=[9, 9], dilations=[3]),
        case("ConvTranspose", maps, weights(64, 32, 4, 4), **doubling),
        case("ConvTranspose/2x2", Random((1, 128, 32, 32)), weights(128, 64, 2, 2), CHANNELS, strides=[2, 2]),
        case("ConvTranspose/odd", maps, weights(64, 32, 3, 3), output_padding=[1, 1], **doubling),
        case("ConvTranspose/rgb", Random((1, 64, 64, 64)), weights(64, 3, 4, 4), **doubling),
        case("ConvTranspose/1d", Random((1, 128, 200)), weights(128, 64, 16), strides=[8], pads=[4, 4]),
        case("DeformConv", maps, weights(64, 64, 3, 3), Random((1, 18, 28, 28)), **SAME),
        *each("AveragePool LpPool MaxPool", IMAGE, **POOL),
        case("MaxPool/indices", maps, **POOL, outputs=2),
        case("MaxUnpool", maps, Given(corners.copy()), kernel_shape=[2, 2], strides=[2, 2]),
        *each("GlobalAveragePool GlobalLpPool GlobalMaxPool", IMAGE),
        case("GlobalAveragePool/small", Random((2, 2048, 7, 7))),
        recurrent("LSTM", 4, 50, 1, 256),
        recurrent("LSTM/small", 4, 100, 1, 32, ways=2),
        recurrent("LSTM/batch", 4, 20, 16, 128, ways=2),
        recurrent("LSTM/clip", 4, 50, 1, 128, clip=3.0),
        recurrent("GRU", 3, 50, 1, 256, linear_before_reset=1),
        recurrent("GRU/batch", 3, 20, 16, 128, ways=2),
        recurrent("RNN", 1, 100, 4, 128),
    ]


def quantized() -> list[Case]:
    rows, matrix, maps, window = u8(1, 128, 768), s8_weights(768, 384), u8(1, 64, 28, 28), s8_weights(64, 64, 3, 3)
    return [
        case("QuantizeLinear", X, *NARROW),
        case("DequantizeLinear", u8(*STATES), *NARROW),
        case("DynamicQuantizeLinear", X, outputs=3),
        case("MatMulInteger", rows, matrix, NARROW[1], SIGNED[1]),
        case("ConvInteger", maps, u8(64, 64, 3, 3, constant=True), NARROW[1], NARROW[1], **SAME),
        case("QLinearMatMul", rows, *NARROW, matrix, *SIGNED, *WIDE),
        case("QLinearConv", maps, *NARROW, window, *SIGNED, *WIDE, **SAME),
    ]


def movement() -> list[Case]:
    pads, rows = [0, 0, 1, 1, 0, 0, 1, 1], np.arange(0, 512, 2)
    pairs = np.stack([rows // 128, rows % 128], 1)
    order = Given(np.random.default_rng(0).random((4, 128, 768)).argsort(-1)[..., :192].copy())
    cache, fresh = Random((1, 8, 512, 64)), Random((1, 8, 1, 64))
    return [
        case("Reshape", X, [0, 128, 12, 64]),
        *each("Flatten Shape Size", X),
        case("Squeeze", Random((512, 1, 768)), [1]),
        case("Unsqueeze", X, [1]),
        case("Transpose", IMAGE, perm=[0, 2, 3, 1]),
        case("Transpose/heads", Random((4, 128, 12, 64)), perm=[0, 2, 1, 3]),
        case("Concat", IMAGE, IMAGE, axis=1),
        case("Concat/pairs", Random((100000, 1)), Random((100000, 1)), axis=1),
        case("Split", X, axis=2, num_outputs=3, outputs=3),
        case("Slice", X, [64], [704], [2]),
        case("Slice/steps", IMAGE, [0, 0], [56, 56], [2, 3], [2, 2]),
        case("Slice/reversed", X, [-1], [-1000], [2], [-1]),
        case("Expand", Random((4, 1, 768)), [1, 128, 1]),
        case("Tile", Random((4, 32, 384)), [1, 4, 2]),
        case("Pad", IMAGE, pads),
        *(case(f"Pad/{mode}", IMAGE, pads, mode=mode) for mode in ("reflect", "edge", "wrap")),
        case("CenterCropPad", IMAGE, [48, 64], axes=[2, 3]),
        *each("DepthToSpace SpaceToDepth", IMAGE, blocksize=2),
        case("DepthToSpace/shuffle", IMAGE, blocksize=2, mode="CRD"),
        case("Trilu", Random((2, 512, 512))),
        case("ReverseSequence", X, Given([128, 100, 50, 7]), batch_axis=0, time_axis=1),
        case("Gather", weights(5000, 768), indices(5000, 4, 128)),
        case("Gather/columns", X, indices(768, 256), axis=2),
        case("GatherElements", X, order, axis=2),
        case("GatherND", X, Given(pairs)),
        case("Scatter", X, order, Random((4, 128, 192)), axis=2, opset=10),
        case("ScatterElements", X, order, Random((4, 128, 192)), axis=2),
        case("ScatterElements/add", X, order, Random((4, 128, 192)), axis=2, reduction="add"),
        case("ScatterND", X, Given(pairs), Random((256, 768))),
        case("TensorScatter", cache, fresh, Given([100]), axis=2, opset=24),
        case("Compress", Random((512, 768)), Random((512,), dtype=bool), axis=0),
        case("NonZero", Random((256, 512), dtype=bool)),
        case("OneHot", indices(1000, 512), 1000, [0.0, 1.0]),
    ]


def images() -> list[Case]:
    maps, twice = Random((1, 64, 40, 40)), [1.0, 1.0, 2.0, 2.0]
    corners = np.random.default_rng(0).uniform(0, 28, (2000, 2))
    boxes = np.concatenate([corners, corners + np.random.default_rng(1).uniform(2, 12, (2000, 2))], 1)
    return [
        case(
            "Resize",
            maps,
            None,
            twice,
            mode="nearest",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        ),
        case("Resize/nearest", maps, None, None, [1, 64, 67, 67], mode="nearest"),
        case("Resize/linear", maps, None, twice, mode="linear"),
        case("Resize/cubic", Random((1, 3, 128, 128)), None, twice, mode="cubic"),
        case("Resize/antialias", Random((1, 3, 480, 640)), None, None, [1, 3, 224, 224], mode="linear", antialias=1),
        case("Upsample", maps, twice, opset=9),
        case("Crop", IMAGE, border=[2, 2, 2, 2], opset=8),
        case("ImageScaler", Random((1, 3, 416, 416)), scale=0.5, bias=[0.1, 0.2, 0.3], opset=8),
        *each("Affine ParametricSoftplus ScaledTanh", X, alpha=2.0, beta=0.5, opset=8),
        case("GridSample", maps, Random((1, 40, 40, 2), -1.1, 1.1)),
        case("GridSample/rgb", Random((1, 3, 160, 160)), Random((1, 160, 160, 2), -1.1, 1.1)),
        case("Col2Im", Random((1, 32 * 9, 40 * 40)), [40, 40], [3, 3], **SAME),
        case("Col2Im/patches", Random((1, 3 * 256, 196)), [224, 224], [16, 16], strides=[16, 16]),
        case(
            "RoiAlign",
            maps,
            Given(boxes[:32]),
            Given(np.zeros(32, np.int64)),
            output_height=7,
            output_width=7,
            sampling_ratio=2,
        ),
        case("NonMaxSuppression", Given(boxes[None]), Random((1, 4, 2000), 0, 1), [100], [0.5], [0.05]),
    ]


def signals() -> list[Case]:
    return [
        case("DFT", Random((64, 512, 1)), onesided=1),
        case("DFT/prime", Random((16, 509, 2))),
        case("STFT", Random((1, 16000, 1)), 160, np.hanning(400)),
        *each("BlackmanWindow HammingWindow HannWindow", Given(2048)),
        case("MelWeightMatrix", Given(80), Given(1024), 16000, 0.0, 8000.0),
    ]


def generators() -> list[Case]:
    return [
        case("Constant", value=numpy_helper.from_array(np.arange(100000, dtype=np.float32))),
        case("ConstantOfShape", Given(STATES)),
        case("EyeLike", Random((512, 512))),
        case("Range", 0, Given(100000), 1),
        *each("RandomNormal RandomUniform", shape=MAPS[1:], tolerance=None),
        *each("Bernoulli RandomNormalLike RandomUniformLike", Random(MAPS[1:], 0, 1), tolerance=None),
        case("Multinomial", Random((8, 8000)), sample_size=4, tolerance=None),
    ]


def control() -> list[Case]:
    pair, state = "s = SequenceConstruct(x0, x1)", Random((1, 128))
    step = "p = MatMul(h, x2) q = Add(p, x) n = Tanh(q) o = Identity(n)"
    branch = """y0 = If(x0)<then_branch = a () => (float[] t) {t = Relu(x1)},
        else_branch = b () => (float[] e) {e = Neg(x1)}>"""
    loop = f"""y0, y1 = Loop(x3, x4, x0)<body = b (int64 i, bool c, float[1, 128] h) => (bool d, float[] n, float[] o)
        {{d = Identity(c) x = Gather(x1, i) {step}}}>"""
    scan = f"""y0, y1 = Scan(x0, x1)<num_scan_inputs = 1,
        body = b (float[1, 128] h, float[1, 128] x) => (float[] n, float[] o) {{{step}}}>"""
    joined = "y0 = ConcatFromSequence<axis = 1>(s)"
    return [
        case("If", Given(True), X, nodes=branch),
        case("Loop", state, Random((100, 1, 128)), weights(128, 128), Given(100), True, nodes=loop, outputs=2),
        case("Scan", state, Random((100, 1, 128)), weights(128, 128), nodes=scan, outputs=2),
        *each("ConcatFromSequence SequenceConstruct", X, X, nodes=f"{pair} {joined}"),
        case("SequenceAt", X, X, 1, nodes=f"{pair} y0 = SequenceAt(s, x2)"),
        case("SequenceLength", X, X, nodes=f"{pair} y0 = SequenceLength(s)"),
        *each("SequenceEmpty SequenceInsert", X, nodes=f"e = SequenceEmpty() s = SequenceInsert(e, x0) {joined}"),
        case("SplitToSequence", X, 256, nodes=f"s = SplitToSequence<axis = 2>(x0, x1) {joined}"),
    ]


FAMILIES = elementwise, reductions, norms, layers, quantized, movement, images, signals, generators, control
