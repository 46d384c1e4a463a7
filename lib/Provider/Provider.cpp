//===- Provider.cpp - qfuse as ONNX Runtime's execution provider ----------===//

#include "Kernel.h"
#include "Partition.h"

#include <nlohmann/json.hpp>

using namespace qfuse::provider;

static constexpr char kName[] = "QFuseExecutionProvider";
/// ONNX Runtime files a provider's options among the session's, under this.
static constexpr std::string_view kOptionPrefix = "ep.qfuseexecutionprovider.";

static std::map<std::string, std::string>
findOptions(const OrtSessionOptions *session) {
  OrtKeyValuePairs *entries;
  Ort::ThrowOnError(
      Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  std::map<std::string, std::string> options;
  for (const auto &[key, value] :
       Ort::KeyValuePairs(entries).GetKeyValuePairs())
    if (key.rfind(kOptionPrefix, 0) == 0)
      options[key.substr(kOptionPrefix.size())] = value;
  return options;
}

namespace {

/// The provider of one session.
class Provider : public OrtEp {
public:
  Provider(const OrtSessionOptions *session, const OrtLogger *logger)
      : OrtEp{}, options(findOptions(session)), threads(options.threads),
        logger(logger) {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEp *) noexcept { return kName; };
    GetCapability = [](OrtEp *self, const OrtGraph *graph,
                       OrtEpGraphSupportInfo *claims) noexcept {
      return toStatus([&] { from(self).claim(graph, claims); });
    };
    Compile = [](OrtEp *self, const OrtGraph **graphs, const OrtNode **nodes,
                 size_t count, OrtNodeComputeInfo **kernels,
                 OrtNode **) noexcept {
      return toStatus([&] {
        for (size_t i = 0; i < count; ++i)
          kernels[i] = from(self).makeKernel(graphs[i], nodes[i]);
      });
    };
    // The kernels go with the provider.
    ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **,
                                 size_t) noexcept {};
    OnRunStart = [](OrtEp *self, const OrtRunOptions *) noexcept {
      return toStatus([&] {
        from(self).checkRequired();
        ++from(self).threads.runs;
      });
    };
    OnRunEnd = [](OrtEp *self, const OrtRunOptions *,
                  bool) noexcept -> OrtStatus * {
      --from(self).threads.runs;
      return nullptr;
    };
  }

private:
  static Provider &from(OrtEp *self) { return *static_cast<Provider *>(self); }

  void log(const std::string &message, bool warns = false) const {
    OrtLoggingLevel level = warns || options.explain ? ORT_LOGGING_LEVEL_WARNING
                                                     : ORT_LOGGING_LEVEL_INFO;
    Ort::ThrowOnError(Ort::GetApi().Logger_LogMessage(
        logger, level, message.c_str(), "qfuse", 0, kName));
  }

  void claim(const OrtGraph *handle, OrtEpGraphSupportInfo *claims) {
    claimed.clear();
    Graph graph(Ort::ConstGraph{handle});
    Partition parts = partition(graph, options);
    for (const auto &[reason, nodes] : parts.left)
      log("left '" + nodes[0]->name + "' (" + nodes[0]->op + ")" +
          (nodes.size() > 1
               ? " and " + std::to_string(nodes.size() - 1) + " more"
               : "") +
          ": " + reason);
    for (CompiledGroup &given : parts.groups) {
      auto group = std::make_shared<CompiledGroup>(std::move(given));
      std::vector<const OrtNode *> handles;
      for (const Node *node : group->nodes) {
        handles.push_back(node->handle);
        claimed[node->handle.GetId()] = group;
      }
      // After a wrong guess, the constants are needed to compile again.
      OrtNodeFusionOptions fusion = {
          ORT_API_VERSION,
          /*drop_constant_initializers=*/!group->blueprint.hasGuesses()};
      Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(
          claims, handles.data(), handles.size(), &fusion));
    }
  }

  Kernel *makeKernel(const OrtGraph *graph, const OrtNode *node) {
    std::vector<Ort::ConstNode> nodes = Ort::ConstGraph(graph).GetNodes();
    auto found = claimed.find(nodes.at(0).GetId());
    if (found == claimed.end() || found->second->nodes.size() != nodes.size())
      throw std::runtime_error("qfuse was given a group that it did not claim");
    const Executable &executable = found->second->executable;

    auto report = nlohmann::json::parse(
        qfuse_executable_program(executable.get())->report);
    std::string summary = "took " + std::to_string(nodes.size()) + " nodes";
    for (const auto &fusion : report["fused"].items()) {
      fused[fusion.key()] += fusion.value().get<int64_t>();
      summary += "; " + fusion.value().dump() + " " + fusion.key();
    }
    const nlohmann::json &cache = report["cache"];
    log(summary +
        (cache.is_object() && cache["hit"] ? "; from the cache" : ""));
    if (cache.contains("error"))
      log(cache["error"], /*warns=*/true);
    return &kernels.emplace_back(found->second->blueprint, executable,
                                 Ort::ConstNode(node), options, threads);
  }

  /// ONNX Runtime does not say which graph is the last that it offers, so this
  /// has to wait for a run.
  void checkRequired() const {
    for (const auto &[name, wanted] : options.required) {
      auto found = fused.find(name);
      int64_t got = found == fused.end() ? 0 : found->second;
      if (got < wanted)
        throw std::runtime_error("required " + std::to_string(wanted) + " " +
                                 name + " fusions, but got " +
                                 std::to_string(got));
    }
  }

  Options options;
  ThreadCount threads;
  const OrtLogger *logger;
  /// By the id of each node, for the graph that was offered last. The groups
  /// have outlived their nodes.
  std::unordered_map<size_t, std::shared_ptr<CompiledGroup>> claimed;
  std::deque<Kernel> kernels;
  std::map<std::string, int64_t> fused;
};

