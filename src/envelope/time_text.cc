#include "walpost/envelope/time_text.h"

#include "walpost/envelope/scanner.h"

namespace walpost {
namespace {

int64_t ScanClock(Scanner& in) {
  int64_t seconds = in.Natural(24) * 3600;
  in.Expect(":");
  seconds += in.Natural(59) * 60;
  in.Expect(":");
  seconds += in.Natural(59);
  return seconds * kSecondUs + in.Fraction();
}

// Microseconds ahead of UTC; zero if no zone follows.
int64_t ScanZone(Scanner& in) {
  const bool behind = in.Take("-");
  if (!behind && !in.Take("+")) return 0;
  int64_t seconds = in.Natural(24) * 3600;
  if (in.Take(":")) seconds += in.Natural(59) * 60;
  if (in.Take(":")) seconds += in.Natural(59);
  return (behind ? -seconds : seconds) * kSecondUs;
}

}  // namespace

std::optional<Moment> ParseMoment(absl::string_view text) {
  const bool before_common_era = absl::ConsumeSuffix(&text, " BC");
  Scanner in(text);
  const int64_t year = in.Natural(5'874'897);
  in.Expect("-");
  const int64_t month = in.Natural(12);
  in.Expect("-");
  const int64_t day = in.Natural(31);
  int64_t micros = 0;
  if (in.Take(" ")) {
    micros = ScanClock(in);
    micros -= ScanZone(in);
  }
  if (!in.Finished()) return std::nullopt;
  return Moment::Of(absl::CivilDay(before_common_era ? 1 - year : year, month, day) - kEpochDay,
                    micros);
}

std::optional<TimeOfDay> ParseTimeOfDay(absl::string_view text) {
  Scanner in(text);
  const TimeOfDay time{ScanClock(in), ScanZone(in)};
  if (!in.Finished()) return std::nullopt;
  return time;
}

std::optional<Interval> ParseInterval(absl::string_view text) {
  Interval interval;
  Scanner in(text);
  do {
    const int sign = !in.Take("+") && in.Take("-") ? -1 : 1;
    const int64_t count = sign * in.Natural(UINT32_MAX);
    if (in.Take(" year")) {
      interval.years = count;
    } else if (in.Take(" mon")) {
      interval.months = count;
    } else if (in.Take(" day")) {
      interval.days = count;
    } else {
      interval.hours = count;
      in.Expect(":");
      interval.minutes = sign * in.Natural(59);
      in.Expect(":");
      const int64_t seconds = in.Natural(59);
      interval.micros = sign * (seconds * 1'000'000 + in.Fraction());
    }
    in.Take("s");
  } while (in.Take(" "));
  if (!in.Finished()) return std::nullopt;
  return interval;
}

}  // namespace walpost
