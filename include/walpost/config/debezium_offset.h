// The position that Debezium stored for a connector, as a takeover needs it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/json_reader.h"
#include "walpost/base/lsn.h"
#include "walpost/config/settings.h"

namespace walpost {

struct DebeziumOffset {
  // A table that an incremental snapshot has yet to finish.
  struct Unfinished {
    std::string table;
    std::string condition;
    std::string surrogate_key;
    std::string signal_id;
  };

  // Every transaction whose commit record starts before this was delivered. Zero if the offset
  // gives no such point.
  Lsn commit_lsn;
  bool snapshot_finished = false;
  std::vector<Unfinished> unfinished;  // In the order of reading.
};

// Whether a key of Connect's offset store is this connector's. If the config has no connector name,
// the keys of all connectors with its topic prefix match: trust none unless there is only one.
bool IsDebeziumOffsetKey(absl::string_view key, const Settings& settings);

// `value` is the newest one under that key. A tombstone means that there is no offset.
absl::StatusOr<DebeziumOffset> ParseDebeziumOffset(absl::string_view value);
absl::StatusOr<DebeziumOffset> ReadDebeziumOffset(const JsonValue& stored);

// Reads `settings.debezium_offsets.file`, as a standalone worker or Debezium Server writes it. No
// offset if the file is missing or holds none for this connector.
absl::StatusOr<std::optional<DebeziumOffset>> ReadDebeziumOffsetFile(const Settings& settings);

}  // namespace walpost
