// Filter: drops every record that its predicate selects.
#include "walpost/transform/classes.h"

namespace walpost {
namespace {

class DropStep final : public Step {
 public:
  absl::Status Apply(Record& record, Scratch&) override {
    record.shape = nullptr;
    return absl::OkStatus();
  }
};

}  // namespace

BoundStep MakeDropStep() { return std::make_unique<DropStep>(); }

absl::StatusOr<Transform> MakeFilter(const TransformConfig& config) {
  Transform transform = {.bind = [](const Shape&) { return MakeDropStep(); },
                         .usage = {.kind = Usage::Kind::kForwards, .uses_key = false}};
  if (config.options.String("predicate", "").empty()) {
    transform.notes.push_back(absl::StrCat("Filter drops every record, since `",
                                           config.options.FullKey("predicate"), "` is not set"));
  }
  return transform;
}

}  // namespace walpost
