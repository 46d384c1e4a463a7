//===- LifetimeTest.cpp - Tests of caches, memory and records -------------===//

#include "Harness.h"

#include <cstdio>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using namespace test;

static void multiply(Runtime &runtime, int64_t rows, const Tensor &weights) {
  runtime.run(qfuse_matmul, "matmul at=dense 1",
              Tensor({rows, weights.shape[0]}), weights.constant(), Tensor(),
              Tensor(), Tensor({rows, weights.shape[1]}));
}

TEST(Lifetime, SecondCallMakesNothing) {
  Runtime runtime;
  Tensor matrix({40, 24}), filters({16, 16, 3, 3});
  auto infer = [&] {
    multiply(runtime, 9, matrix);
    runtime.run(qfuse_conv, "conv", Tensor({1, 16, 16, 16}), filters.constant(),
                Tensor(), Tensor(), Tensor({1, 14, 14, 16}));
    Shape counts;
    for (int counter :
         {QFUSE_COUNTER_PLANS_CREATED, QFUSE_COUNTER_WEIGHTS_PACKED,
          QFUSE_COUNTER_PRIMITIVES_CREATED, QFUSE_COUNTER_ALLOCATIONS})
      counts.push_back(runtime.counter(counter));
    return counts;
  };
  Shape first = infer();
  EXPECT_TRUE(first[0] == 2 && first[1] == 2 &&
              first[2] == (usingOneDNN() ? 2 : 0));
  EXPECT_TRUE(infer() == first);
  EXPECT_TRUE(runtime.ran(usingOneDNN() ? "onednn:" : "qfuse:"));
}

TEST(Lifetime, NewLengthsRepackNothing) {
  Runtime runtime;
  Tensor matrix({64, 96});
  for (int64_t rows : {1, 2, 17, 128, 700})
    multiply(runtime, rows, matrix);
  EXPECT_TRUE(runtime.counter(QFUSE_COUNTER_WEIGHTS_PACKED) == 1);
}

TEST(Lifetime, CachesAreBounded) {
  Runtime runtime;
  Tensor matrix({2, 60});
  for (int64_t length = 1; length <= 60; ++length) {
    Tensor row({1, length});
    runtime.run(qfuse_layer_norm, "layer_norm epsilon=1", row, Tensor(),
                Tensor(), row);
    matrix.shape[1] = length;
    if (length < 40)
      multiply(runtime, 1, matrix);
  }
  // Each of the two call sites keeps those that it used last.
  EXPECT_EQ(runtime.counter(QFUSE_COUNTER_PRIMITIVES_CACHED),
            usingOneDNN() ? 32 : 0);
  EXPECT_TRUE(runtime.counter(QFUSE_COUNTER_WEIGHTS_PACKED) < 10);
}

TEST(Lifetime, OriginalWeightsAreReleased) {
  constexpr int64_t side = 256, bytes = side * side * 4;
  for (int64_t release :
       {QFUSE_WEIGHT_KEEP, QFUSE_WEIGHT_MAPPED, QFUSE_WEIGHT_DISPOSABLE}) {
    std::vector<float> ones(side * side, 1);
    std::FILE *file = std::tmpfile();
    EXPECT_TRUE(write(fileno(file), ones.data(), bytes) == bytes);
    void *mapped =
        mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    auto *data = release == QFUSE_WEIGHT_MAPPED ? static_cast<float *>(mapped)
                                                : ones.data();
    Runtime runtime(1, {{data, bytes, release}});
    EXPECT_TRUE(qfuse_weights(runtime.context)[0] == data);

    int64_t extents[] = {side, side}, transposed[] = {1, side};
    qfuse_tensor weights = {data, QFUSE_F32, QFUSE_TENSOR_CONSTANT,
                            2,    extents,   nullptr};
    Tensor lhs = Tensor({1, side}).fill([](Index) { return 1; }),
           out({1, side});
    for (int call = 0; call < 2; ++call) {
      runtime.run(qfuse_matmul, "matmul", lhs, &weights, Tensor(), Tensor(),
                  out);
      runtime.check(out, [](Index) { return side; });
    }
    bool disposed = release == QFUSE_WEIGHT_DISPOSABLE && !usingOneDNN();
    EXPECT_TRUE((runtime.counter(QFUSE_COUNTER_RELEASED_BYTES) >= bytes / 2) ==
                (disposed || release == QFUSE_WEIGHT_MAPPED));
    EXPECT_TRUE(data[side * side / 2] == (disposed ? 0 : 1));
    // A broken promise is an error, not a product with zeros.
    weights.strides = transposed;
    EXPECT_TRUE(runtime.attempt(qfuse_matmul, "matmul", lhs, &weights, Tensor(),
                                Tensor(), out) ==
                (disposed ? QFUSE_INVALID_ARGUMENT : QFUSE_OK));
    munmap(mapped, bytes);
    std::fclose(file);
  }
}

