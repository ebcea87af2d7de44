// Whose fault an error is, and so what may be done about it.
//
// Errors travel as absl::Status. The code that knows the cause names it with one of the functions
// below, Annotate() keeps that, and whoever must decide calls Classify(). Nothing else may read a
// status code to choose between holding, tolerating, retrying and stopping.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace walpost {

enum class Fault : char {
  kNone,
  // These three hold the stream at one event. Only the first may be tolerated by the config.
  kEvent,  // This one event cannot be converted or routed, or the broker refuses it.
  kTable,  // Its table does not suit the config, or what it needs of the table is unknown.
  kTopic,  // Its topic is missing or forbidden.

  kNoAnswer,  // A service has not answered yet. The same call may be repeated.
  kOutage,    // A connection or the producer is spent. A new session may do well, after a pause.
  kRestart,   // Nothing has failed, but the work goes on in a new session, at once.
  kStop,      // A stop was requested.
  kGap,       // Going on could lose events, so a person must decide.
  kFatal,     // Bad config, a missing right, or anything else that trying again does not fix.
};

// An error that nobody has named is never an event's, a table's or a topic's fault: it is fatal,
// unless its code has just one meaning (Unavailable, DeadlineExceeded, Cancelled, DataLoss).
Fault Classify(const absl::Status& status);

absl::Status MakeFault(Fault fault, absl::string_view message);

// The same message as another kind of fault. OK stays OK.
inline absl::Status Reclassify(const absl::Status& status, Fault fault) {
  return status.ok() ? status : MakeFault(fault, status.message());
}

// Whether the stream holds at an event for this error, rather than ending its session.
inline bool HoldsStream(const absl::Status& status) {
  const Fault fault = Classify(status);
  return fault == Fault::kEvent || fault == Fault::kTable || fault == Fault::kTopic;
}

absl::Status EventFault(const auto&... parts) {
  return MakeFault(Fault::kEvent, absl::StrCat(parts...));
}
absl::Status TableFault(const auto&... parts) {
  return MakeFault(Fault::kTable, absl::StrCat(parts...));
}
absl::Status TopicFault(const auto&... parts) {
  return MakeFault(Fault::kTopic, absl::StrCat(parts...));
}
absl::Status NoAnswer(const auto&... parts) {
  return MakeFault(Fault::kNoAnswer, absl::StrCat(parts...));
}
absl::Status Outage(const auto&... parts) {
  return MakeFault(Fault::kOutage, absl::StrCat(parts...));
}
// With no message, the log says nothing of it.
absl::Status RestartSession(const auto&... parts) {
  return MakeFault(Fault::kRestart, absl::StrCat(parts...));
}
inline absl::Status StopRequested() { return MakeFault(Fault::kStop, "stop requested"); }

}  // namespace walpost
