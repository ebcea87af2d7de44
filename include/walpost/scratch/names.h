#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace walpost {

// The names of all that one run of `drill` or `bench` creates. Neither a slot nor a topic can carry
// a comment, so the name itself shows who made it: its id is a hash of the connector, a random
// part, and a checksum of the two. A name that merely looks alike is never taken for one.
class ScratchNames {
 public:
  static constexpr char kSqlPrefix[] = "walpost_scratch_";
  static constexpr char kTopicPrefix[] = "walpost-scratch.";

  // `connector` is any text that no other connector of the Kafka cluster has.
  ScratchNames(absl::string_view connector, uint32_t random);
  static std::optional<ScratchNames> OfSqlName(absl::string_view name);
  static std::optional<ScratchNames> OfTopic(absl::string_view topic);

  bool IsOf(absl::string_view connector) const;

  // The schema, the publication, the slot and the sessions' application_name.
  std::string sql_name() const { return kSqlPrefix + id_; }
  std::string events_topic() const { return kTopicPrefix + id_ + ".events"; }
  // Also the transactional id.
  std::string position_topic() const { return kTopicPrefix + id_ + ".position"; }
  // It is never created, since the scratch connector tolerates no bad event.
  std::string dead_letter_topic() const { return kTopicPrefix + id_ + ".dead-letters"; }

 private:
  ScratchNames() = default;
  static std::optional<ScratchNames> OfId(absl::string_view id);

  std::string id_;
};

}  // namespace walpost
