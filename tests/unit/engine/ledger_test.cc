#include "walpost/engine/ledger.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace walpost {
namespace {

Ticket IssueTen(Ledger& ledger) {
  const Ticket ticket = ledger.next_ticket();
  ledger.Issue(/*size_bytes=*/10,
               RecordTag::Of(EventRef::InStream({1}, static_cast<uint64_t>(ticket))));
  return ticket;
}

TEST(LedgerTest, LaterCommitWaitsForEarlierRecord) {
  Ledger ledger;
  const Ticket slow = IssueTen(ledger);
  ledger.Mark({Cursor::At({100})});
  ledger.Confirm(IssueTen(ledger));
  ledger.Mark({Cursor::At({200})});
  EXPECT_EQ(ledger.TakeSafe(), std::nullopt);
  EXPECT_EQ(ledger.pending_bytes(), 20U);
  EXPECT_EQ(ledger.TagOf(slow).event, EventRef::InStream({1}, 0));
  ledger.Confirm(slow);
  EXPECT_EQ(ledger.TakeSafe(), FeedProgress{Cursor::At({200})});
  EXPECT_EQ(ledger.pending_bytes(), 0U);
}

TEST(LedgerTest, IdlePositionIsSafeAtOnce) {
  Ledger ledger;
  ledger.Mark({Cursor::At({100})});
  EXPECT_EQ(ledger.TakeSafe(), FeedProgress{Cursor::At({100})});
}

TEST(LedgerTest, SafeCursorIsAlwaysTheEndOfTheUnbrokenRun) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Ledger ledger;
    std::vector<Ticket> tickets;
    for (uint64_t i = 1; i <= 40; ++i) {
      tickets.push_back(IssueTen(ledger));
      ledger.Mark({Cursor::At({i})});
    }
    std::shuffle(tickets.begin(), tickets.end(), random);
    FeedProgress safe;
    while (!tickets.empty()) {
      ledger.Confirm(tickets.back());
      tickets.pop_back();
      const uint64_t run =
          tickets.empty()
              ? 40
              : static_cast<uint64_t>(*std::min_element(tickets.begin(), tickets.end()));
      safe = ledger.TakeSafe().value_or(safe);
      ASSERT_EQ(safe.cursor.lsn, Lsn{run}) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace walpost
