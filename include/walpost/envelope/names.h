// The names of topics, schemas and fields.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/config/options.h"
#include "walpost/model/table.h"
#include "walpost/text/name_adjustment.h"

namespace walpost {

class Names {
 public:
  static absl::StatusOr<Names> Read(const Options& options, absl::string_view topic_prefix);

  std::string TableTopic(const Table& table) const;
  const std::string& heartbeat_topic() const { return heartbeat_topic_; }
  const std::string& transaction_topic() const { return transaction_topic_; }
  const std::string& message_topic() const { return message_topic_; }

  // `name`, made fit for Avro where the config asks for that.
  std::string SchemaName(absl::string_view name) const;
  std::string FieldName(absl::string_view name) const;

 private:
  std::string prefix_;
  std::string delimiter_;
  bool topic_has_schema_ = true;
  std::string heartbeat_topic_;
  std::string transaction_topic_;
  std::string message_topic_;
  NameAdjustment schemas_ = NameAdjustment::kNone;
  NameAdjustment fields_ = NameAdjustment::kNone;
};

}  // namespace walpost
