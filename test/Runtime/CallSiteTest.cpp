//===- CallSiteTest.cpp - Tests of plans and memref records ---------------===//

#include "Harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <thread>

using namespace test;

static thread_local int64_t locksTaken = 0;

/// Stands in front of libc's, to count the locks that the runtime takes.
extern "C" __attribute__((visibility("default"))) int
pthread_mutex_lock(pthread_mutex_t *mutex) noexcept {
  static thread_local int (*lock)(pthread_mutex_t *) = nullptr;
  if (!lock)
    lock = reinterpret_cast<decltype(lock)>(
        dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locksTaken;
  return lock(mutex);
}

TEST(CallSite, WarmCallTakesNoLock) {
  qfuse_model_options options = {};
  options.size = sizeof(options);
  options.threads = 1;
  options.kernels = QFUSE_KERNELS_OWN;
  Runtime runtime(options);
  Tensor input({9, 40}), weights = Tensor({40, 24}).constant(), out({9, 24});
  auto countLocks = [&] {
    int64_t before = locksTaken;
    runtime.run(qfuse_matmul, "matmul", input, weights, Tensor(), Tensor(),
                out);
    return locksTaken - before;
  };
  EXPECT_GT(countLocks(), 0);
  EXPECT_EQ(countLocks(), 0);
}

TEST(CallSite, LocationStandsBesideTheSpecOrInIt) {
  Runtime runtime;
  qfuse_context *context = runtime.context;
  qfuse_plan *plan = qfuse_plan_get_at(context, "copy", "a at=b");
  EXPECT_EQ(plan, qfuse_plan_get(context, "copy at=a at=b"));
  EXPECT_EQ(plan, qfuse_plan_get_at(context, "copy at=a at=b", ""));
  EXPECT_NE(plan, qfuse_plan_get_at(context, "copy", nullptr));
  EXPECT_EQ(qfuse_copy(context, plan, Tensor({2}), Tensor({3})),
            QFUSE_INVALID_ARGUMENT);
  EXPECT_EQ(runtime.message().substr(0, 16), "copy at a at=b: ");
}

TEST(CallSite, ThreadsAgreeOnPlansWhileTheTableGrows) {
  Runtime runtime;
  constexpr int sites = 3000;
  auto lookUp = [&](std::vector<qfuse_plan *> &plans) {
    qfuse_context *context = nullptr;
    ASSERT_EQ(qfuse_context_create(runtime.model, &context), QFUSE_OK);
    for (int site = 0; site < sites; ++site)
      plans.push_back(
          qfuse_plan_get_at(context, "copy", std::to_string(site).c_str()));
    qfuse_context_destroy(context);
  };
  std::vector<qfuse_plan *> first, second;
  std::thread other([&] { lookUp(first); });
  lookUp(second);
  other.join();
  EXPECT_TRUE(first == second);
  EXPECT_EQ(runtime.counter(QFUSE_COUNTER_PLANS_CREATED), sites);
}

TEST(CallSite, MemRefBecomesRecord) {
  int16_t data[8];
  struct {
    void *allocated, *aligned;
    int64_t offset, extents[2], strides[2];
  } dense = {nullptr, data, 0, {2, 3}, {3, 1}},
    transposed = {nullptr, data, 2, {3, 2}, {1, 3}};
  qfuse_tensor records[2];
  qfuse_tensor *next = qfuse_describe_ui16(records, 0, 2, &dense);
  EXPECT_EQ(qfuse_describe_i16(next, QFUSE_TENSOR_CONSTANT, 2, &transposed),
            records + 2);
  EXPECT_EQ(records[0].dtype, QFUSE_U16);
  EXPECT_EQ(records[0].strides, nullptr);
  EXPECT_EQ(records[1].data, data + 2);
  EXPECT_EQ(records[1].flags, uint32_t(QFUSE_TENSOR_CONSTANT));
  EXPECT_EQ(records[1].extents, transposed.extents);
  EXPECT_EQ(records[1].strides, transposed.strides);
}
