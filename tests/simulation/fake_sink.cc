#include <algorithm>

#include "tests/simulation/instance.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost::simulation {
namespace {

constexpr size_t kPartitions = 3;

class FakeSink : public Sink {
 public:
  explicit FakeSink(Process& process)
      : process_(process), world_(process.world), cluster_(process.world.cluster) {}

  absl::Status Open(DeliveryListener* listener, Transactions transactions) override {
    Close();
    transactional_ = transactions != Transactions::kNone;
    listener_ = listener;
    failure_ = absl::OkStatus();
    transaction_ = 0;
    if (!transactional_) return absl::OkStatus();
    RETURN_IF_ERROR(Call());
    epoch_ = cluster_.NewEpoch();
    return absl::OkStatus();
  }

  void Close() override {
    // Requests that had left the process may still arrive, with nobody to hear of it.
    listener_ = nullptr;
    for (auto& [name, queue] : queues_) {
      for (size_t left = world_.Below(queue.size() + 1); left > 0 && failure_.ok(); --left)
        Append(queue);
    }
    queues_.clear();
    lone_ = nullptr;
    if (!process_.killed && world_.cluster_is_up() && IsOpen())
      cluster_.outcomes[transaction_] = Cluster::Outcome::kAborted;
  }

  absl::StatusOr<Admission> Admit(const EncodedRecord& record) override {
    if (world_.OneIn(30)) RETURN_IF_ERROR(Call());
    if (record.value == "large") return EventFault("too large");
    // The topic's config foretells most refusals, and casts doubt on some good records.
    const bool doubtful = record.value == "refused" ? !world_.OneIn(3) : world_.OneIn(40);
    return doubtful ? Admission::kDoubtful : Admission::kSure;
  }

  absl::StatusOr<bool> Offer(const EncodedRecord& record, Ticket ticket) override {
    if (process_.killed) return absl::UnavailableError("killed");
    RETURN_IF_ERROR(failure_);
    if (world_.OneIn(20)) return false;
    Enqueue(record, ticket);
    return true;
  }

  absl::Status SendAlone(const EncodedRecord& record) override {
    if (process_.killed) return absl::UnavailableError("killed");
    RETURN_IF_ERROR(failure_);
    if (lone_ == nullptr) {
      CHECK(IsEmpty());
      lone_ = &Enqueue(record, Ticket{});
    }
    RETURN_IF_ERROR(Call());
    std::deque<Pending>& queue = *std::exchange(lone_, nullptr);
    if (IsFenced()) return failure_ = absl::UnavailableError("fenced");
    Pending pending = std::move(queue.front());
    queue.clear();
    if (pending.record.value == "refused") {
      if (transactional_) failure_ = absl::UnavailableError("the transaction must be aborted");
      return EventFault("refused");
    }
    cluster_.topics[pending.topic].push_back(std::move(pending.record));
    return absl::OkStatus();
  }

  absl::Status Poll(absl::Duration timeout, bool /*flush*/) override {
    if (!process_.Step(world_.cluster_is_up() && !IsEmpty()
                           ? std::min(timeout, absl::Milliseconds(20))
                           : timeout))
      return absl::UnavailableError("killed");
    // Partitions answer in any order, and one can lag far behind the others.
    for (auto& [name, queue] : queues_) {
      if (!world_.cluster_is_up() || (name.second + absl::ToUnixSeconds(world_.now)) % 5 == 0)
        continue;
      while (!queue.empty() && failure_.ok() && !world_.OneIn(3)) Append(queue);
    }
    return failure_;
  }

