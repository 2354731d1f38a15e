// The part of NVIDIA's Sanitizer API that the race checker uses. $STAND_IN_SANITIZER makes it
// refuse a subscriber, stay silent, or fail to patch.

#include <sanitizer.h>

#include <cstdlib>
#include <string_view>

#include "tests/backends/preload/stand_in/patches.h"

namespace {

Sanitizer_CallbackFunc subscriber = nullptr;
void* subscriber_data = nullptr;

bool is_told_to(std::string_view what) {
  const char* told = std::getenv("STAND_IN_SANITIZER");
  return told != nullptr && told == what;
}

void tell_of_module(void* module) {
  const Sanitizer_ResourceModuleData data{.module = static_cast<CUmodule>(module), .pCubin = ""};
  subscriber(subscriber_data, SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED,
             &data);
}

const void* tell_of_launch(void* module, const char* kernel) {
  const void* patch_data = nullptr;
  const Sanitizer_LaunchData data{.module = static_cast<CUmodule>(module),
                                  .functionName = kernel,
                                  .hLaunch = reinterpret_cast<Sanitizer_LaunchHandle>(&patch_data)};
  subscriber(subscriber_data, SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &data);
  return patch_data;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-identifier-naming)

SanitizerResult sanitizerSubscribe(Sanitizer_SubscriberHandle*, Sanitizer_CallbackFunc callback,
                                   void* userdata) {
  subscriber = callback;
  subscriber_data = userdata;
  if (!is_told_to("stay-silent")) {
    gpufuzz::stand_in::on_module_load = tell_of_module;
    gpufuzz::stand_in::on_launch = tell_of_launch;
  }
  return is_told_to("refuse") ? SANITIZER_ERROR_MAX_LIMIT_REACHED : SANITIZER_SUCCESS;
}

SanitizerResult sanitizerEnableCallback(uint32_t, Sanitizer_SubscriberHandle,
                                        Sanitizer_CallbackDomain, Sanitizer_CallbackId) {
  return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerAddPatches(const void*, CUcontext) { return SANITIZER_SUCCESS; }

SanitizerResult sanitizerPatchInstructions(Sanitizer_InstructionId, CUmodule, const char*) {
  return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerPatchModule(CUmodule) {
  return is_told_to("fail-to-patch") ? SANITIZER_ERROR_UNKNOWN : SANITIZER_SUCCESS;
}

SanitizerResult sanitizerSetLaunchCallbackData(Sanitizer_LaunchHandle launch, CUfunction,
                                               Sanitizer_StreamHandle, const void* userdata) {
  *reinterpret_cast<const void**>(launch) = userdata;
  return SANITIZER_SUCCESS;
}

SanitizerResult sanitizerGetResultString(SanitizerResult, const char** str) {
  *str = "another tool has subscribed";
  return SANITIZER_SUCCESS;
}

// NOLINTEND(readability-named-parameter, readability-identifier-naming)
