#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/ops/checks.h"
#include "walpost/ops/invocation.h"

namespace walpost {
namespace {

RecordPreview::Bytes Owned(NullableBytes bytes) {
  return bytes ? RecordPreview::Bytes(*bytes) : std::nullopt;
}

class RecordCheck {
 public:
  using enum Report::Level;

  RecordCheck(Connector& connector, Report::Level bad_row, Report& report)
      : connector_(connector),
        kafka_(connector.settings.kafka),
        bad_row_(bad_row),
        report_(report) {
    provenance_.commit_time_us = provenance_.now_us = connector.clock.WallTimeUs();
  }

  void AddRows(const Table& table, const std::vector<StoredRow>& rows) {
    const std::unique_ptr<Plan> plan = connector_.pipeline->Compile(table);
    bool told = false;
    for (const StoredRow& row : rows) {
      std::vector<Cell> cells;
      for (const auto& text : row) cells.push_back(text ? Cell::Text(*text) : Cell::Null());
      const Change change = {.after = cells};
      const Output output = plan->Process(change, provenance_);
      if (HoldsStream(output.status()) && !std::exchange(told, true)) {
        report_.Add(bad_row_, "rows",
                    absl::StrCat("the row ", plan->EventId(change), " of ", table.QualifiedName(),
                                 " is a bad event: ", output.status().message()));
      }
      for (const EncodedRecord& record : output.value_or(std::span<const EncodedRecord>())) {
        Note(record);
        if (&row == rows.data()) AddPreview(table, record);
      }
    }
  }

  void AddHeartbeat() {
    if (connector_.settings.heartbeat_interval == absl::ZeroDuration()) return;
    const Output output = connector_.pipeline->Heartbeat(provenance_);
    for (const EncodedRecord& record : output.value_or(std::span<const EncodedRecord>()))
      Note(record);
  }

  void CheckTopics() {
    // The principal need not be allowed to ask.
    broker_ = connector_.sink->DescribeBroker().value_or(BrokerFacts{});
    for (auto& [name, topic] : topics_) {
      const absl::StatusOr<TopicFacts> facts = connector_.sink->Describe(name);
      if (absl::IsNotFound(facts.status())) {
        CheckMissingTopic(name, topic);
      } else if (report_.Passes("topic", facts.status())) {
        topic.partitions = facts->partitions;
        report_.Add(kPass, "topic", absl::StrCat(name, " has ", facts->partitions, " partitions"));
        CheckSize(name, topic, facts->max_batch_bytes);
      }
    }
    if (!size_finding_) {
      report_.Add(kPass, "size",
                  absl::StrCat("a record may have up to ", kafka_.max_request_bytes,
                               " bytes (producer.override.max.request.size)"));
    }
  }

  void ReportPreviews() {
    for (RecordPreview& preview : previews_) {
      const int partitions = topics_[preview.topic].partitions;
      if (!preview.partition && preview.key && partitions > 0)
        preview.partition = PartitionOfKey(*preview.key, partitions);
      report_.Add(std::move(preview));
    }
  }

 private:
  struct SampledTopic {
    size_t largest_bytes = 0;
    int partitions = 0;
  };

  void Note(const EncodedRecord& record) {
    size_t& largest = topics_[std::string(record.topic)].largest_bytes;
    largest = std::max(largest, WireBytes(record));
  }

  void AddPreview(const Table& table, const EncodedRecord& record) {
    RecordPreview& preview =
        previews_.emplace_back(RecordPreview{.table = table.QualifiedName(),
                                             .topic = std::string(record.topic),
                                             .partition = record.partition,
                                             .key = Owned(record.key),
                                             .value = Owned(record.value)});
    for (const EncodedHeader& header : record.headers)
      preview.headers.emplace_back(std::string(header.name), Owned(header.value));
  }

  std::string BrokersOption() const {
    return " --bootstrap-server " + ShellArgument(kafka_.client.at("bootstrap.servers"));
  }

  void CheckMissingTopic(const std::string& name, const SampledTopic& topic) {
    const auto group = absl::c_find_if(kafka_.topic_creation, [&](const TopicCreationGroup& group) {
      return group.topics.Allows(name);
    });
    const std::string cure =
        absl::StrCat("run `kafka-topics.sh --create --topic ", name, BrokersOption(),
                     "`, or set topic.creation.default.partitions and "
                     "topic.creation.default.replication.factor");
    std::optional<size_t> limit_bytes = broker_.max_batch_bytes;
    if (group != kafka_.topic_creation.end()) {
      report_.Add(kPass, "topic", absl::StrCat("walpost will create ", name));
      const auto own = group->config.find("max.message.bytes");
      if (size_t bytes = 0; own != group->config.end() && absl::SimpleAtoi(own->second, &bytes))
        limit_bytes = bytes;
    } else if (!broker_.creates_topics) {
      report_.Add(kWarn, "topic",
                  absl::StrCat(name, " does not exist. Unless the brokers create topics, ", cure));
    } else if (*broker_.creates_topics) {
      report_.Add(kPass, "topic", absl::StrCat("the brokers will create ", name));
    } else {
      report_.Add(kFail, "topic",
                  absl::StrCat(name, " does not exist, and the brokers create no topics: ", cure));
    }
    CheckSize(name, topic, limit_bytes);
  }

  void CheckSize(const std::string& name, const SampledTopic& topic,
                 std::optional<size_t> limit_bytes) {
    const auto producer_bytes = static_cast<size_t>(kafka_.max_request_bytes);
    if (topic.largest_bytes > producer_bytes) {
      size_finding_ = true;
      report_.Add(
          bad_row_, "size",
          absl::StrCat("a record for ", name, " has ", topic.largest_bytes,
                       " bytes, over the producer's limit of ", producer_bytes,
                       "; set producer.override.max.request.size=", 2 * topic.largest_bytes));
    }
    if (!limit_bytes || *limit_bytes >= std::max(producer_bytes, topic.largest_bytes)) return;
    size_finding_ = true;
    // The topic's limit applies after compression.
    const auto codec = kafka_.producer.find("compression.type");
    const bool too_large = topic.largest_bytes > *limit_bytes &&
                           (codec == kafka_.producer.end() || codec->second == "none");
    report_.Add(
        too_large ? bad_row_ : kWarn, "size",
        absl::StrCat(
            name, " takes records of up to ", *limit_bytes, " bytes, and ",
            too_large ? absl::StrCat("one has ", topic.largest_bytes)
                      : absl::StrCat("the producer allows ", producer_bytes),
            "; run `kafka-configs.sh --alter --topic ", name, " --add-config max.message.bytes=",
            topic.largest_bytes > producer_bytes ? 2 * topic.largest_bytes : producer_bytes,
            BrokersOption(), "`"));
  }

  Connector& connector_;
  const KafkaSettings& kafka_;
  Report::Level bad_row_;
  Report& report_;
  Provenance provenance_;
  BrokerFacts broker_;
  std::map<std::string, SampledTopic> topics_;
  std::vector<RecordPreview> previews_;
  bool size_finding_ = false;
};

}  // namespace

void CheckRecords(Connector& connector, const DatabaseSample& sample, bool brokers_answer,
                  Report::Level bad_row, Report& report) {
  RecordCheck check(connector, bad_row, report);
  for (size_t i = 0; i < sample.newest_rows.size(); ++i)
    check.AddRows(sample.tables[i], sample.newest_rows[i]);
  check.AddHeartbeat();
  if (brokers_answer) check.CheckTopics();
  check.ReportPreviews();
}

}  // namespace walpost
