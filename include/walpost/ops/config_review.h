// Every fault of a config, and what can still be tried on the servers in spite of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walpost/ops/connector.h"

namespace walpost {

// The parts of a config that a fault has touched. A check of one would judge settings that nobody
// wrote, and could send a password to another server, or with less protection than was meant.
struct Doubts {
  bool database = false;    // How to reach it and log in.
  bool brokers = false;     // Likewise.
  bool own_topics = false;  // Their names.
  bool slot = false;        // Its name, and the snapshot.
  bool capture = false;     // Which tables and operations are published and captured.
  bool chain = false;       // `connector` has only the transforms before the first faulty one.
  bool records = false;     // What a table must have for its rows to become records.
};

struct ConfigReview {
  // The message without any value that a posted config took from a provider.
  std::string Redact(absl::string_view message) const;

  std::vector<std::string> faults;  // Each names its key in backquotes, if one is to blame.
  std::vector<std::string> warnings;
  // If there are faults, it lacks the keys at fault and must not run, and it has no `source` or no
  // `sink` where there is doubt. Null if the faults leave too little of it.
  std::unique_ptr<Connector> connector;
  Doubts doubts;
  Properties references;  // See CheckReferences().
};

// An error if the config cannot be read at all, or a secret store does not answer.
absl::StatusOr<ConfigReview> ReviewConfig(ConfigSources sources, const Clock& clock);

}  // namespace walpost
