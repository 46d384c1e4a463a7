//===- FailureTest.cpp - Tests of statuses and messages -------------------===//

#include "Harness.h"

using namespace test;

template <typename Kernel, typename... Operands>
static void refuse(const std::string &message, Kernel kernel,
                   const std::string &spec, const Operands &...operands) {
  static Runtime runtime;
  qfuse_status status = runtime.attempt(kernel, spec, operands...);
  EXPECT_NE(status, QFUSE_OK) << spec;
  EXPECT_EQ(runtime.message(), message) << spec;
  runtime.run(qfuse_copy, "copy", Tensor({2}), Tensor({2}));
}

TEST(Failure, OfBadSpecs) {
  Tensor x({2, 3});
  refuse("copy at node 1: unknown or repeated key 'axis'", qfuse_copy,
         "copy axis=1 at=node 1", x, x);
  refuse("pool: this plan was given to qfuse_copy", qfuse_copy, "pool", x, x);
  refuse("activation: unknown activation 'elu'", qfuse_activation,
         "activation activation=elu", x, x);
  refuse("softmax: '1x' in the spec is not a valid number", qfuse_softmax,
         "softmax axis=1x", x, nullptr, x);
  refuse("softmax: input has no axis 2", qfuse_softmax, "softmax axis=2", x,
         nullptr, x);
  refuse("softmax: the steps have no operands", qfuse_softmax,
         "softmax steps=add", x, nullptr, x);
  refuse("pool: strides [0] is out of range", qfuse_pool,
         "pool kind=max window=1 strides=0", Tensor({1, 2, 3}),
         Tensor({1, 2, 3}));
}

TEST(Failure, OfBadOperands) {
  Tensor x({2, 3}), none;
  refuse("matmul: cannot multiply extents [2, 3] by [2, 3]", qfuse_matmul,
         "matmul", x, x, none, none, x);
  refuse("matmul: rhs is missing", qfuse_matmul, "matmul", x, none, none, none,
         x);
  refuse(
      "matmul: residual has extents [2, 2], which do not broadcast to [2, 3]",
      qfuse_matmul, "matmul", x, Tensor({3, 3}), none, Tensor({2, 2}), x);
  refuse("conv: weights [4, 2, 1] in 1 groups do not fit input [1, 5, 3]",
         qfuse_conv, "conv", Tensor({1, 5, 3}), Tensor({4, 2, 1}), none, none,
         Tensor({1, 5, 4}));
  refuse("attention: key has extents [2, 5, 3], which do not broadcast to [3, "
         "5, 3]",
         qfuse_attention, "attention", Tensor({3, 4, 3}), Tensor({2, 5, 3}),
         Tensor({3, 5, 3}), nullptr, Tensor({3, 4, 3}));
  refuse("quantize: out has type f32, not i8 or u8", qfuse_quantize, "quantize",
         x, Tensor(Shape()), none, x);
  refuse("copy: input has rank 13; the limit is 12", qfuse_copy, "copy",
         Tensor(Shape(13, 1)), x);
  Tensor huge = x;
  huge.shape = {int64_t(1) << 40, int64_t(1) << 40};
  refuse("copy: a size overflows", qfuse_copy, "copy", x, huge);
}

TEST(Failure, OfAllocations) {
  Runtime runtime;
  for (int64_t bytes : {int64_t(-1), INT64_MAX, int64_t(1) << 60}) {
    qfuse_context_reset(runtime.context);
    EXPECT_TRUE(!qfuse_alloc(runtime.context, bytes));
    EXPECT_TRUE(qfuse_context_status(runtime.context) == QFUSE_OUT_OF_MEMORY);
  }
  for (int64_t side : {int64_t(1) << 29, int64_t(1) << 40}) {
    qfuse_context_reset(runtime.context);
    qfuse_tensor output = {};
    int64_t extents[] = {side, side};
    EXPECT_TRUE(qfuse_output_alloc(runtime.context, QFUSE_F32, 2, extents,
                                   &output) == QFUSE_OUT_OF_MEMORY);
    EXPECT_TRUE(!output.data);
  }
  qfuse_context_reset(runtime.context);
  EXPECT_TRUE(qfuse_alloc(runtime.context, 0));
}

TEST(Failure, IsStickyUntilReset) {
  Runtime runtime(2);
  qfuse_context *context = runtime.context;
  auto body = [](void *context, int64_t, int64_t) {
    qfuse_fail_with_values(static_cast<qfuse_context *>(context),
                           QFUSE_INVALID_ARGUMENT,
                           "index {0} is outside {1} rows", -7, 3);
  };
  EXPECT_TRUE(qfuse_parallel_for(context, 64, 1 << 20, body, context) ==
              QFUSE_INVALID_ARGUMENT);
  EXPECT_TRUE(qfuse_fail(context, QFUSE_UNSUPPORTED, "later") ==
              QFUSE_INVALID_ARGUMENT);
  qfuse_locate_failure(context, "gather");
  EXPECT_TRUE(runtime.message() == "gather: index -7 is outside 3 rows");
  Tensor out = Tensor::of({1}, {5});
  EXPECT_TRUE(qfuse_copy(context, qfuse_plan_get(context, "copy"), Tensor({1}),
                         out) == QFUSE_INVALID_ARGUMENT);
  EXPECT_TRUE(out[Shape{0}] == 5 && !qfuse_alloc(context, 1));
  qfuse_context_reset(context);
  EXPECT_TRUE(qfuse_context_status(context) == QFUSE_OK &&
              runtime.message().empty());
}

TEST(Failure, OfBadOptions) {
  qfuse_model *model = nullptr;
  qfuse_model_options options = {};
  EXPECT_TRUE(qfuse_model_create(&options, &model) == QFUSE_INVALID_ARGUMENT);
  options.size = sizeof(options);
  options.threads = QFUSE_MAX_THREADS + 1;
  EXPECT_TRUE(qfuse_model_create(&options, &model) == QFUSE_INVALID_ARGUMENT &&
              !model);
  EXPECT_TRUE(qfuse_copy(nullptr, nullptr, nullptr, nullptr) ==
              QFUSE_OUT_OF_MEMORY);
}
