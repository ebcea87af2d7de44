#include "walpost/kafka/topic_follower.h"

#include <algorithm>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/kafka/topic_scan.h"

namespace walpost {
namespace {

constexpr size_t kMostFollowedTopics = 10'000;
constexpr int kTopicsCountedAtOnce = 20;
constexpr int kTriesForStartingOffsets = 3;

// Fills in the ends that are unknown, and says whether all are known then.
bool AskForEnds(const Client& client, TopicFollower::Offsets& ends) {
  rd_kafka_topic_partition_list_t* list = rd_kafka_topic_partition_list_new(0);
  const absl::Cleanup destroy = [list] { rd_kafka_topic_partition_list_destroy(list); };
  for (const auto& [name, offsets] : ends) {
    for (int i = 0; i < std::ssize(offsets); ++i) {
      if (offsets[i] < 0)
        rd_kafka_topic_partition_list_add(list, name.c_str(), i)->offset = RD_KAFKA_OFFSET_END;
    }
  }
  if (list->cnt == 0) return true;
  rd_kafka_offsets_for_times(client.get(), list, Milliseconds(kBrokerCall));
  bool has_all = true;
  for (const rd_kafka_topic_partition_t& found : std::span(list->elems, list->cnt)) {
    const bool is_known = found.err == RD_KAFKA_RESP_ERR_NO_ERROR && found.offset >= 0;
    if (is_known) ends[found.topic][found.partition] = found.offset;
    has_all &= is_known;
  }
  return has_all;
}

}  // namespace

TopicFollower::~TopicFollower() {
  for (const auto& [name, topic] : topics_) {
    for (int i = 0; i < std::ssize(topic.next); ++i) rd_kafka_consume_stop(topic.handle.get(), i);
  }
}

// A partition whose end stays unknown, as one without a leader, is read from its start.
absl::Status TopicFollower::Start() {
  ASSIGN_OR_RETURN(asker_, sink_.OpenScanner());
  ASSIGN_OR_RETURN(fetcher_, sink_.OpenScanner({{"fetch.wait.max.ms", "100"}}));
  queue_.reset(rd_kafka_queue_new(fetcher_->get()));
  for (int tries = 0; tries < kTriesForStartingOffsets; ++tries) {
    absl::StatusOr<Offsets> listed;
    RETURN_IF_ERROR(RetryUntilDeadline(clock_, [&] { return (listed = ListTopics()).status(); }));
    std::erase_if(starts_, [&](const auto& topic) { return !listed->contains(topic.first); });
    starts_.merge(*listed);
    if (AskForEnds(*asker_, starts_)) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<TopicFollower::Offsets> TopicFollower::ListTopics() {
  const rd_kafka_metadata_t* metadata = nullptr;
  if (rd_kafka_metadata(asker_->get(), /*all_topics=*/1, nullptr, &metadata,
                        Milliseconds(kBrokerCall)) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return asker_->Unanswered("with their topics");
  }
  asker_->NoteAnswer();
  Offsets topics;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt))
    topics[topic.topic].assign(topic.partition_cnt, RD_KAFKA_OFFSET_BEGINNING);
  rd_kafka_metadata_destroy(metadata);
  return topics;
}

absl::Status TopicFollower::Follow(const std::string& name, bool is_needed) {
  const auto [entry, is_new] = topics_.try_emplace(name);
  Followed& topic = entry->second;
  topic.is_needed |= is_needed;
  if (topics_.size() > kMostFollowedTopics) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the connector has more than the limit of ", kMostFollowedTopics, " topics"));
  }
  if (!is_new) return topic.is_refused ? Refuse(name, topic) : absl::OkStatus();
  const absl::Status opened = Open(name, topic);
  return Classify(opened) == Fault::kNoAnswer ? absl::OkStatus() : opened;
}

absl::Status TopicFollower::Refuse(const std::string& name, Followed& topic) {
  topic.is_refused = true;
  if (!topic.is_needed) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("the principal needs the Read right on the topic ", name,
                   "; add that ACL, or give another login with --set"));
}

