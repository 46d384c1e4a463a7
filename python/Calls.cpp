//===- Calls.cpp - Calling the C API so that Ctrl-C works -----------------===//

#include "Calls.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <pthread.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace nb = nanobind;
using namespace qfuse::python;

/// The pieces of work that have begun and not ended, on any thread.
static std::atomic<int> underWay = 0;
static std::atomic<bool> isExiting = false;

/// Python waits neither for daemon threads nor for interrupted jobs, but the
/// globals of LLVM and oneDNN must outlive their work.
static void endWork() {
  isExiting = true;
  while (underWay > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  isExiting = false;
}

void qfuse::python::prepareForExit() {
  if (Py_AtExit(endWork) != 0)
    std::atexit(endWork);
  pthread_atfork(nullptr, nullptr, [] { underWay = 0; });
}

namespace {

/// As nb::gil_scoped_release, which aborts if Python is exiting.
struct WithoutGIL {
  ~WithoutGIL() {
    try {
      PyEval_RestoreThread(state);
    } catch (...) {
      // Before 3.14, Python ends a daemon thread here by unwinding its stack.
      while (true)
        pause();
    }
  }

  PyThreadState *state = PyEval_SaveThread();
};

struct EndOfWork {
  ~EndOfWork() { --underWay; }
};

struct Outcome {
  static Outcome of(const Work &work, qfuse_interrupt_check check, void *user) {
    qfuse_set_interrupt_check(check, user);
    qfuse_status status = work();
    qfuse_set_interrupt_check(nullptr, nullptr);
    return {status, status == QFUSE_OK ? "" : qfuse_last_error()};
  }

  void check() const {
    if (status != QFUSE_OK)
      throw Error(message);
  }

  qfuse_status status;
  std::string message;
};

} // namespace

//===----------------------------------------------------------------------===//
// On the calling thread
//===----------------------------------------------------------------------===//

static thread_local bool insideHandler = false;

static int32_t runSignalHandlers(void *user) {
  auto &raised = *static_cast<std::exception_ptr *>(user);
  if (!raised && gettid() == getpid()) {
    nb::gil_scoped_acquire held;
    insideHandler = true;
    if (PyErr_CheckSignals() != 0)
      raised = std::make_exception_ptr(nb::python_error());
    insideHandler = false;
  }
  return raised || isExiting;
}

void qfuse::python::callHere(const Work &work) {
  std::exception_ptr raised;
  Outcome outcome;
  ++underWay;
  {
    WithoutGIL released;
    EndOfWork end;
    auto run = [&] { outcome = Outcome::of(work, runSignalHandlers, &raised); };
    // A handler may run a model, but its thread is in the middle of a call.
    if (insideHandler)
      std::thread(run).join();
    else
      run();
  }
  if (raised)
    std::rethrow_exception(raised);
  outcome.check();
}

//===----------------------------------------------------------------------===//
// On a thread of its own
//===----------------------------------------------------------------------===//

namespace {

class Job {
public:
  Job(Work work, std::shared_ptr<void> borrowed)
      : work(std::move(work)), borrowed(std::move(borrowed)) {
    ++underWay;
    // The compiler recurses, and the default stack may be as small as 2 MiB.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 32 << 20);
    started = pthread_create(&thread, &attributes, run, this) == 0;
    pthread_attr_destroy(&attributes);
    if (!started) {
      WithoutGIL released;
      run(this);
    }
  }

  ~Job() {
    if (started)
      pthread_join(thread, nullptr);
  }

  bool endsWithin(int milliseconds) const {
    return outcome.wait_for(std::chrono::milliseconds(milliseconds)) ==
           std::future_status::ready;
  }

private:
  static void *run(void *self) {
    EndOfWork end;
    Job &job = *static_cast<Job *>(self);
    auto isInterrupted = [](void *job) -> int32_t {
      return static_cast<Job *>(job)->interrupted || isExiting;
    };
    Outcome outcome = Outcome::of(job.work, isInterrupted, self);
    job.work = nullptr;
    job.promise.set_value(std::move(outcome));
    return nullptr;
  }

  Work work;
  std::shared_ptr<void> borrowed;
  std::promise<Outcome> promise;
  pthread_t thread;
  bool started = false;

public:
  std::future<Outcome> outcome = promise.get_future();
  std::atomic<bool> interrupted = false;
  /// A forked child has no such thread.
  const pid_t process = getpid();
};

} // namespace

/// Interrupted jobs, guarded by the GIL. This is never destroyed, since
/// Python's objects cannot be once it has ended.
static std::vector<std::unique_ptr<Job>> &abandoned =
    *new std::vector<std::unique_ptr<Job>>;

static void forgetEnded() {
  // Releasing a Python object may let another thread in, so that comes last.
  std::vector<std::unique_ptr<Job>> ended, others;
  for (std::unique_ptr<Job> &job : abandoned)
    (job->process == getpid() && job->endsWithin(0) ? ended : others)
        .push_back(std::move(job));
  abandoned = std::move(others);
}

void qfuse::python::callAside(Work work, std::shared_ptr<void> borrowed,
                              const std::function<void()> &meanwhile) {
  forgetEnded();
  auto job = std::make_unique<Job>(std::move(work), std::move(borrowed));
  try {
    for (bool ended = false; !ended;) {
      {
        WithoutGIL released;
        ended = job->endsWithin(20);
      }
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
      if (meanwhile)
        meanwhile();
    }
  } catch (const std::exception &) {
    job->interrupted = true;
    abandoned.push_back(std::move(job));
    throw;
  }
  job->outcome.get().check();
}
