// Any bytes, as a replication frame: the decoder refuses them or points only into them.
#include "walpost/base/status.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {
namespace {

void FuzzFrame(absl::string_view bytes) {
  static pgoutput::Decoder decoder;
  pgoutput::Frame frame;
  if (const absl::Status status = decoder.Decode(bytes, frame); !status.ok()) {
    CHECK(absl::IsDataLoss(status));
    return;
  }
  const auto check_inside = [&](absl::string_view part) {
    CHECK(part.empty() || (part.begin() >= bytes.begin() && part.end() <= bytes.end()));
  };
  if (const auto* row = std::get_if<pgoutput::Row>(&frame.message)) {
    for (const Cell& cell : row->change.before) check_inside(cell.text);
    for (const Cell& cell : row->change.after) check_inside(cell.text);
  } else if (const auto* message = std::get_if<LogicalMessage>(&frame.message)) {
    check_inside(message->prefix);
    check_inside(message->content);
  }
  // Every frame says where it ends, so no shorter one passes for whole.
  CHECK(!decoder.Decode(bytes.substr(0, bytes.size() - 1), frame).ok());
}

}  // namespace
}  // namespace walpost

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  walpost::FuzzFrame({reinterpret_cast<const char*>(data), size});
  return 0;
}
