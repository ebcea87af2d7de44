#include "walpost/text/date_format.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"

namespace walpost {
namespace {

constexpr absl::string_view kDateLetters = "GyYMLwWDdFEuaHkKhmsSzZX";
constexpr absl::string_view kMonthNames[] = {"January",   "February", "March",    "April",
                                             "May",       "June",     "July",     "August",
                                             "September", "October",  "November", "December"};
constexpr absl::string_view kDayNames[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                           "Thursday", "Friday", "Saturday"};
constexpr absl::string_view kEraNames[] = {"BC", "AD"};
constexpr absl::string_view kHalfDayNames[] = {"AM", "PM"};

constexpr absl::CivilDay kFirstUnixDay(1970, 1, 1);
constexpr int64_t kFirstGregorianDay = absl::CivilDay(1582, 10, 15) - kFirstUnixDay;
// Four Julian years have the days of these four, and start on the day `kJulianCycleStart`.
constexpr absl::CivilDay kCycle(2000, 1, 1);
constexpr int64_t kCycleDays = 1461;
constexpr int64_t kJulianCycleStart = absl::CivilDay(2000, 1, 14) - kFirstUnixDay;

struct CalendarDay {
  int64_t year = 1970;  // Zero is 1 BC.
  int64_t month = 1;
  int64_t day = 1;
};

CalendarDay CalendarDayOf(int64_t day) {
  if (day >= kFirstGregorianDay) {
    const absl::CivilDay civil = kFirstUnixDay + day;
    return {civil.year(), civil.month(), civil.day()};
  }
  const absl::CivilDay civil = kCycle + FloorRemainder(day - kJulianCycleStart, kCycleDays);
  return {civil.year() + 4 * FloorDivide(day - kJulianCycleStart, kCycleDays), civil.month(),
          civil.day()};
}

// The month and the day may be out of range.
int64_t DayNumberOf(const CalendarDay& date) {
  const absl::CivilMonth month(date.year, date.month);
  const int64_t gregorian = absl::CivilDay(month) - kFirstUnixDay + date.day - 1;
  if (gregorian >= kFirstGregorianDay) return gregorian;
  const int64_t years = month.year() - kCycle.year();
  const absl::CivilDay in_cycle(kCycle.year() + FloorRemainder(years, 4), month.month(), 1);
  return kJulianCycleStart + FloorDivide(years, 4) * kCycleDays + (in_cycle - kCycle) + date.day -
         1;
}

int64_t DaysSinceSunday(int64_t day) { return FloorRemainder(day + 4, 7); }

// The week of `day`, where a week starts on Sunday and the first is the one that has `first`.
int64_t WeekNumber(int64_t day, int64_t first) {
  return (day - first + DaysSinceSunday(first)) / 7 + 1;
}

void AppendYear(int64_t year, int count, TextWriter& out) {
  if (year < 0) out.Append('-');
  AppendPadded(count == 2 ? std::abs(year) % 100 : std::abs(year), count, out);
}

void AppendDateField(const DateFormat::Piece& piece, int64_t day, const CalendarDay& date,
                     int64_t ms, TextWriter& out) {
  const int count = piece.count;
  const auto number = [&](int64_t value) { AppendPadded(value, count, out); };
  const auto name = [&](absl::string_view full) {
    out.Append(count < 4 ? full.substr(0, 3) : full);
  };
  const auto week_year = [&] { return CalendarDayOf(day + 6 - DaysSinceSunday(day)).year; };
  const int64_t hour = ms / 3'600'000;
  switch (piece.letter) {
    case 'G':
      return out.Append(kEraNames[date.year > 0 ? 1 : 0]);
    case 'y':
      return AppendYear(date.year > 0 ? date.year : 1 - date.year, count, out);
    case 'Y':
      return AppendYear(week_year(), count, out);
    case 'M':
    case 'L':
      return count < 3 ? number(date.month) : name(kMonthNames[date.month - 1]);
    case 'w':
      return number(WeekNumber(day, DayNumberOf({.year = week_year()})));
    case 'W':
      return number(WeekNumber(day, DayNumberOf({.year = date.year, .month = date.month})));
    case 'D':
      return number(day - DayNumberOf({.year = date.year}) + 1);
    case 'd':
      return number(date.day);
    case 'F':
      return number((date.day - 1) / 7 + 1);
    case 'E':
      return name(kDayNames[DaysSinceSunday(day)]);
    case 'u':
      return number(DaysSinceSunday(day - 1) + 1);
    case 'a':
      return out.Append(kHalfDayNames[hour / 12]);
    case 'H':
      return number(hour);
    case 'k':
      return number((hour + 23) % 24 + 1);
    case 'K':
      return number(hour % 12);
    case 'h':
      return number((hour + 11) % 12 + 1);
    case 'm':
      return number(ms / 60'000 % 60);
    case 's':
      return number(ms / 1000 % 60);
    case 'S':
      return number(ms % 1000);
    case 'z':
      return out.Append(count < 4 ? "UTC" : "Coordinated Universal Time");
    case 'Z':
      return out.Append("+0000");
    default:
      return out.Append('Z');
  }
}

// Takes between `least` and `most` digits.
std::optional<int64_t> TakeDateDigits(absl::string_view& text, size_t least, size_t most) {
  int64_t number = 0;
  size_t size = 0;
  for (; size < std::min(most, text.size()) && absl::ascii_isdigit(text[size]); ++size)
    number = number * 10 + (text[size] - '0');
  if (size < least) return std::nullopt;
  text.remove_prefix(size);
  return number;
}

bool TakeWord(absl::string_view& text, absl::string_view word) {
  if (!absl::StartsWithIgnoreCase(text, word)) return false;
  text.remove_prefix(word.size());
  return true;
}

// The index of the name, in full or in three letters, that `text` starts with.
std::optional<int64_t> TakeName(absl::string_view& text, std::span<const absl::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (TakeWord(text, names[i]) || TakeWord(text, names[i].substr(0, 3))) return i;
  }
  return std::nullopt;
}

// In minutes ahead of UTC.
std::optional<int64_t> TakeZone(const DateFormat::Piece& piece, absl::string_view& text) {
  const bool is_iso = piece.letter == 'X';
  if (is_iso ? absl::ConsumePrefix(&text, "Z") : TakeWord(text, "UTC")) return 0;
  const bool after_gmt = !is_iso && TakeWord(text, "GMT");
  const bool behind = absl::ConsumePrefix(&text, "-");
  if (!behind && !absl::ConsumePrefix(&text, "+"))
    return after_gmt ? std::optional<int64_t>(0) : std::nullopt;
  const std::optional<int64_t> hours = TakeDateDigits(text, after_gmt ? 1 : 2, 2);
  if ((after_gmt || (is_iso && piece.count == 3)) && !absl::ConsumePrefix(&text, ":"))
    return std::nullopt;
  const std::optional<int64_t> minutes =
      is_iso && piece.count == 1 ? 0 : TakeDateDigits(text, 2, 2);
  if (!hours || !minutes || *hours > 23 || *minutes > 59) return std::nullopt;
  return (behind ? -1 : 1) * (*hours * 60 + *minutes);
}

bool IsNumberPiece(const DateFormat::Piece& piece) {
  if (piece.letter == 'M' || piece.letter == 'L') return piece.count < 3;
  return piece.letter != 0 && !absl::StrContains("GEazZX", piece.letter);
}

std::optional<int64_t> TakeDateField(const DateFormat::Piece& piece, bool abuts_number,
                                     absl::string_view& text) {
  constexpr size_t kMostDigits = 9;
  if (IsNumberPiece(piece)) {
    const size_t size = text.size();
    const bool negative = absl::ConsumePrefix(&text, "-");
    if (abuts_number && size < static_cast<size_t>(piece.count)) return std::nullopt;
    const size_t most = abuts_number ? piece.count - (negative ? 1 : 0) : kMostDigits;
    const std::optional<int64_t> number = TakeDateDigits(text, 1, std::min(most, kMostDigits));
    const bool too_long = !abuts_number && !text.empty() && absl::ascii_isdigit(text[0]);
    const bool lacks_century = piece.letter == 'y' && piece.count < 3 && size - text.size() == 2;
    if (!number || too_long || lacks_century) return std::nullopt;
    return negative ? -*number : *number;
  }
  if (piece.letter == 'G') return TakeName(text, kEraNames);
  if (piece.letter == 'E') return TakeName(text, kDayNames);
  if (piece.letter == 'a') return TakeName(text, kHalfDayNames);
  if (piece.letter != 'M' && piece.letter != 'L') return TakeZone(piece, text);
  const std::optional<int64_t> month = TakeName(text, kMonthNames);
  return month ? std::optional(*month + 1) : std::nullopt;
}

// The fields that have been read. Of two that say the same thing, the later counts.
struct ParsedDate {
  void Set(char letter, int64_t value) {
    if (letter == 'G') before_common_era = value == 0;
    if (letter == 'y') date.year = value;
    if (letter == 'M' || letter == 'L') date.month = value;
    if (letter == 'd' || letter == 'D') date.day = value;
    if (letter == 'D') date.month = 1;
    if (letter == 'a') afternoon = value == 1;
    if (letter == 'H' || letter == 'k') hour = letter == 'k' && value == 24 ? 0 : value;
    if (letter == 'K' || letter == 'h') hour = letter == 'h' && value == 12 ? 0 : value;
    if (absl::StrContains("HkKh", letter)) of_whole_day = letter == 'H' || letter == 'k';
    if (letter == 'm') minute = value;
    if (letter == 's') second = value;
    if (letter == 'S') ms = value;
    if (absl::StrContains("zZX", letter)) zone_minutes = value;
  }

