#include "walpost/kafka/header_lists.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace walpost {
namespace {

void ExpectListed(const rd_kafka_headers_t* list, const std::vector<EncodedHeader>& headers) {
  ASSERT_EQ(list == nullptr ? 0 : rd_kafka_header_cnt(list), headers.size());
  for (size_t i = 0; i < headers.size(); ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size_bytes = 0;
    rd_kafka_header_get_all(list, i, &name, &value, &size_bytes);
    ASSERT_EQ(name, headers[i].name);
    ASSERT_EQ(value != nullptr, headers[i].value.has_value());
    ASSERT_EQ(absl::string_view(static_cast<const char*>(value), size_bytes),
              headers[i].value.value_or(""));
  }
}

TEST(HeaderListsTest, AReusedListHoldsExactlyTheNewHeaders) {
  const std::string long_name(100, 'n');
  const std::vector<absl::string_view> names = {"a", "b", "ab", "", long_name};
  const std::vector<NullableBytes> values = {"1", "2", "", std::nullopt};
  std::mt19937 random(1);
  HeaderLists lists;
  std::vector<EncodedHeader> headers;
  for (int round = 0; round < 5000 && !HasFailure(); ++round) {
    headers.resize(random() % (headers.size() + 1));
    for (size_t added = random() % 4; added > 0; --added)
      headers.push_back({names[random() % names.size()], values[random() % values.size()]});
    HeaderLists::List list = lists.Make(headers);
    ExpectListed(list.get(), headers);
    lists.Reuse(std::move(list));
  }
}

TEST(HeaderListsTest, ReusesAListUnlessANameCannotBeReadBack) {
  const std::vector<EncodedHeader> plain = {{"a", "1"}};
  const std::vector<EncodedHeader> odd = {{absl::string_view("a\0b", 3), "1"}};
  HeaderLists lists;
  HeaderLists::List list = lists.Make(plain);
  const rd_kafka_headers_t* first = list.get();
  lists.Reuse(std::move(list));
  EXPECT_EQ(lists.Make(plain).get(), first);

  lists.Reuse(lists.Make(odd));
  list = lists.Make(plain);
  const void* value = nullptr;
  size_t size_bytes = 0;
  EXPECT_EQ(rd_kafka_header_get_last(list.get(), "a", &value, &size_bytes),
            RD_KAFKA_RESP_ERR_NO_ERROR);
}

}  // namespace
}  // namespace walpost
