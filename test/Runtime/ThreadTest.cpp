//===- ThreadTest.cpp - Tests of threads, fork and limits -----------------===//

#include "Core/CpuQuota.h"
#include "Harness.h"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace test;

namespace {
/// A few kernels, each large enough to use threads.
struct Network {
  Tensor image{{1, 24, 24, 32}}, filters = Tensor({32, 32, 3, 3}).constant();
  Tensor matrix = Tensor({32, 96}).constant();

  /// The results of one caller.
  struct Results {
    Tensor features{{1, 24, 24, 32}}, projected{{1, 24, 24, 96}},
        out{{1, 24, 24, 96}};
  };

  bool run(qfuse_context *context, const Results &results) const {
    // Copies, because a Tensor holds the record that a kernel is given.
    Network own = *this;
    const Tensor &projected = results.projected;
    qfuse_context_reset(context);
    qfuse_conv(context, qfuse_plan_get(context, "conv padding=1,1,1,1"),
               own.image, own.filters, nullptr, nullptr, results.features);
    qfuse_matmul(context, qfuse_plan_get(context, "matmul activation=tanh"),
                 results.features, own.matrix, nullptr, nullptr, projected);
    return qfuse_attention(context, qfuse_plan_get(context, "attention"),
                           projected, projected, projected, nullptr,
                           results.out) == QFUSE_OK;
  }
};
} // namespace

/// Whether `body` returns true in a forked child, which is killed if it hangs.
static bool holdsInChild(const std::function<bool()> &body) {
  pid_t child = fork();
  if (!child) {
    alarm(120);
    _exit(!body());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Threads, CoverALoopOnce) {
  struct Loop {
    qfuse_context *context;
    std::vector<std::atomic<int>> visits;
  };
  for (int threads : {1, 2, 5}) {
    for (int64_t count : {0, 1, 3, 1001}) {
      Runtime runtime(threads);
      Loop loop = {runtime.context, std::vector<std::atomic<int>>(count)};
      auto outer = [](void *closure, int64_t begin, int64_t end) {
        auto &loop = *static_cast<Loop *>(closure);
        auto inner = [](void *visits, int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i)
            ++static_cast<std::atomic<int> *>(visits)[i];
        };
        qfuse_parallel_for(loop.context, end - begin, INT64_MAX, inner,
                           &loop.visits[begin]);
      };
      EXPECT_TRUE(qfuse_parallel_for(runtime.context, count, 1 << 20, outer,
                                     &loop) == QFUSE_OK);
      for (std::atomic<int> &visits : loop.visits)
        EXPECT_TRUE(visits == 1);
    }
  }
}

TEST(Threads, ShareModels) {
  Network network;
  Runtime alone(2), shared(2), other(3);
  Network::Results expected;
  EXPECT_TRUE(network.run(alone.context, expected));
  std::vector<Network::Results> results(10);
  std::vector<std::thread> callers;
  for (size_t i = 0; i < results.size(); ++i)
    callers.emplace_back([&, i] {
      qfuse_context *context = nullptr;
      qfuse_context_create(i < 8 ? shared.model : other.model, &context);
      for (int call = 0; call < 3; ++call)
        network.run(context, results[i]);
      qfuse_context_destroy(context);
    });
  for (size_t i = 0; i < results.size(); ++i) {
    callers[i].join();
    alone.check(
        results[i].out, [&](Index at) { return expected.out[at]; },
        i < 8 ? 0 : 1e-3);
  }
  EXPECT_TRUE(shared.counter(QFUSE_COUNTER_WEIGHTS_PACKED) == 2);
}

TEST(Threads, DoNotChangeOurResults) {
  Network network;
  Network::Results expected, results;
  qfuse_model_options options = {sizeof(options), 1, QFUSE_KERNELS_AUTO, 0, 0,
                                 nullptr,         0};
  EXPECT_TRUE(network.run(Runtime(options).context, expected));
  for (int threads : {2, 3, 7}) {
    options.threads = threads;
    EXPECT_TRUE(network.run(Runtime(options).context, results));
    EXPECT_TRUE(results.out.sameBytesAs(expected.out));
  }
}

TEST(Threads, SurviveFork) {
  Network network;
  Runtime runtime(2);
  Network::Results expected, results;
  EXPECT_TRUE(network.run(runtime.context, expected));
  auto agrees = [&] {
    return network.run(runtime.context, results) &&
           results.out.sameBytesAs(expected.out);
  };
  EXPECT_TRUE(holdsInChild([&] { return agrees() && holdsInChild(agrees); }));
  EXPECT_TRUE(agrees());
}

TEST(Threads, HaveDefaultContexts) {
  qfuse_context *mine = qfuse_default_context();
  bool separate = false;
  std::thread([&] {
    qfuse_context *theirs = qfuse_default_context();
    separate = theirs != mine &&
               qfuse_context_model(theirs) == qfuse_context_model(mine);
  }).join();
  EXPECT_TRUE(separate && mine == qfuse_default_context());
}

#ifndef QFUSE_ADDRESS_SANITIZER
// The sanitizer itself cannot run within a limit on the address space.
TEST(Threads, AndMemoryMayBeRefused) {
  if (usingOneDNN())
    return;
  EXPECT_TRUE(holdsInChild([] {
    Network network;
    Network::Results results;
    Runtime runtime(200);
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    rlimit limit = {rlim_t(pages * getpagesize()), RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    bool refused = !network.run(runtime.context, results) &&
                   qfuse_context_status(runtime.context) == QFUSE_OUT_OF_MEMORY;
    // Enough for the buffers, but not for 200 stacks.
    limit.rlim_cur += 400 << 20;
    setrlimit(RLIMIT_AS, &limit);
    return refused && network.run(runtime.context, results);
  }));
}
#endif

TEST(Threads, FollowAffinity) {
  EXPECT_TRUE(holdsInChild([] {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    return !sched_setaffinity(0, sizeof(one), &one) &&
           qfuse_model_threads(Runtime(0).model) == 1;
  }));
}

TEST(Threads, FollowCgroupQuotas) {
  namespace fs = std::filesystem;
  std::string root = fs::temp_directory_path() / "qfuse-cgroup-XXXXXX";
  EXPECT_TRUE(mkdtemp(root.data()));
  auto write = [&](const std::string &path, const char *text) {
    fs::create_directories(fs::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  };
  EXPECT_TRUE(qfuse::rt::cgroupProcessors(root) == 0);
  write("/proc/self/cgroup", "0::/pod/app\n");
  write("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_TRUE(qfuse::rt::cgroupProcessors(root) == 0);
  write("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_TRUE(qfuse::rt::cgroupProcessors(root) == 3);
  write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_TRUE(qfuse::rt::cgroupProcessors(root) == 1);
  fs::remove_all(root);
}