TEST(Lifetime, AMappedWeightDoesNotComeBackWithItsNeighbour) {
  constexpr int64_t rows = 10, columns = 1024, count = 8;
  constexpr int64_t bytes = rows * columns * sizeof(float);
  std::vector<float> ones(count * rows * columns, 1);
  std::FILE *file = std::tmpfile();
  ASSERT_EQ(write(fileno(file), ones.data(), count * bytes), count * bytes);
  auto *mapped = static_cast<char *>(
      mmap(nullptr, count * bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0));
  std::vector<qfuse_weight> table;
  for (int64_t i = 0; i < count; ++i)
    table.push_back({mapped + i * bytes, bytes, QFUSE_WEIGHT_MAPPED});
  Runtime runtime(1, table);
  for (int64_t i = 0; i < count; ++i) {
    // How far a fault reaches depends on the system, so this stands in for it.
    EXPECT_EQ(*reinterpret_cast<volatile float *>(mapped), 1);
    int64_t extents[] = {rows, columns};
    qfuse_tensor weights = {mapped + i * bytes,
                            QFUSE_F32,
                            QFUSE_TENSOR_CONSTANT,
                            2,
                            extents,
                            nullptr};
    runtime.run(qfuse_matmul, "matmul", Tensor({1, rows}), &weights, Tensor(),
                Tensor(), Tensor({1, columns}));
  }

  // Each page has a word there, whose top bit says whether it is present.
  std::FILE *pagemap = std::fopen("/proc/self/pagemap", "rb");
  int64_t page = sysconf(_SC_PAGESIZE);
  std::vector<int64_t> words(count * bytes / page);
  int64_t size = words.size() * sizeof(int64_t);
  ASSERT_EQ(pread(fileno(pagemap), words.data(), size,
                  uintptr_t(mapped) / page * sizeof(int64_t)),
            size);
  for (int64_t word : words)
    EXPECT_GE(word, 0);
  std::fclose(pagemap);
  munmap(mapped, count * bytes);
  std::fclose(file);
}

TEST(Lifetime, WeightsStayWhileOneDNNMayNeedThem) {
  // Groups so narrow go to oneDNN, except for an image with no pixels.
  Tensor weights({512, 2, 3});
  weights.fill([](Index) { return 1; });
  const qfuse_tensor *record = weights;
  Runtime runtime(1,
                  {{record->data, 512 * 2 * 3 * 4, QFUSE_WEIGHT_DISPOSABLE}});
  for (int64_t width : {0, 1}) {
    Tensor out({1, width + 2, 512});
    runtime.run(qfuse_conv, "conv groups=256 padding=2,2",
                Tensor({1, width, 512}).fill([](Index) { return 1; }),
                weights.constant(), Tensor(), Tensor(), out);
    runtime.check(out, [&](Index) { return 2 * width; });
  }
}

TEST(Lifetime, LayersThatShareAPlanKeepTheirPrimitives) {
  Runtime runtime;
  std::vector<Tensor> layers;
  for (int64_t columns = 1; columns <= 20; ++columns)
    layers.emplace_back(Shape{4, columns});
  for (int call = 0; call < 2; ++call)
    for (const Tensor &weights : layers)
      multiply(runtime, 2, weights);
  EXPECT_EQ(runtime.counter(QFUSE_COUNTER_PRIMITIVES_CREATED),
            usingOneDNN() ? 20 : 0);
}