struct Factory : OrtEpFactory {
  Factory() : OrtEpFactory{} {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEpFactory *) noexcept { return kName; };
    GetVendor = [](const OrtEpFactory *) noexcept { return "qfuse"; };
    GetVendorId = [](const OrtEpFactory *) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory *) noexcept { return QFUSE_VERSION; };
    GetSupportedDevices = findCpu;
    CreateEp = [](OrtEpFactory *, const OrtHardwareDevice *const *,
                  const OrtKeyValuePairs *const *, size_t,
                  const OrtSessionOptions *session, const OrtLogger *logger,
                  OrtEp **provider) noexcept {
      return toStatus([&] { *provider = new Provider(session, logger); });
    };
    ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
      delete static_cast<Provider *>(provider);
    };
    // Tensors stay in ONNX Runtime's own CPU memory.
    CreateAllocator = [](OrtEpFactory *, const OrtMemoryInfo *,
                         const OrtKeyValuePairs *,
                         OrtAllocator **allocator) noexcept -> OrtStatus * {
      *allocator = nullptr;
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) noexcept {};
    CreateDataTransfer =
        [](OrtEpFactory *,
           OrtDataTransferImpl **transfer) noexcept -> OrtStatus * {
      *transfer = nullptr;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory *) noexcept { return false; };
  }

  static OrtStatus *findCpu(OrtEpFactory *self,
                            const OrtHardwareDevice *const *devices,
                            size_t count, OrtEpDevice **found, size_t room,
                            size_t *foundCount) noexcept {
    *foundCount = 0;
    for (size_t i = 0; i < count && room; ++i)
      if (Ort::ConstHardwareDevice(devices[i]).Type() ==
          OrtHardwareDeviceType_CPU) {
        OrtStatus *status = Ort::GetEpApi().CreateEpDevice(
            self, devices[i], nullptr, nullptr, found);
        *foundCount = !status;
        return status;
      }
    return nullptr;
  }
};

} // namespace

extern "C" __attribute__((visibility("default"))) OrtStatus *
CreateEpFactories(const char *, const OrtApiBase *base, const OrtLogger *,
                  OrtEpFactory **factories, size_t room, size_t *count) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api)
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "this ONNX Runtime is older than qfuse's provider needs");
  Ort::InitApi(api);
  static Factory factory;
  *count = room > 0;
  if (room > 0)
    factories[0] = &factory;
  return nullptr;
}

extern "C" __attribute__((visibility("default"))) OrtStatus *
ReleaseEpFactory(OrtEpFactory *) {
  return nullptr;
}
