// DropHeaders: removes every header of the given names.
#include "absl/algorithm/container.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"

namespace walpost {
namespace {

BoundStep BindDropHeaders(const Shape& input, const std::vector<std::string>& names) {
  const Schema headers = {.type = Type::kStruct, .fields = input.headers};
  Shape output = {input.key, input.value};
  std::vector<FieldReader> kept;
  for (size_t i = 0; i < input.headers.size(); ++i) {
    if (absl::c_linear_search(names, input.headers[i].name)) continue;
    output.headers.push_back(input.headers[i]);
    kept.emplace_back(headers, i, /*replace_nulls=*/false);
  }
  return MakeStep(std::move(output), [kept](Record& record, Arena& arena) {
    record.headers = Pick(kept, record.headers, 0, arena);
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Transform> MakeDropHeaders(const TransformConfig& config) {
  ASSIGN_OR_RETURN(const auto names, ReadRequiredList(config.options, "headers"));
  return Transform{.bind = [names](const Shape& input) { return BindDropHeaders(input, names); },
                   .usage = {.kind = Usage::Kind::kForwards, .uses_key = false}};
}

}  // namespace walpost
