// Any bytes, as a connector file in any format: they give a pipeline or a config fault. The file is
// judged offline, so the paths and variables that it names are never read.
#include <sys/mman.h>
#include <unistd.h>

#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/load.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {
namespace {

absl::Status LoadFuzzedFile(absl::string_view text) {
  static const int file = memfd_create("connector", 0);
  CHECK(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text));
  ASSIGN_OR_RETURN(
      const Settings settings,
      LoadSettings({.connector_path = absl::StrCat("/proc/self/fd/", file), .offline = true}));
  RETURN_IF_ERROR(Pipeline::Create(settings, "run").status());
  return ReviewUnreadKeys(settings).status();
}

void FuzzConfig(absl::string_view text) {
  SetLogLevel(LogLevel::kOff);
  ParseConnectorFile(text, "connector.yaml").IgnoreError();
  const absl::Status status = LoadFuzzedFile(text);
  CHECK(status.ok() || (absl::IsInvalidArgument(status) && !status.message().empty()));
}

}  // namespace
}  // namespace walpost

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  walpost::FuzzConfig({reinterpret_cast<const char*>(data), size});
  return 0;
}
