#include "walpost/kafka/producer_topics.h"

#include <algorithm>
#include <utility>

#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/kafka/header_lists.h"

namespace walpost {
namespace {

// Records without a key stay on one partition for this many bytes, to make fuller batches.
constexpr size_t kStickyBytes = 64 << 10;
// The brokers may well be away when topics confirm nothing, and the relay has other work.
constexpr absl::Duration kLongestSearch = absl::Milliseconds(500);

}  // namespace

int32_t ProducerTopic::ChoosePartition(const EncodedRecord& record, size_t size_bytes) {
  if (record.partition) return *record.partition;
  if (record.key)
    return PartitionOfKey({PointerTo(record.key), record.key->size()}, rules.facts.partitions);
  keyless_bytes += size_bytes;
  return static_cast<int32_t>(keyless_bytes / kStickyBytes % rules.facts.partitions);
}

ProducerTopic* ProducerTopics::Find(absl::string_view name) {
  if (last_found_ != nullptr && last_found_->name == name) return last_found_;
  auto found = topics_.find(name);
  if (found == topics_.end()) {
    if (topics_.size() >= kMaxTopics && name != context_.settings.kafka.position_topic)
      return nullptr;
    found = topics_.emplace(name, ProducerTopic{std::string(name)}).first;
  }
  return last_found_ = &found->second;
}

absl::Status ProducerTopics::Refresh(ProducerTopic& topic) {
  const Settings& settings = context_.settings;
  topic.expiry = absl::InfinitePast();
  absl::StatusOr<TopicFacts> facts = Describe(topic);
  if (absl::IsNotFound(facts.status())) {
    if (topic.name == settings.kafka.position_topic)
      return Outage("the position topic ", topic.name, " has been deleted");
    return TopicFault(facts.status().message(), "; create it");
  }
  RETURN_IF_ERROR(facts.status());
  if (topic.name == settings.dead_letters.topic)
    RETURN_IF_ERROR(CheckDeadLetterTopic(topic.name, *facts));
  topic.partitions.resize(std::max<size_t>(topic.partitions.size(), facts->partitions));
  topic.rules = {.facts = *std::move(facts),
                 .max_request_bytes = static_cast<size_t>(settings.kafka.max_request_bytes),
                 .compresses = compresses_};
  const auto assumed = context_.assumed_batch_bytes.find(topic.name);
  if (assumed != context_.assumed_batch_bytes.end())
    topic.rules.assumed_batch_bytes = assumed->second;
  topic.expiry = context_.clock.Now() + settings.kafka.metadata_max_age;
  return absl::OkStatus();
}

absl::StatusOr<TopicFacts> ProducerTopics::Describe(ProducerTopic& topic) {
  if (!topic.handle) {
    ASSIGN_OR_RETURN(topic.handle, producer_.OpenTopic(topic.name, &topic));
  }
  absl::StatusOr<TopicFacts> facts = DescribeTopic(producer_, topic.handle.get());
  // walpost's own topics need a config of their own, which the sink gives them.
  const bool own = topic.name == context_.settings.kafka.position_topic ||
                   topic.name == context_.settings.dead_letters.topic;
  if (!absl::IsNotFound(facts.status()) || own) return facts;
  RETURN_IF_ERROR(Create(topic.name));
  return DescribeTopic(producer_, topic.handle.get());
}

absl::Status ProducerTopics::Create(const std::string& name) {
  for (const TopicCreationGroup& group : context_.settings.kafka.topic_creation) {
    if (!group.topics.Allows(name)) continue;
    const absl::Status created = CreateTopic(producer_, name, group);
    // Too few brokers for its replicas is no reason to replace the producer.
    return Classify(created) == Fault::kOutage ? Reclassify(created, Fault::kTopic) : created;
  }
  ASSIGN_OR_RETURN(const Client* creator, context_.topic_creator.Get());
  ASSIGN_OR_RETURN(const TopicHandle handle, creator->OpenTopic(name));
  return CountPartitions(*creator, handle.get()).status();
}

absl::Status ProducerTopics::FindVanished() {
  const absl::Time deadline = context_.clock.Now() + kLongestSearch;
  for (auto& [name, topic] : topics_) {
    if (std::exchange(topic.progressed, false) || topic.unconfirmed_records == 0 ||
        context_.clock.Now() >= deadline)
      continue;
    // Not on the producer's connections: a question that timed out there would close them.
    ASSIGN_OR_RETURN(const Client* consumer, context_.consumer.Get());
    ASSIGN_OR_RETURN(const TopicHandle handle, consumer->OpenTopic(name));
    const absl::StatusOr<int> count = CountPartitions(*consumer, handle.get(), kLongestSearch);
    if (absl::IsNotFound(count.status())) return Outage("the topic ", name, " has been deleted");
    if (count.ok() && *count < std::ssize(topic.partitions))
      return Outage("the topic ", name, " has been created again with fewer partitions");
  }
  return absl::OkStatus();
}

}  // namespace walpost