absl::Status TopicFollower::Open(const std::string& name, Followed& topic) {
  ASSIGN_OR_RETURN(const TopicHandle asked, asker_->OpenTopic(name));
  const absl::StatusOr<int> count = CountPartitions(*asker_, asked.get());
  if (Classify(count.status()) == Fault::kTopic) return Refuse(name, topic);
  if (absl::IsNotFound(count.status()) || HoldsStream(count.status())) return absl::OkStatus();
  RETURN_IF_ERROR(count.status());
  if (!topic.handle) {
    ASSIGN_OR_RETURN(topic.handle, fetcher_->OpenTopic(name));
  }
  const std::vector<int64_t>& starts = starts_[name];
  for (int i = static_cast<int>(topic.next.size()); i < *count; ++i) {
    const int64_t start = i < std::ssize(starts) ? starts[i] : RD_KAFKA_OFFSET_BEGINNING;
    if (rd_kafka_consume_start_queue(topic.handle.get(), i, start, queue_.get()) != 0)
      return Outage("cannot read the topic ", name, ": ", rd_kafka_err2str(rd_kafka_last_error()));
    topic.next.push_back(std::max<int64_t>(start, 0));
  }
  return absl::OkStatus();
}

int TopicFollower::partitions(absl::string_view name) const {
  const auto found = topics_.find(name);
  return found == topics_.end() ? 0 : static_cast<int>(found->second.next.size());
}

absl::StatusOr<TopicFollower::Offsets> TopicFollower::FindEnds() {
  // Serves the clients' own queues, where errors of connections would pile up.
  for (const Client* client : {asker_.get(), fetcher_.get()}) rd_kafka_poll(client->get(), 0);
  // Topics seldom grow, so those that are being read take turns.
  const std::string counted_before = std::exchange(last_counted_, "");
  int turns = kTopicsCountedAtOnce;
  Offsets ends;
  for (auto& [name, topic] : topics_) {
    if (topic.is_refused) continue;
    const bool has_turn = name > counted_before && turns > 0;
    if (has_turn && --turns == 0) last_counted_ = name;
    if (has_turn || topic.next.empty()) RETURN_IF_ERROR(Open(name, topic));
    ends[name].assign(topic.next.size(), RD_KAFKA_OFFSET_END);
  }
  // Before 2.2, librdkafka rests for a second when its queue is full, unless it has something else
  // to ask of that broker. So this question is the fetcher's.
  if (!AskForEnds(*fetcher_, ends)) return fetcher_->Unanswered("with the ends of the topics");
  // Committed records may lie behind another producer's open transaction, where the answer ends.
  for (auto& [name, offsets] : ends) {
    for (int i = 0; i < std::ssize(offsets); ++i) {
      int64_t low = 0;
      int64_t high = 0;
      rd_kafka_get_watermark_offsets(fetcher_->get(), name.c_str(), i, &low, &high);
      offsets[i] = std::max(offsets[i], high);
    }
  }
  return ends;
}

bool TopicFollower::HasRead(const Offsets& ends) const {
  return std::ranges::all_of(ends, [&](const auto& entry) {
    const Followed& topic = topics_.at(entry.first);
    return topic.is_refused || std::equal(entry.second.begin(), entry.second.end(),
                                          topic.next.begin(), std::less_equal<>());
  });
}

absl::StatusOr<bool> TopicFollower::Read(TopicScanner::OffsetVisitor visit) {
  while (true) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consume_queue(queue_.get(), 0), rd_kafka_message_destroy);
    if (!message) return false;
    if (message->rkt == nullptr || message->partition < 0) continue;
    auto& [name, topic] = *topics_.find(absl::string_view(rd_kafka_topic_name(message->rkt)));
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      topic.next[message->partition] = message->offset + 1;
      RETURN_IF_ERROR(visit(RecordOfMessage(name, *message, headers_), message->offset));
      return true;
    }
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      topic.next[message->partition] = message->offset;
    } else if (message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      RETURN_IF_ERROR(Refuse(name, topic));
    } else if (message->err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
               message->err == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED) {
      return Outage("cannot read the topic ", name, ": ", rd_kafka_message_errstr(message.get()));
    }
  }
}

}  // namespace walpost
