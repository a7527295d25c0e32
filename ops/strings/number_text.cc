// Numbers to and from text, alone or in CSV. Abseil's conversions ignore the locale.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "runnel/base/errors.h"
#include "runnel/base/excerpt.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/compute/short_text.h"
#include "runnel/ops/compute/text_work.h"
#include "runnel/ops/kernel/dispatch.h"
#include "runnel/ops/kernel/fallible_loop.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/byte_set.h"
#include "runnel/ops/strings/read_number.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

// Far more digits than any number has. It keeps an attr from asking for gigabytes an element.
constexpr int64_t kMaxFieldWidth = 1 << 16;

absl::Status AsStringShape(ShapeContext& c) {
  const DataType type = c.input_type(0);
  const std::string& fill = c.attr("fill").String();
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos) {
    return InvalidArgument(R"(fill must be "", " ", "+", "-", "0" or "#", got )",
                           QuotedExcerpt(fill));
  }
  for (const char* name : {"width", "precision"}) {
    if (c.attr(name).Int() <= kMaxFieldWidth) continue;
    return InvalidArgument(name, " must be at most ", kMaxFieldWidth, ", got ", c.attr(name).Int());
  }
  const bool scientific = c.attr("scientific").Bool();
  const bool shortest = c.attr("shortest").Bool();
  if (scientific && shortest) return InvalidArgument("scientific and shortest are both set");
  if ((DataTypeIsInteger(type) || type == DT_BOOL) &&
      (scientific || shortest || c.attr("precision").Int() >= 0)) {
    return InvalidArgument("precision, scientific and shortest are for floats, got ", type);
  }
  return UnchangedShape(c);
}

// In printf's notation.
std::string FormatFor(const KernelSetup& s) {
  const DataType type = s.input_type(0);
  std::string format = "%" + s.attr("fill").String();
  if (s.attr("width").Int() > 0) absl::StrAppend(&format, s.attr("width").Int());
  if (type == DT_STRING) return format + "s";
  if (DataTypeIsInteger(type)) return format + (DataTypeIsUnsigned(type) ? "u" : "d");
  if (s.attr("precision").Int() >= 0) absl::StrAppend(&format, ".", s.attr("precision").Int());
  format += s.attr("shortest").Bool() ? "g" : s.attr("scientific").Bool() ? "e" : "f";
  return DataTypeIsComplex(type) ? Text("(", format, ",", format, ")") : format;
}

// Appends element `i` to `text`. False if the format does not suit the type.
template <typename T>
bool FormatElement(const std::string& format, const void* elements, int64_t i, std::string& text) {
  const T& value = static_cast<const T*>(elements)[i];
  const absl::UntypedFormatSpec spec(format);
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
    return true;
  } else if constexpr (kIsComplex<T>) {
    const double real = value.real();
    const double imaginary = value.imag();
    return absl::FormatUntyped(&text, spec, {absl::FormatArg(real), absl::FormatArg(imaginary)});
  } else {
    if constexpr (std::is_integral_v<T>) {
      if (format.size() == 2) {  // No flag and no width.
        char digits[24];
        text.append(digits, std::to_chars(digits, std::end(digits), value).ptr - digits);
        return true;
      }
    }
    return absl::FormatUntyped(&text, spec, {absl::FormatArg(value)});
  }
}

absl::StatusOr<Kernel> AsString(KernelSetup& s) {
  const auto write = ForType(NumberTypes::With<bool, std::string>(), s.input_type(0),
                             []<typename T>() { return &FormatElement<T>; });
  return [write, format = FormatFor(s), count = s.input(0).num_elements()](KernelContext& c) {
    return FallibleParallelFor(c, count, 60, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        std::string& text = c.output<std::string>()[i];
        if (!write(format, c.input(0), i, text)) {
          return InvalidArgument("cannot write a value in the format ", format);
        }
        AnnounceText(text.size());
      }
      return absl::OkStatus();
    });
  };
}

// Sets element `i`. False if `text`, less the white space around it, is not a T.
template <typename T>
bool ParseElement(absl::string_view text, void* elements, int64_t i) {
  T* value = static_cast<T*>(elements) + i;
  if constexpr (std::is_same_v<T, std::string>) {
    SetText(text, *value);
    return true;
  } else {
    return ReadNumber(text, *value);
  }
}

using ParsedTypes = IndexTypes::With<uint32_t, uint64_t, float, double, std::string>;

