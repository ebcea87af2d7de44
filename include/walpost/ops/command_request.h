// One of the commands that take a connector's name, as data. It is carried out on a loaded file, or
// sent to the relay, which carries it out on its own config.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "walpost/base/json.h"
#include "walpost/base/json_reader.h"
#include "walpost/feed/recover.h"
#include "walpost/ops/backfill.h"

namespace walpost {

struct CommandRequest {
  enum class Verb { kStatus, kSkip, kDecide, kRecover, kBackfill, kBackfillProgress };

  // `arguments` is an object, as ToJson() makes it. Any fault is InvalidArgument.
  static absl::StatusOr<CommandRequest> Read(absl::string_view verb, const JsonValue& arguments);
  Json ToJson() const;
  const char* verb_name() const;

  // False only if it changes nothing and runs no SQL of the caller's. `id` is then all that it has.
  bool needs_write_access() const;

  Verb verb = Verb::kStatus;
  std::string id;  // Of an event or a backfill.
  std::string table;
  std::string send_as;  // With none, the table's changes are left out.
  std::optional<Remedy> remedy;
  BackfillArguments backfill;
};

// Its flag, without the dashes.
const char* NameOf(Remedy remedy);

}  // namespace walpost
