// TimezoneConverter: moves the times in a change event's rows to a time zone.
#include <array>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/transform/classes.h"
#include "walpost/transform/fields.h"
#include "walpost/transform/zone_shift.h"

namespace walpost {
namespace {

// The entries of include.list or exclude.list, gathered by the topic or the table that they name.
class ZoneRules {
 public:
  absl::Status Read(const Options& options) {
    excludes_ = !options.List("exclude.list").empty();
    if (!options.List("include.list").empty() && excludes_)
      return options.Invalid("exclude.list", "cannot be used together with include.list; keep one");
    const char* key = excludes_ ? "exclude.list" : "include.list";
    // As in Debezium, an entry with no prefix has that of the one before it.
    Names* names = &any_;
    for (const std::string& entry : options.List(key)) {
      std::vector<std::string> parts = absl::StrSplit(entry, ':');
      for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
      const bool is_topic = absl::EqualsIgnoreCase(parts[0], "topic");
      if (parts.size() > 1 && (is_topic || absl::EqualsIgnoreCase(parts[0], "source"))) {
        names = is_topic ? &topics_ : &tables_;
        parts.erase(parts.begin());
      }
      if (parts.size() > 2 || absl::c_linear_search(parts, "")) {
        return options.Invalid(key, absl::StrCat("'", entry,
                                                 "' must be source:TABLE, topic:TOPIC or a bare "
                                                 "name, and may end in :FIELD"));
      }
      const auto [rule, is_new] = names->try_emplace(parts[0], fields_.size());
      if (is_new) fields_.emplace_back();
      if (parts.size() == 2) fields_[rule->second].push_back(parts[1]);
    }
    return absl::OkStatus();
  }

  size_t size() const { return fields_.size(); }

  // Zero if no entry names the record.
  size_t Find(absl::string_view topic, absl::string_view table) const {
    for (const auto& [names, name] :
         {std::pair(&topics_, topic), {&tables_, table}, {&any_, topic}, {&any_, table}}) {
      if (const auto found = names->find(name); found != names->end()) return found->second;
    }
    return 0;
  }

  bool Converts(size_t rule, const std::string& block, const std::string& field) const {
    const std::vector<std::string>& listed = fields_[rule];
    const bool is_source = block == "source";
    const auto is_of_source = [](const std::string& name) { return name.starts_with("source."); };
    if (is_source && absl::c_none_of(listed, is_of_source)) return false;
    if (rule == 0) return excludes_ || size() == 1;
    const bool is_listed = listed.empty() || absl::c_linear_search(listed, block + "." + field) ||
                           (!is_source && absl::c_linear_search(listed, field));
    return is_listed != excludes_;
  }

 private:
  using Names = absl::flat_hash_map<std::string, size_t>;

  bool excludes_ = false;
  Names topics_;
  Names tables_;
  Names any_;
  std::vector<std::vector<std::string>> fields_{1};  // By rule. Empty stands for all.
};

// The times to move in `before`, `after` or `source`.
struct ZonedBlock {
  struct Time {
    int index = 0;
    ZoneShift shift;
  };

  int index = 0;
  std::vector<Time> times;
};

struct ZoneConverter {
  std::vector<ZonedBlock> FindTimes(const Schema& event, size_t rule) const {
    std::vector<ZonedBlock> blocks;
    for (const std::string name : {"before", "after", "source"}) {
      const std::optional<int> index = event.Find(name);
      if (!index) continue;
      const Schema& schema = *event.fields[*index].schema;
      ZonedBlock block = {*index, {}};
      for (int i = 0; i < std::ssize(schema.fields); ++i) {
        const std::optional<ZoneShift> shift = ZoneShift::For(schema.fields[i], name == "source");
        if (shift && rules.Converts(rule, name, schema.fields[i].name))
          block.times.push_back({i, *shift});
      }
      if (!block.times.empty()) blocks.push_back(std::move(block));
    }
    return blocks;
  }

  Value Convert(const std::vector<ZonedBlock>& blocks, const Value& value, int64_t now_ms,
                Arena& arena) const {
    const std::span<Value> event = Extend(value.items(), 0, arena);
    for (const ZonedBlock& block : blocks) {
      if (event[block.index].is_null()) continue;
      const std::span<Value> items = Extend(event[block.index].items(), 0, arena);
      event[block.index] = Value::Items(items);
      for (const ZonedBlock::Time& time : block.times) {
        const Value old = items[time.index];
        if (!old.is_null()) items[time.index] = time.shift.Apply(old, zone, now_ms, arena);
      }
    }
    return Value::Items(event);
  }

  BoundStep operator()(const Shape& input) const {
    if (!IsChangeEvent(input.value)) return nullptr;
    const Schema& event = *input.value;
    std::vector<std::vector<ZonedBlock>> by_rule(rules.size());
    for (size_t rule = 0; rule < rules.size(); ++rule) by_rule[rule] = FindTimes(event, rule);
    const std::optional<int> now = event.Find("ts_ms");
    const std::optional<int> source = event.Find("source");
    const std::optional<int> table =
        source ? event.fields[*source].schema->Find("table") : std::nullopt;
    return MakeStep(input, [this, by_rule, now, source, table](Record& record, Arena& arena) {
      if (record.value.is_null()) return absl::OkStatus();
      const std::span<const Value> items = record.value.items();
      const bool has_table = source && table && !items[*source].is_null();
      const size_t rule =
          rules.Find(record.topic, has_table ? TextOrEmpty(items[*source].items()[*table]) : "");
      const bool has_now = now && items[*now].kind() == Value::Kind::kInteger;
      record.value =
          Convert(by_rule[rule], record.value, has_now ? items[*now].integer() : 0, arena);
      return absl::OkStatus();
    });
  }

  absl::TimeZone zone;
  ZoneRules rules;
};

}  // namespace

absl::StatusOr<Transform> MakeTimezoneConverter(const TransformConfig& config) {
  const Options& options = config.options;
  ASSIGN_OR_RETURN(const std::string name, options.Required("converted.timezone"));
  const std::optional<absl::TimeZone> zone = FindTimeZone(name);
  if (!zone) {
    return options.Invalid("converted.timezone",
                           "must be an offset such as +05:30, or a zone such as Europe/Paris that "
                           "the system's tzdata package has");
  }
  ZoneConverter converter = {*zone, {}};
  RETURN_IF_ERROR(converter.rules.Read(options));
  return Transform{.bind = std::move(converter)};
}

}  // namespace walpost