  std::optional<int64_t> TimeMs() const {
    const int64_t day =
        DayNumberOf({before_common_era ? 1 - date.year : date.year, date.month, date.day});
    const int64_t hours = hour + (afternoon && !of_whole_day ? 12 : 0);
    int64_t time_ms = ((hours * 60 + minute - zone_minutes) * 60 + second) * 1000 + ms;
    int64_t midnight_ms = 0;
    if (__builtin_mul_overflow(day, kDayMs, &midnight_ms) ||
        __builtin_add_overflow(midnight_ms, time_ms, &time_ms))
      return std::nullopt;
    return time_ms;
  }

  CalendarDay date;
  bool before_common_era = false;
  bool afternoon = false;
  bool of_whole_day = false;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t ms = 0;
  int64_t zone_minutes = 0;
};

}  // namespace

void AppendPadded(int64_t number, int digits, TextWriter& out) {
  for (int64_t rest = number / 10; rest > 0; rest /= 10) --digits;
  for (; digits > 1; --digits) out.Append('0');
  out.AppendInteger(number);
}

absl::StatusOr<DateFormat> DateFormat::Compile(absl::string_view pattern) {
  DateFormat format;
  std::vector<Piece>& pieces = format.pieces_;
  bool quoted = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char letter = pattern[i];
    if (letter == '\'' && pattern.substr(i, 2) != "''") {
      quoted = !quoted;
    } else if (quoted || !absl::ascii_isalpha(letter)) {
      if (pieces.empty() || pieces.back().letter != 0) pieces.emplace_back();
      pieces.back().literal += letter;
      if (letter == '\'') ++i;
    } else {
      const size_t count = std::min(pattern.find_first_not_of(letter, i), pattern.size()) - i;
      if (!absl::StrContains(kDateLetters, letter) || (letter == 'X' && count > 3)) {
        return absl::InvalidArgumentError(absl::StrCat(
            pattern.substr(i, count),
            " means nothing in a SimpleDateFormat pattern; put text in single quotes"));
      }
      pieces.push_back({letter, static_cast<int>(count), ""});
      i += count - 1;
    }
  }
  if (quoted) return absl::InvalidArgumentError("a single quote is not closed");
  return format;
}

