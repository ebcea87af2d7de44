#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/memo.h"
#include "walpost/base/regex.h"
#include "walpost/config/options.h"
#include "walpost/model/record.h"

namespace walpost {

// Which records a transform applies to. By default, all.
class Predicate {
 public:
  // Reads `predicate` and `negate` from a transform's options, and the predicate that they name
  // from the connector's. A failure is a config fault.
  static absl::StatusOr<Predicate> Read(const Options& transform, const Options& connector);

  // The answer for all records of a shape, if it is the same for all of them.
  std::optional<bool> ForShape(const Shape& shape) const;

  // The answer for all records of a topic, if it is the same for all of them. An unset topic stands
  // for any topic.
  std::optional<bool> ForTopic(std::optional<absl::string_view> topic) const;

  // The answer for a record whose shape gives none.
  absl::StatusOr<bool> ForRecord(const Record& record);

 private:
  enum class Kind { kAlways, kTopic, kHeader, kTombstone };

  Kind kind_ = Kind::kAlways;
  bool negate_ = false;
  std::string header_;
  Regex topic_;
  Memo<bool> topics_;
};

}  // namespace walpost
