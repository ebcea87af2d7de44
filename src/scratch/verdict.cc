#include "walpost/scratch/verdict.h"

#include <algorithm>
#include <iterator>

namespace walpost {

EventTally Judge(const Evidence& evidence) {
  EventTally tally = {.judged = std::ssize(evidence.answers)};
  std::vector<bool> seen(tally.judged);
  std::vector<int64_t> latest(evidence.keys, -1);
  for (const int64_t number : evidence.deliveries) {
    if (number < 0 || number >= evidence.written) {
      tally.phantom.Add(number);
      continue;
    }
    if (number < tally.judged && seen[number]) {
      tally.repeated.Add(number);
      continue;
    }
    int64_t& latest_of_key = latest[number % evidence.keys];
    if (number < tally.judged) {
      seen[number] = true;
      // A COMMIT that had no answer may have taken effect after those of the next connection.
      if (evidence.answers[number] == Answer::kCommitted && number < latest_of_key)
        tally.reordered.Add(number);
    }
    latest_of_key = std::max(latest_of_key, number);
  }
  for (int64_t number = 0; number < tally.judged; ++number) {
    const Answer answer = evidence.answers[number];
    if (answer == Answer::kNone) ++tally.unanswered;
    if (evidence.stored[number]) {
      ++tally.committed;
      if (seen[number]) {
        ++tally.delivered;
      } else {
        const bool passed = evidence.settled || latest[number % evidence.keys] > number;
        (passed ? tally.lost : tally.overdue).Add(number);
      }
      continue;
    }
    if (answer == Answer::kCommitted) tally.erased.Add(number);
    if (!seen[number]) continue;
    const bool was_reported = evidence.stopped_at_gap && answer != Answer::kRolledBack;
    (was_reported ? tally.orphaned : tally.phantom).Add(number);
  }
  return tally;
}

bool IsBroken(const EventTally& tally, bool exactly_once) {
  return tally.lost.count + tally.reordered.count + tally.phantom.count > 0 ||
         (exactly_once && tally.repeated.count > 0);
}

}  // namespace walpost
