#include "walpost/postgres/key_condition.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// Of the type $1, or of what it is a domain over. One without an operator of its own may have a
// polymorphic one, or that of a type which it is stored like, as varchar has that of text.
constexpr char kKeyEqualityQuery[] = R"sql(
  WITH RECURSIVE chain AS (
    SELECT oid, typbasetype FROM pg_type WHERE oid = $1
    UNION ALL SELECT t.oid, t.typbasetype FROM chain c JOIN pg_type t ON t.oid = c.typbasetype)
  SELECT format('%I.%I', n.nspname, typname) AS type,
         format('OPERATOR(%s.=)',
                coalesce(oprnamespace::regnamespace::text, 'pg_catalog')) AS equals,
         n.nspname = 'pg_catalog' AND typname NOT LIKE 'reg%' AND typtype <> 'c' AS plain,
         (o.oid IS NOT NULL OR typtype <> 'b' OR typcategory = 'A' OR EXISTS (
            SELECT FROM pg_cast
            WHERE castsource = t.oid AND castmethod = 'b' AND castcontext = 'i'))
           AND has_schema_privilege(n.oid, 'USAGE')
           AND has_schema_privilege(coalesce(oprnamespace, n.oid), 'USAGE') AS usable
  FROM chain c JOIN pg_type t ON t.oid = c.oid JOIN pg_namespace n ON n.oid = typnamespace
  LEFT JOIN pg_operator o ON oprname = '=' AND oprleft = t.oid AND oprright = t.oid
  WHERE c.typbasetype = 0 ORDER BY o.oid LIMIT 1)sql";

}  // namespace

absl::StatusOr<KeyEquality> KeyEquality::Read(Connection& connection, uint32_t type_oid) {
  ASSIGN_OR_RETURN(const Rows rows, connection.Query(kKeyEqualityQuery, {absl::StrCat(type_oid)}));
  KeyEquality equality;
  if (rows.empty() || !rows.Boolean(0, "usable")) {
    equality.type_ = "pg_catalog.text";
  } else if (!rows.Boolean(0, "plain")) {
    equality.type_ = rows.Text(0, "type");
    equality.operator_ = rows.Text(0, "equals");
  }
  return equality;
}

std::string KeyEquality::Sql(absl::string_view column, absl::string_view text) const {
  const std::string cast = is_plain() ? "" : "::" + type_;
  return absl::StrCat(QuoteIdentifier(column), cast, " ", operator_, " ", QuoteLiteral(text), cast);
}

void KeyCondition::Add(const std::vector<std::optional<std::string>>& key) {
  if (const std::optional<std::string>& first = key.front();
      key.size() == 1 && first && parts_.front().equality.is_plain()) {
    absl::StrAppend(&values_, values_.empty() ? "" : ",", QuoteLiteral(*first));
    return;
  }
  ++alternative_count_;
  for (size_t i = 0; i < key.size(); ++i) {
    const std::optional<std::string>& text = key[i];
    absl::StrAppend(&alternatives_, i == 0 ? " OR " : " AND ",
                    text ? parts_[i].equality.Sql(parts_[i].column, *text)
                         : QuoteIdentifier(parts_[i].column) + " IS NULL");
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
  return absl::StrCat(QuoteIdentifier(parts_.front().column), " IN (", values_, ")", alternatives_);
}

}  // namespace walpost
