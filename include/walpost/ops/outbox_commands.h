// The commands that work on an outbox's rows. Times are as people typed them; empty means none.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "walpost/ops/connector.h"
#include "walpost/ops/prune.h"
#include "walpost/ops/replay.h"
#include "walpost/ops/verify.h"
#include "walpost/ops/verify_tables.h"

namespace walpost {

struct VerifyArguments {
  std::string since;
  std::string until;
  int64_t most_listed = 100;
  bool repair = false;
  bool yes = false;
  bool show_values = false;
  std::vector<std::string> tables;
};

struct ReplayArguments {
  std::vector<std::string> ids;
  std::vector<std::string> keys;
  std::vector<std::string> types;
  std::vector<std::string> aggregate_types;
  std::string since;
  std::string until;
  bool dead_letters = false;
  std::string topic;
  int64_t rate = 1000;
  bool yes = false;
};

struct PruneArguments {
  std::string older_than;
  int64_t batch_rows = 1000;
  bool yes = false;
};

struct VerifyOutcome {
  bool ok() const { return (!outboxes || outboxes->ok()) && (!tables || tables->ok()); }

  VerifyArguments arguments;
  TimeRange range;
  std::optional<Verification> outboxes;
  std::optional<TableVerification> tables;
  std::vector<std::string> notes;
};

struct ReplayOutcome {
  ReplayReport report;
  bool acted = false;
  bool ok = false;  // All that was asked for was sent, or would be.
};

struct PruneOutcome {
  PruneRequest request;
  PruneReport report;
};

absl::StatusOr<VerifyOutcome> RunVerify(Connector& connector, const VerifyArguments& arguments,
                                        const ProgressListener& progress);
absl::StatusOr<ReplayOutcome> RunReplay(Connector& connector, const ReplayArguments& arguments,
                                        const ProgressListener& progress);
absl::StatusOr<PruneOutcome> RunPrune(Connector& connector, const PruneArguments& arguments,
                                      const ProgressListener& progress);

}  // namespace walpost
