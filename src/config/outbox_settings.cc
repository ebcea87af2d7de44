#include "walpost/config/outbox_settings.h"

#include "walpost/base/status.h"

namespace walpost {

absl::Status ReadOutboxSettings(Settings& settings) {
  constexpr char kSourceKey[] = "walpost.source";
  const Options& options = settings.options;
  OutboxSettings& outbox = settings.outbox;
  ASSIGN_OR_RETURN(outbox.polling,
                   options.Choice(kSourceKey, false, {{"slot", false}, {"polling", true}}));
  ASSIGN_OR_RETURN(const int64_t interval_ms,
                   options.Integer("walpost.poll.interval.ms", 100, 1, 3'600'000));
  outbox.poll_interval = absl::Milliseconds(interval_ms);
  outbox.time_column = options.String("walpost.time.column", "");
  outbox.headers_column = options.String("walpost.headers.column", "");
  outbox.trace_column = options.String("walpost.trace.column", "");
  if (!outbox.polling) return absl::OkStatus();
  if (settings.exactly_once) {
    return options.Invalid(kSourceKey,
                           "polling is at-least-once, since Kafka and the table cannot commit "
                           "together; turn off exactly-once, or use the slot");
  }
  ASSIGN_OR_RETURN(const bool metadata, options.Boolean("provide.transaction.metadata", false));
  if (metadata) {
    return options.Invalid(kSourceKey,
                           "polling sees no transactions; remove `provide.transaction.metadata`");
  }
  if (settings.skipped.inserts) {
    return options.Invalid(kSourceKey,
                           "polling sends only inserts; remove c from `skipped.operations`");
  }
  return absl::OkStatus();
}

}  // namespace walpost
