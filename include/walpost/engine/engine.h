#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/engine/connector_status.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/engine/feed.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/ports/journal_store.h"
#include "walpost/ports/record_sink.h"
#include "walpost/ports/span_sink.h"

namespace walpost {

// Delivers what a feed yields, session after session. One thread.
class Engine {
 public:
  // `budget` is the one that it shares with other engines, if any. With no `spans` it makes none.
  Engine(const Settings& settings, const Clock& clock, Pipeline& pipeline, RecordSink& sink,
         JournalStore& journal, ConnectorStatus& status, SendBudget* budget = nullptr,
         SpanSink* spans = nullptr)
      : settings_(settings),
        clock_(clock),
        pipeline_(pipeline),
        sink_(sink),
        journal_(journal),
        status_(status),
        budget_(budget),
        spans_(spans) {}

  // Until the feed is done or a stop is requested (OK), riding out outages of either server. An
  // error is a gap or is fatal.
  absl::Status Run(Feed& feed);

  // One session, with whatever ended it.
  absl::Status RunSession(Feed& feed);

 private:
  absl::Status PumpToEnd(Feed& feed, Session& session);
  absl::Status RenewAfterHugeEvent(const Feed& feed, const Session& session);

  const Settings& settings_;
  const Clock& clock_;
  Pipeline& pipeline_;
  RecordSink& sink_;
  JournalStore& journal_;
  ConnectorStatus& status_;
  SendBudget* budget_;
  SpanSink* spans_;
  Refusals refusals_;
  absl::Time next_renewal_ = absl::InfinitePast();
  bool made_progress_ = false;  // In the last session.
};

// Waits as a standby until `try_to_lead` has taken the lock that lets one relay at a time deliver,
// which it says by returning nothing. Otherwise it returns who has the lock, for the log. The
// result is whether another relay was seen to have it. A standby that cannot reach `journal` could
// not take over, and shows as stalled.
absl::StatusOr<bool> AwaitTurn(
    const Clock& clock, ConnectorStatus& status, JournalStore& journal,
    absl::FunctionRef<absl::StatusOr<std::optional<std::string>>()> try_to_lead);

}  // namespace walpost
