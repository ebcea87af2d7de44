#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "walpost/config/options.h"

namespace walpost {

// A record that a table's newest row would become.
struct RecordPreview {
  using Bytes = std::optional<std::string>;

  std::string table;
  std::string topic;
  std::optional<int> partition;  // Unknown without a key, or before the topic exists.
  Bytes key;
  std::vector<std::pair<std::string, Bytes>> headers;
  Bytes value;
};

// The findings of `walpost check`.
class Report {
 public:
  enum class Level { kPass, kNote, kWarn, kFail };

  struct Finding {
    Level level;
    std::string subject;
    std::string message;
  };

  void Add(Level level, absl::string_view subject, absl::string_view message);
  // Whether `status` is OK. If not, it is added as a failure.
  bool Passes(absl::string_view subject, const absl::Status& status);
  void Add(RecordPreview preview) { previews_.push_back(std::move(preview)); }
  // Shown in JSON only. It must hold no secret.
  void SetConfig(Properties config) { config_ = std::move(config); }
  bool has_failures() const;

  const std::vector<Finding>& findings() const { return findings_; }
  const std::vector<RecordPreview>& previews() const { return previews_; }
  const Properties& config() const { return config_; }

 private:
  std::vector<Finding> findings_;
  std::vector<RecordPreview> previews_;
  Properties config_;
};

}  // namespace walpost
