#include "walpost/engine/tracer.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/pipeline/metadata_headers.h"

namespace walpost {
namespace {

constexpr int64_t kReadingSpans = 2;

const EncodedHeader* FindTraceHeader(std::span<const EncodedHeader> headers,
                                     absl::string_view name) {
  // From the end, where the pipeline puts them.
  for (size_t i = headers.size(); i-- > 0;) {
    if (headers[i].name == name) return &headers[i];
  }
  return nullptr;
}

absl::string_view TraceHeaderText(std::span<const EncodedHeader> headers, absl::string_view name) {
  const EncodedHeader* header = FindTraceHeader(headers, name);
  return header == nullptr ? "" : header->value.value_or("");
}

// A snapshot's row has no commit to start from, and a backfill would flood traces that are long
// over.
bool IsTraceable(const Event& event) {
  return event.kind == Event::Kind::kChange ? event.change->operation != Operation::kRead
                                            : event.kind == Event::Kind::kMessage;
}

absl::string_view OperationLetter(const Event& event) {
  if (event.kind == Event::Kind::kMessage) return "m";
  return absl::string_view("rcudt").substr(static_cast<size_t>(event.change->operation), 1);
}

}  // namespace

Tracer::Tracer(const Settings& settings, TraceOptions options, const Clock& clock, SpanSink& sink)
    : settings_(settings),
      options_(std::move(options)),
      clock_(clock),
      sink_(sink),
      sampler_(sink.sampler()),
      random_(sink.RandomSeed()) {}

Tracer::~Tracer() { EndAll("unconfirmed"); }

uint64_t Tracer::NewId() { return std::max<uint64_t>(random_(), 1); }

std::optional<Tracer::Traced> Tracer::Sample(const Event& event,
                                             std::span<const EncodedHeader> headers,
                                             int64_t spans) {
  const absl::string_view text = TraceHeaderText(headers, kTraceParent);
  if (sampler_.follows_parent && options_.context_only && TraceParent::LooksUnsampled(text))
    return std::nullopt;
  if (!IsTraceable(event)) return std::nullopt;
  Traced traced = {.event = &event};
  std::optional<bool> parent_sampled;
  if (const std::optional<TraceParent> parent = TraceParent::Parse(text)) {
    traced.parent = *parent;
    parent_sampled = (parent->flags & TraceParent::kSampled) != 0;
  } else if (options_.context_only) {
    return std::nullopt;
  } else {
    traced.parent.trace = {NewId(), NewId()};
  }
  if (!sampler_.Samples(traced.parent.trace, parent_sampled)) return std::nullopt;
  // The whole event then goes untraced, so that no consumer's span hangs from one that is dropped.
  if (unconfirmed_bytes_ >= kBudgetBytes || !sink_.HasRoom()) {
    sink_.CountDropped(spans);
    return std::nullopt;
  }
  traced.parent.flags = (traced.parent.flags & TraceParent::kRandomId) | TraceParent::kSampled;
  if (const absl::string_view state = TraceHeaderText(headers, kTraceState);
      parent_sampled && IsTraceState(state)) {
    traced.trace_state = state;
  }
  traced.read_span = NewId();
  traced.ready_us = clock_.WallTimeUs();
  return traced;
}

std::span<const EncodedRecord> Tracer::Begin(const Event& event,
                                             std::span<const EncodedRecord> records) {
  if (records.empty()) return records;
  traced_ = Sample(event, records.back().headers, kReadingSpans + std::ssize(records));
  if (!traced_) return records;
  arena_.Reset();
  unsent_.clear();
  next_unsent_ = 0;
  const std::span<EncodedRecord> copies = arena_.Allocate<EncodedRecord>(records.size());
  for (size_t i = 0; i < records.size(); ++i) {
    const TraceParent context = {traced_->parent.trace, NewId(), traced_->parent.flags};
    unsent_.push_back({context, traced_->read_span, traced_->ready_us,
                       std::ssize(records[i].value.value_or("")), std::string(records[i].topic),
                       std::string(traced_->trace_state)});
    copies[i] = WithParent(records[i], context);
  }
  return copies;
}

EncodedRecord Tracer::WithParent(EncodedRecord record, const TraceParent& parent) {
  const EncodedHeader* own = FindTraceHeader(record.headers, kTraceParent);
  // What is no trace context is the application's own business.
  if (own != nullptr && !TraceParent::Parse(own->value.value_or(""))) return record;
  const std::span<char> text = arena_.Allocate<char>(TraceParent::kTextBytes);
  parent.Write(text.first<TraceParent::kTextBytes>());
  const size_t index = own == nullptr ? record.headers.size() : own - record.headers.data();
  const std::span<EncodedHeader> headers =
      arena_.Allocate<EncodedHeader>(std::max(record.headers.size(), index + 1));
  absl::c_copy(record.headers, headers.begin());
  headers[index] = {kTraceParent, absl::string_view(text.data(), text.size())};
  record.headers = headers;
  return record;
}

void Tracer::Sent(Ticket ticket) {
  if (!traced_) return;
  // Not sooner, or each refused attempt at a held event would leave its spans.
  if (next_unsent_ == 0) OfferReading(*traced_, "");
  Sending& sending = unsent_[next_unsent_++];
  unconfirmed_bytes_ += sending.memory_bytes();
  unconfirmed_.emplace(ticket, std::move(sending));
  if (next_unsent_ == unsent_.size()) traced_.reset();
}

void Tracer::Confirmed(Ticket ticket, int64_t now_us) {
  const auto found = unconfirmed_.find(ticket);
  if (found == unconfirmed_.end()) return;
  OfferSending(found->second, now_us, "");
  unconfirmed_bytes_ -= found->second.memory_bytes();
  unconfirmed_.erase(found);
}

void Tracer::Committed() { EndAll(""); }

void Tracer::EndAll(absl::string_view error) {
  if (unconfirmed_.empty()) return;
  const int64_t now_us = clock_.WallTimeUs();
  for (const auto& [ticket, sending] : unconfirmed_) OfferSending(sending, now_us, error);
  unconfirmed_.clear();
  unconfirmed_bytes_ = 0;
}

void Tracer::DeadLettered(const Event& event, std::span<const EncodedRecord> records) {
  traced_.reset();
  arena_.Reset();
  std::vector<EncodedHeader> headers;
  if (!records.empty()) {
    headers.assign(records.back().headers.begin(), records.back().headers.end());
  } else if (event.kind == Event::Kind::kChange && event.plan->trace_cell &&
             event.change->operation == Operation::kInsert) {
    AppendTraceHeaders(event.change->after[*event.plan->trace_cell].text, std::nullopt, arena_,
                       headers);
  }
  if (const std::optional<Traced> traced = Sample(event, headers, kReadingSpans))
    OfferReading(*traced, "dead_letter");
}

// The names and the attributes are Debezium's, which are all strings.
void Tracer::OfferReading(const Traced& traced, absl::string_view error) {
  const Event& event = *traced.event;
  const Provenance& provenance = *event.provenance;
  // The commit is timed by the server's clock, which may be ahead, and `now_us` is taken once for a
  // run of changes, some of which may have committed since.
  const int64_t read_us =
      std::min(std::max(provenance.now_us, provenance.commit_time_us), traced.ready_us);
  const int64_t commit_us =
      provenance.commit_time_us > 0 ? std::min(provenance.commit_time_us, read_us) : read_us;
  const bool is_change = event.kind == Event::Kind::kChange;
  const absl::AlphaNum xid(provenance.xid);
  const absl::AlphaNum lsn(provenance.lsn.value);
  const absl::AlphaNum commit_ms(provenance.commit_time_us / 1000);
  const absl::AlphaNum read_ms(provenance.now_us / 1000);
  const absl::string_view none;
  const Span::Attribute source[] = {
      {"walpost.connector", absl::string_view(settings_.name)},
      {"db.type", absl::string_view("postgresql")},
      {"db.cdc-name", absl::string_view(settings_.topic_prefix)},
      {"db.instance", absl::string_view(settings_.database.name)},
      {"db.schema", is_change ? absl::string_view(event.table->schema) : none},
      {"db.table", is_change ? absl::string_view(event.table->name) : none},
      {"db.txId", provenance.xid != 0 ? xid.Piece() : none},
      {"db.lsn", provenance.lsn ? lsn.Piece() : none},
      {"db.ts_ms", commit_ms.Piece()}};
  const Span write = {.context = {traced.parent.trace, NewId(), traced.parent.flags},
                      .parent = traced.parent.span,
                      .parent_is_remote = traced.parent.span != 0,
                      .trace_state = traced.trace_state,
                      .name = "db-log-write",
                      .start_us = commit_us,
                      .end_us = read_us,
                      .attributes = source};
  sink_.Offer(write);
  const Span::Attribute envelope[] = {
      source[0], {"op", OperationLetter(event)}, {"ts_ms", read_ms.Piece()}};
  sink_.Offer({.context = {traced.parent.trace, traced.read_span, traced.parent.flags},
               .parent = write.context.span,
               .trace_state = traced.trace_state,
               .name = options_.operation_name,
               .start_us = read_us,
               .end_us = traced.ready_us,
               .attributes = envelope,
               .error = error});
}

void Tracer::OfferSending(const Sending& sending, int64_t end_us, absl::string_view error) {
  const Span::Attribute attributes[] = {
      {"walpost.connector", absl::string_view(settings_.name)},
      {"messaging.system", absl::string_view("kafka")},
      {"messaging.operation.name", absl::string_view("send")},
      {"messaging.operation.type", absl::string_view("send")},
      {"messaging.destination.name", absl::string_view(sending.topic)},
      {"messaging.message.body.size", sending.value_bytes}};
  sink_.Offer({.context = sending.context,
               .parent = sending.parent,
               .trace_state = sending.trace_state,
               .name = absl::StrCat("send ", sending.topic),
               .kind = Span::Kind::kProducer,
               .start_us = sending.start_us,
               .end_us = std::max(end_us, sending.start_us),
               .attributes = attributes,
               .error = error});
}

}  // namespace walpost