TEST(Lifetime, ArenaLevelsOff) {
  Runtime runtime;
  int64_t settled = 0;
  for (int call = 0; call < 2000; ++call) {
    qfuse_context_reset(runtime.context);
    std::vector<std::pair<char *, int64_t>> live;
    for (int step = 0; step < 12; ++step) {
      int64_t bytes = randomInt(0, 1 << 18) * (call % 200 == 0 ? 64 : 1);
      auto *block = static_cast<char *>(qfuse_alloc(runtime.context, bytes));
      EXPECT_TRUE(block && reinterpret_cast<uintptr_t>(block) % 64 == 0);
      for (auto [other, size] : live)
        EXPECT_TRUE(block + bytes <= other || other + size <= block);
      live.emplace_back(block, bytes);
      if (oneIn(2)) {
        auto victim = live.begin() + randomInt(0, live.size() - 1);
        qfuse_free(runtime.context, victim->first);
        live.erase(victim);
      }
    }
    settled = runtime.counter(QFUSE_COUNTER_ALLOCATIONS);
  }
  // It shrinks after the first large call, and then knows better.
  EXPECT_TRUE(settled >= 2 && settled <= 8);
  qfuse_context_destroy(std::exchange(runtime.context, nullptr));
  EXPECT_TRUE(runtime.counter(QFUSE_COUNTER_TEMPORARY_BYTES) == 0);
}

TEST(Lifetime, ArenaShrinks) {
  Runtime runtime;
  auto call = [&](int64_t bytes, int times) {
    while (times--) {
      EXPECT_TRUE(qfuse_alloc(runtime.context, bytes));
      qfuse_context_reset(runtime.context);
    }
    return runtime.counter(QFUSE_COUNTER_TEMPORARY_BYTES);
  };
  constexpr int64_t small = 1 << 20, large = 256 << 20;
  int64_t usual = call(small, 10);
  EXPECT_TRUE(call(large, 1) > large && call(small, 3) > large);
  EXPECT_TRUE(call(small, 7) == usual);
  // That was too soon, by a gap of 11 calls.
  EXPECT_TRUE(call(large, 1) > large && call(small, 21) > large);
  EXPECT_TRUE(call(small, 2) == usual);
}

TEST(Lifetime, OutputsOutliveTheModel) {
  qfuse_tensor output = {};
  int64_t extents[] = {2, 3};
  EXPECT_TRUE(qfuse_output_alloc(Runtime().context, QFUSE_I64, 2, extents,
                                 &output) == QFUSE_OK);
  EXPECT_TRUE(output.extents != extents && output.extents[1] == 3 &&
              output.strides[0] == 3);
  EXPECT_TRUE(reinterpret_cast<uintptr_t>(output.data) % 64 == 0);
  std::memset(output.data, 0, 6 * sizeof(int64_t));
  qfuse_output_free(&output);
  EXPECT_TRUE(!output.data);
  qfuse_output_free(&output);
}

TEST(Lifetime, RecordsAndProfile) {
  Runtime runtime;
  Tensor matrix({8, 4});
  qfuse_context_set_profiling(runtime.context, 1);
  multiply(runtime, 5, matrix);
  multiply(runtime, 5, matrix);
  runtime.run(qfuse_matmul, "matmul at=transposed",
              Tensor({8, 5}).permuted({1, 0}), matrix, Tensor(), Tensor(),
              Tensor({5, 4}));
  qfuse_parallel_for_at(
      runtime.context, 1, 1, [](void *, int64_t, int64_t) {}, nullptr, "add");

  std::vector<qfuse_kernel_record> records = runtime.records();
  EXPECT_TRUE(records.size() == 2 &&
              records[0].location == std::string("dense 1"));
  EXPECT_TRUE(!(records.at(0).flags & QFUSE_KERNEL_REORDERED));
  EXPECT_TRUE(records.at(1).flags & QFUSE_KERNEL_REORDERED);
  int64_t count = 0;
  const qfuse_profile_event *events =
      qfuse_context_profile(runtime.context, &count);
  EXPECT_TRUE(count == 4 && events[3].kernel->op == std::string("loop"));
  EXPECT_TRUE(events[0].operations == 2 * 5 * 8 * 4 &&
              events[0].bytes == 4 * (40 + 32 + 20));
  EXPECT_TRUE(events[0].duration_ns > 0 &&
              events[1].start_ns > events[0].start_ns);
}
