#include "walpost/postgres/key_condition.h"

#include "absl/strings/str_cat.h"
#include "walpost/postgres/connection.h"

namespace walpost {

void KeyCondition::Add(const std::vector<std::optional<std::string>>& key) {
  if (const std::optional<std::string>& first = key.front(); key.size() == 1 && first) {
    absl::StrAppend(&values_, values_.empty() ? "" : ",", QuoteLiteral(*first));
    return;
  }
  ++alternative_count_;
  for (size_t i = 0; i < key.size(); ++i) {
    const std::optional<std::string>& text = key[i];
    absl::StrAppend(&alternatives_, i == 0 ? " OR " : " AND ", QuoteIdentifier(columns_[i]),
                    text ? " = " + QuoteLiteral(*text) : " IS NULL");
  }
}

bool KeyCondition::full() const {
  constexpr size_t kLongestBytes = 150'000;
  constexpr int kMostAlternatives = 1000;
  return values_.size() + alternatives_.size() >= kLongestBytes ||
         alternative_count_ >= kMostAlternatives;
}

std::string KeyCondition::Sql() const {
  if (values_.empty()) return absl::StrCat("false", alternatives_);
  return absl::StrCat(QuoteIdentifier(columns_.front()), " IN (", values_, ")", alternatives_);
}

}  // namespace walpost
