#include "walpost/pipeline/route.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Shapes made from users' data, such as those of JSON messages, could grow the tree without end.
constexpr size_t kMaxKeptBytes = 4 << 20;
constexpr size_t kNodeBytes = 2048;
constexpr size_t kMaxTopicBytes = 249;

constexpr std::array<bool, 256> kTopicBytes = [] {
  std::array<bool, 256> allowed{};
  for (const char* byte = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
       *byte != '\0'; ++byte) {
    allowed[*byte] = true;
  }
  return allowed;
}();

bool IsLegalTopic(absl::string_view topic) {
  bool legal = !topic.empty() && topic.size() <= kMaxTopicBytes && topic != "." && topic != "..";
  for (const unsigned char byte : topic) legal &= kTopicBytes[byte];
  return legal;
}

std::string WhyIllegal(absl::string_view topic) {
  constexpr size_t kShownBytes = 80;
  return absl::StrCat("Kafka would reject the topic name '",
                      absl::Utf8SafeCEscape(topic.substr(0, kShownBytes)),
                      topic.size() > kShownBytes ? "...'" : "'",
                      ": a name has 1 to 249 of the letters a-z and A-Z, digits, '.', '_' and '-'");
}

absl::Status AtStage(const Stage& stage, const absl::Status& status) {
  return Annotate(status, absl::StrCat("transform `", stage.alias, "`"));
}

}  // namespace

struct Route::Node {
  // Whose fault it is if the stage cannot take this shape.
  Fault blame() const { return from_data ? Fault::kEvent : Fault::kTable; }

  const Shape* shape = nullptr;
  bool from_data = false;       // One event's data led to this shape, or to one before it.
  std::optional<bool> applies;  // Unset if the predicate must see each record.
  absl::Status fault;           // Why binding failed.
  std::unique_ptr<Step> step;
  std::optional<RecordEncoder> encoder;  // After the last stage.
  Branches next;                         // May point to shapes of `step`, so it is destroyed first.
};

Route::Route(RouteContext& context) : context_(context), scratch_{context.arena} {}

Route::~Route() = default;

Output Route::Run(std::span<const Record> records) {
  if (scratch_.kept_bytes > kMaxKeptBytes) {
    root_ = {};
    scratch_.kept_bytes = 0;
  }
  scratch_.delete_header_fields = {};
  scratch_.delete_headers = {};
  const std::span<EncodedRecord> encoded = context_.arena.Allocate<EncodedRecord>(records.size());
  size_t count = 0;
  for (Record record : records) {
    Node* previous = nullptr;
    size_t stage = 0;
    for (; stage < context_.chain.size() && record.shape != nullptr; ++stage) {
      Node& node = NodeAfter(previous, stage, *record.shape);
      const absl::Status status = Advance(node, context_.chain[stage], record);
      if (!status.ok()) [[unlikely]] {
        // The only errors that name no fault are those of matching a pattern against the topic.
        const Fault named = Classify(status);
        const Fault fault = named == Fault::kEvent   ? named
                            : named == Fault::kTable ? node.blame()
                                                     : TopicBlame();
        return AtStage(context_.chain[stage], Reclassify(status, fault));
      }
      previous = &node;
    }
    if (record.shape == nullptr) continue;
    RETURN_IF_ERROR(Encode(NodeAfter(previous, stage, *record.shape), record, encoded[count++]));
  }
  return encoded.first(count);
}

absl::Status Route::Check(const Shape& shape, absl::string_view topic) {
  std::optional<absl::string_view> known_topic = topic;
  Node* node = &NodeAfter(nullptr, 0, shape);
  for (size_t i = 0; i < context_.chain.size(); ++i) {
    const Stage& stage = context_.chain[i];
    const std::optional<bool> applies =
        node->applies ? node->applies : stage.predicate.ForTopic(known_topic);
    if (!applies) return absl::OkStatus();
    absl::StatusOr<const Shape*> next = node->shape;
    if (*applies && !node->fault.ok()) next = node->fault;
    if (*applies && node->step != nullptr) next = node->step->InsertShape();
    if (!next.ok()) return AtStage(stage, next.status());
    if (*next == nullptr) return absl::OkStatus();
    if (*applies && !stage.transform.usage.keeps_topic) known_topic.reset();
    node = &NodeAfter(node, i + 1, **next);
  }
  if (node->encoder && known_topic) node->encoder->Rehearse(*known_topic, context_.arena);
  return node->fault;
}

Route::Node& Route::NodeAfter(Node* previous, size_t stage, const Shape& shape) {
  Branches& branches = previous != nullptr ? previous->next : root_;
  if (branches.latest == nullptr || branches.latest->shape != &shape) {
    std::unique_ptr<Node>& node = branches.nodes[&shape];
    if (node == nullptr) node = Bind(previous, stage, shape);
    branches.latest = node.get();
  }
  return *branches.latest;
}

std::unique_ptr<Route::Node> Route::Bind(const Node* previous, size_t stage, const Shape& shape) {
  scratch_.kept_bytes += kNodeBytes;
  auto node = std::make_unique<Node>();
  node->shape = &shape;
  node->from_data =
      previous != nullptr &&
      (previous->from_data || (previous->step != nullptr && previous->step->IsFromData(shape) &&
                               &shape != previous->shape));
  if (stage == context_.chain.size()) {
    absl::StatusOr<RecordEncoder> encoder =
        RecordEncoder::Bind(context_.converters, shape, node->from_data);
    node->fault = Reclassify(encoder.status(), node->blame());
    if (encoder.ok()) node->encoder = *std::move(encoder);
    return node;
  }
  node->applies = context_.chain[stage].predicate.ForShape(shape);
  BoundStep step = context_.chain[stage].transform.bind(shape);
  node->fault = Reclassify(step.status(), node->blame());
  if (step.ok()) node->step = *std::move(step);
  return node;
}

absl::Status Route::Advance(Node& node, Stage& stage, Record& record) {
  bool applies = node.applies.value_or(false);
  if (!node.applies) {
    ASSIGN_OR_RETURN(applies, stage.predicate.ForRecord(record));
  }
  if (!applies) return absl::OkStatus();
  return node.step != nullptr ? node.step->Apply(record, scratch_) : node.fault;
}

// A name that follows from the table and the config alone is as bad for the next event.
Fault Route::TopicBlame() const {
  const auto by_data = [](const Stage& stage) { return stage.transform.usage.routes_by_data; };
  return absl::c_any_of(context_.chain, by_data) ? Fault::kEvent : Fault::kTable;
}

absl::Status Route::Encode(Node& node, Record& record, EncodedRecord& encoded) {
  if (!node.encoder) return node.fault;
  if (!IsLegalTopic(record.topic)) return MakeFault(TopicBlame(), WhyIllegal(record.topic));
  if (record.topic == context_.position_topic) {
    return MakeFault(TopicBlame(), absl::StrCat("it is routed to ", record.topic,
                                                ", where walpost keeps its position"));
  }
  if (record.timestamp_ms == -1) record.timestamp_ms.reset();
  if (record.timestamp_ms.value_or(0) < 0) {
    return EventFault("its timestamp is before 1970, which Kafka does not accept");
  }
  if (record.partition.value_or(0) < 0) {
    return EventFault("its partition, ", record.partition.value_or(0), ", is negative");
  }
  return node.encoder->Encode(record, context_.arena, encoded);
}

}  // namespace walpost