auto ParserFor(DataType type) {
  return ForType(ParsedTypes(), type, []<typename T>() { return &ParseElement<T>; });
}

absl::StatusOr<Kernel> StringToNumber(KernelSetup& s) {
  return [type = s.output_type(0), parse = ParserFor(s.output_type(0)),
          count = s.input(0).num_elements()](KernelContext& c) {
    const std::string* texts = c.input<std::string>(0);
    return FallibleParallelFor(c, count, 8, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        NoteText(texts[i], 1);
        if (parse(texts[i], c.output(), i)) continue;
        return InvalidArgument("cannot read ", QuotedExcerpt(texts[i]), " (element ", i, ") as ",
                               type);
      }
      return absl::OkStatus();
    });
  };
}

absl::Status DecodeCsvShape(ShapeContext& c) {
  const std::string& delimiter = c.attr("field_delim").String();
  if (delimiter.size() != 1) {
    return InvalidArgument("field_delim must be one byte, got ", QuotedExcerpt(delimiter));
  }
  const std::vector<int64_t>& selected = c.attr("select_cols").Ints();
  if (!selected.empty() &&
      (std::ssize(selected) != c.num_outputs() || selected[0] < 0 ||
       std::ranges::adjacent_find(selected, std::greater_equal<>()) != selected.end())) {
    return InvalidArgument("select_cols must be empty or hold ", c.num_outputs(),
                           " rising column numbers, got ", c.attr("select_cols"));
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const PartialShape& fallback = c.input(i + 1);
    if (fallback.rank() > 1 || fallback.num_elements() > 1) {
      return InvalidArgument("record_defaults[", i, "] must be a scalar or a vector of at most ",
                             "one element, got shape ", fallback);
    }
    c.set_output(i, c.input(0));
  }
  return absl::OkStatus();
}

// Reads the fields of one line, as RFC 4180 defines them.
class CsvFields {
 public:
  // `stops` holds the delimiter, and the bytes that only a quoted field may hold.
  CsvFields(absl::string_view line, char delimiter, bool quotes, const ByteSet& stops)
      : rest_(absl::StripSuffix(absl::StripSuffix(line, "\n"), "\r")),
        delimiter_(delimiter),
        quotes_(quotes),
        stops_(stops),
        done_(rest_.empty()) {}

  bool done() const { return done_; }

  // The field is valid until the next call.
  absl::Status Next(absl::string_view& field) {
    if (quotes_ && absl::ConsumePrefix(&rest_, "\"")) {
      RUNNEL_ASSIGN_OR_RETURN(field, Quoted());
    } else {
      size_t size = 0;
      while (size < rest_.size() && !stops_.Has(rest_[size])) ++size;
      if (size < rest_.size() && rest_[size] != delimiter_) return NeedsQuotes();
      field = {rest_.data(), size};
      rest_.remove_prefix(size);
    }
    done_ = rest_.empty();
    if (!done_) rest_.remove_prefix(1);
    return absl::OkStatus();
  }

 private:
  [[gnu::cold]] absl::Status NeedsQuotes() const {
    return InvalidArgument("a field that holds a quote or a line break must be quoted, got ",
                           QuotedExcerpt(rest_.substr(0, rest_.find(delimiter_))));
  }

  absl::StatusOr<absl::string_view> Quoted() {
    unquoted_.clear();
    while (true) {
      const size_t quote = rest_.find('"');
      if (quote == absl::string_view::npos) return InvalidArgument("the closing quote is missing");
      unquoted_.append(rest_.data(), quote);
      rest_.remove_prefix(quote + 1);
      if (rest_.empty() || rest_[0] == delimiter_) return absl::string_view(unquoted_);
      if (!absl::ConsumePrefix(&rest_, "\"")) {
        return InvalidArgument("a quote inside a quoted field must be doubled");
      }
      unquoted_ += '"';
      NoteWork(10);
    }
  }

  absl::string_view rest_;
  char delimiter_;
  bool quotes_;
  const ByteSet& stops_;
  bool done_;
  std::string unquoted_;
};

class CsvDecoder {
 public:
  explicit CsvDecoder(const KernelSetup& s)
      : records_(s.input(0).num_elements()),
        delimiter_(s.attr("field_delim").String()[0]),
        quotes_(s.attr("use_quote_delim").Bool()),
        selects_(s.attr("select_cols").list_size() > 0),
        absent_(s.attr("na_value").String()),
        stops_(quotes_ ? "\n\r\"" : "\n\r") {
    stops_.Add(delimiter_);
    for (int i = 0; i < s.num_outputs(); ++i) {
      columns_.push_back({.field = selects_ ? s.attr("select_cols").Ints()[i] : i,
                          .type = s.output_type(i),
                          .parse = ParserFor(s.output_type(i)),
                          .has_default = s.input(i + 1).num_elements() == 1});
    }
  }