void DateFormat::Append(int64_t time_ms, TextWriter& out) const {
  const int64_t day = FloorDivide(time_ms, kDayMs);
  const CalendarDay date = CalendarDayOf(day);
  for (const Piece& piece : pieces_) {
    if (piece.letter == 0) {
      out.Append(piece.literal);
    } else {
      AppendDateField(piece, day, date, FloorRemainder(time_ms, kDayMs), out);
    }
  }
}

absl::Status DateFormat::CheckParsable() const {
  const auto has = [this](absl::string_view letters) {
    return std::any_of(pieces_.begin(), pieces_.end(), [&](const Piece& piece) {
      return piece.letter != 0 && absl::StrContains(letters, piece.letter);
    });
  };
  if (has("YwWF") || (has("Eu") && !has("dD")))
    return absl::InvalidArgumentError("text cannot be read by weeks; use yyyy, and d or D");
  for (const Piece& piece : pieces_) {
    if (piece.letter == 'y' && piece.count == 2)
      return absl::InvalidArgumentError("text cannot be read with yy, which has no century");
  }
  return absl::OkStatus();
}

std::optional<int64_t> DateFormat::Parse(absl::string_view text) const {
  ParsedDate parsed;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const Piece& piece = pieces_[i];
    if (piece.letter == 0) {
      if (!absl::ConsumePrefix(&text, piece.literal)) return std::nullopt;
      continue;
    }
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    const bool abuts_number = i + 1 < pieces_.size() && IsNumberPiece(pieces_[i + 1]);
    const std::optional<int64_t> value = TakeDateField(piece, abuts_number, text);
    if (!value) return std::nullopt;
    parsed.Set(piece.letter, *value);
  }
  return parsed.TimeMs();
}

void AppendConnectDate(int64_t time_ms, TextWriter& out) {
  static const std::array kFormats = {DateFormat::Compile("HH:mm:ss.SSSX").value(),
                                      DateFormat::Compile("yyyy-MM-dd").value(),
                                      DateFormat::Compile("yyyy-MM-dd'T'HH:mm:ss.SSSX").value()};
  kFormats[time_ms < kDayMs ? 0 : time_ms % kDayMs == 0 ? 1 : 2].Append(time_ms, out);
}

}  // namespace walpost