  absl::Status Commit() override {
    RETURN_IF_ERROR(Call());
    CHECK(IsEmpty());
    if (IsFenced()) return absl::UnavailableError("fenced");
    if (IsOpen()) cluster_.outcomes[transaction_] = Cluster::Outcome::kCommitted;
    // The answer can be lost after the commit has happened.
    RETURN_IF_ERROR(Call());
    transaction_ = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> Ensure(OwnTopic /*topic*/) override {
    RETURN_IF_ERROR(Call());
    return 1 << 20;
  }

  absl::Status Read(const std::string& topic, int64_t tail, Visitor visitor) override {
    RETURN_IF_ERROR(Call());
    const std::vector<Stored>& records = cluster_.topics[topic];
    // Parsing is the slow part of a run, so this reads less than a real tail.
    const size_t count = tail == 0 ? records.size() : std::min<size_t>(records.size(), tail / 8);
    for (size_t i = records.size() - count; i < records.size(); ++i) {
      if (cluster_.outcomes[records[i].transaction] == Cluster::Outcome::kOpen)
        return absl::DeadlineExceededError("a transaction is open");
      const NullableBytes value =
          records[i].value.empty() ? std::nullopt : NullableBytes(records[i].value);
      if (cluster_.IsVisible(records[i])) RETURN_IF_ERROR(visitor(records[i].key, value));
    }
    return absl::OkStatus();
  }

  absl::Status Write(const JournalEntry& entry) override {
    RETURN_IF_ERROR(Call());
    cluster_.topics[world_.settings.kafka.position_topic].push_back({entry.key, entry.value});
    return absl::OkStatus();
  }

  bool HoldsBack() const override { return false; }
  size_t PartitionsInUse() const override { return 1; }
  bool IsFar() const override { return false; }
  absl::Time ThrottledUntil() const override { return absl::InfinitePast(); }
  std::string Trouble() const override { return ""; }

 private:
  struct Pending {
    std::string topic;
    Stored record;
    Ticket ticket;
  };

  absl::Status Call() {
    if (!process_.Step(absl::Milliseconds(world_.cluster_is_up() ? 1 : 500)))
      return absl::UnavailableError("killed");
    return world_.cluster_is_up() ? absl::OkStatus() : absl::DeadlineExceededError("no answer");
  }

  std::deque<Pending>& Enqueue(const EncodedRecord& record, Ticket ticket) {
    if (transactional_ && transaction_ == 0) {
      transaction_ = static_cast<int>(cluster_.outcomes.size());
      cluster_.outcomes.push_back(IsFenced() ? Cluster::Outcome::kAborted
                                             : Cluster::Outcome::kOpen);
    }
    Stored stored = {std::string(record.key.value_or("")), std::string(record.value.value_or("")),
                     "", transaction_};
    for (const EncodedHeader& header : record.headers) {
      if (header.name == "id" || header.name == "walpost.event.id")
        stored.event_id = std::string(header.value.value_or(""));
    }
    const size_t partition = record.topic == kEventTopic ? stored.key.back() % kPartitions : 0;
    std::deque<Pending>& queue = queues_[{std::string(record.topic), partition}];
    queue.push_back({std::string(record.topic), std::move(stored), ticket});
    return queue;
  }

  bool IsFenced() const { return transactional_ && epoch_ != cluster_.epoch; }
  bool IsOpen() const { return cluster_.outcomes[transaction_] == Cluster::Outcome::kOpen; }
  bool IsEmpty() const {
    return std::all_of(queues_.begin(), queues_.end(),
                       [](const auto& entry) { return entry.second.empty(); });
  }

  // Takes the next record of a partition, unless a record in its batch makes the broker refuse all.
  void Append(std::deque<Pending>& queue) {
    const auto batch_end = queue.begin() + std::min<ptrdiff_t>(3, std::ssize(queue));
    if (IsFenced()) {
      failure_ = absl::UnavailableError("fenced");
    } else if (std::any_of(queue.begin(), batch_end, [](const Pending& pending) {
                 return pending.record.value == "refused";
               })) {
      failure_ = absl::UnavailableError("a batch was refused");
      for (auto pending = queue.begin(); pending != batch_end && listener_ != nullptr; ++pending) {
        listener_->Refused(pending->ticket, EventFault("refused"));
      }
    } else {
      cluster_.topics[queue.front().topic].push_back(std::move(queue.front().record));
      if (listener_ != nullptr) listener_->Confirmed(queue.front().ticket);
      queue.pop_front();
    }
  }

  Process& process_;
  World& world_;
  Cluster& cluster_;
  DeliveryListener* listener_ = nullptr;
  absl::Status failure_;
  bool transactional_ = false;
  std::deque<Pending>* lone_ = nullptr;  // Where the record of SendAlone() waits.
  int epoch_ = 0;
  int transaction_ = 0;
  std::map<std::pair<std::string, size_t>, std::deque<Pending>> queues_;
};

}  // namespace

std::unique_ptr<Sink> MakeSink(Process& process) { return std::make_unique<FakeSink>(process); }

}  // namespace walpost::simulation