  absl::Status operator()(KernelContext& c) const {
    return FallibleParallelFor(c, records_, 10.0 * columns_.size(),
                               [&](int64_t begin, int64_t end) {
                                 for (int64_t i = begin; i < end; ++i) {
                                   const absl::Status status = Decode(c, i);
                                   if (!status.ok()) return WithContext(status, Text("record ", i));
                                 }
                                 return absl::OkStatus();
                               });
  }

 private:
  struct Column {
    int64_t field;
    DataType type;
    bool (*parse)(absl::string_view, void*, int64_t);
    bool has_default;
  };

  absl::Status Decode(const KernelContext& c, int64_t record) const {
    NoteText(c.input<std::string>(0)[record], 2);
    CsvFields fields(c.input<std::string>(0)[record], delimiter_, quotes_, stops_);
    const int64_t wanted = columns_.back().field + (columns_.back().field < kMaxElements);
    int64_t count = 0;
    for (int next = 0; !fields.done() && !(selects_ && count == wanted); ++count) {
      NoteStep(count);
      absl::string_view field;
      absl::Status status = fields.Next(field);
      if (status.ok() && count < wanted && count == columns_[next].field) {
        status = Store(c, field, next++, record);
      }
      if (!status.ok()) return WithContext(status, Text("field ", count));
    }
    if (count == wanted) return absl::OkStatus();
    return InvalidArgument("expected ", selects_ ? "at least " : "", wanted, " fields, got ",
                           count);
  }

  absl::Status Store(const KernelContext& c, absl::string_view field, int output,
                     int64_t record) const {
    const Column& column = columns_[output];
    if (!field.empty() && field != absent_) {
      if (column.parse(field, c.output(output), record)) return absl::OkStatus();
      return InvalidArgument("cannot read ", QuotedExcerpt(field), " as ", column.type);
    }
    if (!column.has_default) return InvalidArgument("it is empty, and has no default");
    if (column.type == DT_STRING) {
      const std::string& fallback = *c.input<std::string>(output + 1);
      AnnounceText(fallback.size());
      c.output<std::string>(output)[record] = fallback;
    } else {
      const int bytes = ElementBytes(column.type);
      std::copy_n(c.input<char>(output + 1), bytes, c.output<char>(output) + record * bytes);
    }
    return absl::OkStatus();
  }

  int64_t records_;
  char delimiter_;
  bool quotes_;
  bool selects_;
  std::string absent_;
  ByteSet stops_;
  std::vector<Column> columns_;
};

}  // namespace

void RegisterNumberTextOps(OpRegistry& registry) {
  registry.Define("AsString")
      .Doc("Writes each element as text, as printf does with this fill flag, width and precision.")
      .Input("input: T")
      .Output("output: string")
      .Attr("T: {numbertype, bool, string}")
      .Attr("precision: int = -1")
      .Attr("scientific: bool = false")
      .Attr("shortest: bool = false")
      .Attr("width: int = -1")
      .Attr("fill: string = ''")
      .ComputesInFloat()
      .Shape(AsStringShape)
      .Kernel(AsString);
  registry.Define("StringToNumber")
      .Doc("Reads each string as a number.")
      .Input("string_tensor: string")
      .Output("output: out_type")
      .Attr("out_type: {float, double, int32, int64, uint32, uint64} = DT_FLOAT")
      .Shape(UnchangedShape)
      .Kernel(StringToNumber);
  registry.Define("DecodeCSV")
      .Doc("Reads lines of CSV into a tensor for each column, with defaults for empty fields.")
      .Input("records: string")
      .Input("record_defaults: OUT_TYPE")
      .Output("output: OUT_TYPE")
      .Attr("OUT_TYPE: list({float, double, int32, int64, string}) >= 1")
      .Attr("field_delim: string = ','")
      .Attr("use_quote_delim: bool = true")
      .Attr("na_value: string = ''")
      .Attr("select_cols: list(int) = []")
      .Shape(DecodeCsvShape)
      .Kernel([](KernelSetup& s) -> absl::StatusOr<Kernel> { return CsvDecoder(s); });
}

}  // namespace runnel::internal
