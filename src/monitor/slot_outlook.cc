#include "walpost/monitor/slot_outlook.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/units.h"

namespace walpost {
namespace {

constexpr absl::Duration kLittleTimeLeft = absl::Hours(1);

std::optional<Warning> WarnOfHeadroom(const SlotForecast& forecast, bool stands_still) {
  const SlotFigures& slot = forecast.slot;
  if (!slot.headroom_bytes) return std::nullopt;
  const int64_t headroom = *slot.headroom_bytes;
  const std::string cure =
      "If the database's disk has room, raise `max_slot_wal_keep_size` now, which needs no "
      "restart. Then let the connector catch up, and end any old open transaction.";
  if (headroom == 0) {
    return Warning{
        absl::StrCat(
            "the slot ", slot.name,
            " has no headroom left, so it and its events will be lost at the next checkpoint"),
        cure};
  }
  // The shares of the alert WalpostSlotNearInvalidation.
  const bool four_fifths_used = headroom < slot.retained_bytes / 4;
  const bool quarter_used = headroom / 3 < slot.retained_bytes;
  const bool soon = forecast.time_left && *forecast.time_left < kLittleTimeLeft;
  if (!four_fifths_used && !(quarter_used && (stands_still || soon))) return std::nullopt;
  return Warning{absl::StrCat("the slot ", slot.name, " and its events will be lost after ",
                              FormatSize(headroom), " more WAL",
                              forecast.time_left ? absl::StrCat(", which takes ",
                                                                FormatTimeSpan(*forecast.time_left),
                                                                " at the recent rate")
                                                 : ""),
                 cure};
}

}  // namespace

std::optional<Warning> WarnOfInvalidation(const SlotForecast& forecast, bool stands_still) {
  const std::optional<absl::Duration>& idle_left = forecast.idle_time_left;
  if (idle_left && *idle_left < kLittleTimeLeft && idle_left <= forecast.time_left) {
    return Warning{absl::StrCat("the slot ", forecast.slot.name,
                                " and its events will be lost if nothing reads it for ",
                                FormatTimeSpan(*idle_left), " more"),
                   "Let the connector run, or raise `idle_replication_slot_timeout`."};
  }
  return WarnOfHeadroom(forecast, stands_still);
}

}  // namespace walpost
