//===- Options.cpp - ASan's settings beside uninstrumented libraries ------===//

/// LLVM's allocators poison memory in inline code, and the uninstrumented
/// libraries never lift that.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}
