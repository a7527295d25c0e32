// The ops by which a graph checks or shows its own values.

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/ops/control/register.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

// With `digits` digits if they give the number back, and otherwise with `exact_digits`. The
// locale has no say.
template <typename T>
std::string RealText(T value, int digits, int exact_digits) {
  const std::string text = absl::StrFormat("%.*g", digits, value);
  double parsed;
  const bool is_exact = absl::SimpleAtod(text, &parsed) && static_cast<T>(parsed) == value;
  return is_exact ? text : absl::StrFormat("%.*g", exact_digits, value);
}

std::string ElementText(const Tensor& tensor, int64_t index) {
  std::string text = "?";
  VisitAnyType(tensor.dtype(), [&]<typename T>(std::type_identity<T>) {
    const T& value = static_cast<const T*>(tensor.data())[index];
    if constexpr (std::is_same_v<T, std::string>) {
      text = Text("\"", absl::Utf8SafeCEscape(value), "\"");
    } else if constexpr (std::is_same_v<T, double>) {
      text = RealText(value, 15, 17);
    } else if constexpr (std::is_integral_v<T> || requires { value.value; }) {
      text = Text(+value);
    } else if constexpr (!kIsComplex<T>) {
      text = RealText<float>(value, 6, 9);
    }
  });
  return text;
}

// Writes the part of `tensor` that begins at `offset` and has its dimensions from `axis` on, with
// `ends` entries at each end of a long dimension.
void AppendPart(const Tensor& tensor, int axis, int64_t offset, int64_t ends, std::string& text) {
  if (axis == tensor.dims()) {
    const std::string element = ElementText(tensor, offset);
    AnnounceText(element.size());
    text += element;
    return;
  }
  const int inner = tensor.dims() - axis - 1;
  const std::string gap = inner == 0 ? " " : std::string(inner, '\n') + std::string(axis + 1, ' ');
  const int64_t size = tensor.dim_size(axis);
  AnnounceText(2 + gap.size() * std::min(size, 2 * ends + 1));
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    const bool skips = i == ends && size > 2 * ends;
    if (i > 0 || skips) text += gap;
    if (skips) {
      text += "...";
      i = size - ends - 1;
    } else {
      AppendPart(tensor, axis + 1, offset + i * tensor.shape().Count(axis + 1), ends, text);
    }
  }
  text += ']';
}

// As TensorFlow lays a tensor out, since StringFormat's result is a value of the graph.
std::string Summary(const Tensor& tensor, int64_t ends) {
  std::string text;
  AppendPart(tensor, 0, 0, ends < 0 ? tensor.NumElements() : std::min(ends, tensor.NumElements()),
             text);
  return text;
}

// Shows the inputs from `first` on, without keeping them out of the arena.
class DataText {
 public:
  DataText(const KernelSetup& s, int first) : first_(first), ends_(s.attr("summarize").Int()) {
    for (int i = first; i < s.num_inputs(); ++i) inputs_.emplace_back(s.input_type(i), s.input(i));
  }

  // Of input `first + i`. `quoted` false gives a scalar string as it is.
  absl::StatusOr<std::string> Of(const KernelContext& c, int i, bool quoted) const {
    const auto& [type, shape] = inputs_[i];
    if (!quoted && type == DT_STRING && shape.rank() == 0) {
      AnnounceText(c.input<std::string>(first_ + i)->size());
      return *c.input<std::string>(first_ + i);
    }
    RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor,
                            Tensor::Wrap(type, shape, const_cast<void*>(c.input(first_ + i)),
                                         shape.num_elements() * ElementBytes(type)));
    return Summary(tensor, ends_);
  }

  // All of them, each after a space.
  absl::StatusOr<std::string> All(const KernelContext& c) const {
    std::string text;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const std::string item, Of(c, i, false));
      text += " " + item;
    }
    return text;
  }

 private:
  int first_;
  int64_t ends_;
  std::vector<std::pair<DataType, TensorShape>> inputs_;
};

void WriteToStderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

absl::StatusOr<Kernel> Assert(KernelSetup& s) {
  return [data = DataText(s, 1)](KernelContext& c) -> absl::Status {
    if (*c.input<bool>(0)) return absl::OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const std::string text, data.All(c));
    return InvalidArgument("assertion failed:", text);
  };
}

absl::StatusOr<Kernel> Print(KernelSetup& s) {
  using Counter = std::atomic<int64_t>;
  RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<void> calls,
                          s.NodeState([] { return std::shared_ptr<void>(new Counter(0)); }));
  s.ViewOutput(0, 0);
  return [calls, data = DataText(s, 1), message = s.attr("message").String(),
          limit = s.attr("first_n").Int()](KernelContext& c) -> absl::Status {
    if (limit >= 0 && (*static_cast<Counter*>(calls.get()))++ >= limit) return absl::OkStatus();
    RUNNEL_ASSIGN_OR_RETURN(const std::string text, data.All(c));
    WriteToStderr(message + text + "\n");
    return absl::OkStatus();
  };
}

std::vector<std::string> TemplatePieces(const AttrMap& attrs) {
  return absl::StrSplit(attrs["template"].String(), attrs["placeholder"].String());
}

absl::Status StringFormatShape(ShapeContext& c) {
  const int64_t places = std::ssize(TemplatePieces(c.attrs())) - 1;
  if (places == c.num_inputs()) return ScalarShape(c);
  return InvalidArgument("the template has ", places, " placeholders for ", c.num_inputs(),
                         " inputs");
}

absl::StatusOr<Kernel> StringFormat(KernelSetup& s) {
  return [data = DataText(s, 0), pieces = TemplatePieces(s.attrs())](KernelContext& c) {
    std::string& text = *c.output<std::string>() = pieces[0];
    for (int i = 1; i < std::ssize(pieces); ++i) {
      const absl::StatusOr<std::string> item = data.Of(c, i - 1, true);
      if (!item.ok()) return item.status();
      text += *item + pieces[i];
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterReportOps(OpRegistry& registry) {
  registry.Define("Assert")
      .Doc("Fails, with `data` in its message, unless the condition holds.")
      .Input("condition: bool")
      .Input("data: T")
      .Attr("T: list(type) >= 1")
      .Attr("summarize: int = 3")
      .Stateful()
      .Shape([](ShapeContext& c) { return CheckRank(c.input(0), 0, "condition"); })
      .Kernel(Assert);
  registry.Define("Print")
      .Doc("Gives its input, and writes `message` and `data` to standard error.")
      .Input("input: T")
      .Input("data: U")
      .Output("output: T")
      .Attr("T: type")
      .Attr("U: list(type) >= 0")
      .Attr("message: string = ''")
      .Attr("first_n: int = -1")
      .Attr("summarize: int = 3")
      .Stateful()
      .Shape(UnchangedShape)
      .Kernel(Print);
  registry.Define("PrintV2")
      .Doc("Writes a string to standard error, whatever `output_stream` says.")
      .Input("input: string")
      .Attr("output_stream: string = 'stderr'")
      .Attr("end: string = '\\n'")
      .Stateful()
      .Shape([](ShapeContext& c) { return CheckRank(c.input(0), 0, "input"); })
      .Kernel([](KernelSetup& s) -> Kernel {
        return [end = s.attr("end").String()](KernelContext& c) {
          WriteToStderr(*c.input<std::string>(0) + end);
        };
      });
  registry.Define("StringFormat")
      .Doc("Puts a summary of each input in place of a placeholder of the template.")
      .Input("inputs: T")
      .Output("output: string")
      .Attr("T: list(type) >= 0")
      .Attr("template: string = '%s'")
      .Attr("placeholder: string = '%s'")
      .Attr("summarize: int = 3")
      .Shape(StringFormatShape)
      .Kernel(StringFormat);
}

}  // namespace runnel::internal
