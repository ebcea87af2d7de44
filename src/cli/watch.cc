#include "walpost/cli/watch.h"

#include <unistd.h>

#include "walpost/base/log.h"
#include "walpost/base/stoppable_clock.h"

namespace walpost {
namespace {

Rendering RenderFailure(const absl::Status& failure) {
  return {.text = absl::StrCat(Printable(failure.message()), "\n"),
          .json = Json::Object({{"ok", false}, {"error", failure.message()}}),
          .finding = true};
}

// A terminal shows one frame at a time. Anywhere else they follow each other.
std::string FrameOf(const Rendering& rendering, const Clock& clock) {
  const std::string time = absl::FormatTime(
      "%Y-%m-%d %H:%M:%S %Z", absl::FromUnixMicros(clock.WallTimeUs()), absl::LocalTimeZone());
  return absl::StrCat(isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[2J" : "", time, "\n",
                      TextOf(rendering, Format::kText), "\n");
}

}  // namespace

int Watch(const WatchOptions& options, const Clock& clock,
          absl::FunctionRef<absl::StatusOr<Rendering>()> look) {
  if (!options.repeat) {
    absl::StatusOr<Rendering> seen = look();
    if (seen.ok() && seen->lacks_trend && SleepUnlessStopped(options.interval, clock))
      seen = look();
    if (!seen.ok() && options.format == Format::kJson) seen = RenderFailure(seen.status());
    return Print(seen, options.format);
  }
  do {
    const absl::StatusOr<Rendering> seen = look();
    if (clock.stop_requested()) break;
    const Rendering& shown = seen.ok() ? *seen : RenderFailure(seen.status());
    if (!PrintNow(options.format == Format::kJson ? TextOf(shown, Format::kJson)
                                                  : FrameOf(shown, clock)))
      break;
  } while (SleepUnlessStopped(options.interval, clock));
  return kExitSuccess;
}

}  // namespace walpost
