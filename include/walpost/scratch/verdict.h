// Judges a drill's topic against its table. No I/O.
#pragma once

#include <cstdint>
#include <vector>

namespace walpost {

// What the writer knows of an event's transaction.
enum class Answer : char {
  kRolledBack,  // Or it failed before COMMIT was sent.
  kNone,        // The connection broke during COMMIT.
  kCommitted,
};

struct Evidence {
  int keys = 1;
  // Both by number, from 0. Later events are not judged.
  std::vector<Answer> answers;
  std::vector<bool> stored;  // In the table in the end. Only that says what is committed.
  int64_t written = 0;       // With the later ones. No record may have a number from here on.
  std::vector<int64_t> deliveries;  // Each partition's in order. -1 for a record that is no event.
  bool settled = false;             // Later events of every key have arrived.
  bool stopped_at_gap = false;
};

struct EventTally {
  struct Kind {
    static constexpr size_t kMostListed = 10;

    void Add(int64_t number) {
      if (++count <= static_cast<int64_t>(kMostListed)) first.push_back(number);
    }

    int64_t count = 0;
    std::vector<int64_t> first;
  };

  int64_t judged = 0;
  int64_t committed = 0;
  int64_t delivered = 0;   // Of those.
  int64_t unanswered = 0;  // Their COMMIT had no answer.
  Kind lost;
  Kind overdue;  // Not there, but the relay has not passed them either.
  Kind repeated;
  Kind reordered;
  Kind phantom;   // In Kafka, though not committed, and the relay did not stop for it.
  Kind erased;    // The database said that they were committed, and has lost them since.
  Kind orphaned;  // In Kafka, but a fork or a restore took them from the database.
};

EventTally Judge(const Evidence& evidence);

// Whether one of walpost's promises is broken.
bool IsBroken(const EventTally& tally, bool exactly_once);

}  // namespace walpost
