#include "walpost/kafka/record_queue.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(RecordQueueTest, KeepsNullApartFromEmpty) {
  const std::vector<EncodedHeader> given = {{"a", std::nullopt}, {"", ""}, {"c", "text"}};
  RecordQueue queue;
  queue.Push({.timestamp_ms = 7, .key = "", .value = std::nullopt, .headers = given}, Ticket{3});
  std::vector<EncodedHeader> headers;
  const auto [record, ticket] = queue.Front(headers);
  EXPECT_EQ(ticket, Ticket{3});
  EXPECT_EQ(record.timestamp_ms, 7);
  EXPECT_EQ(record.key, "");
  EXPECT_EQ(record.value, std::nullopt);
  ASSERT_EQ(record.headers.size(), given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    EXPECT_EQ(record.headers[i].name, given[i].name);
    EXPECT_EQ(record.headers[i].value, given[i].value);
  }
}

TEST(RecordQueueTest, KeepsTheOrderWhileItIsFilledAndEmptied) {
  RecordQueue queue;
  std::vector<EncodedHeader> headers;
  uint64_t popped = 0;
  const auto pop = [&] {
    const auto [record, ticket] = queue.Front(headers);
    EXPECT_EQ(ticket, Ticket{popped});
    EXPECT_EQ(record.value, std::string(popped++, 'x'));
    queue.Pop();
  };
  for (uint64_t i = 0; i < 200; ++i) {
    const std::string value(i, 'x');
    queue.Push({.value = value}, Ticket{i});
    if (i % 3 != 0) pop();
  }
  while (!queue.empty()) pop();
  EXPECT_EQ(popped, 200U);
}

}  // namespace
}  // namespace walpost
