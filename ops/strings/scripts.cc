// UnicodeScript. RE2 knows the script of each character, so the library needs no table of its own.

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "absl/strings/str_split.h"
#include "re2/set.h"
#include "runnel/base/errors.h"
#include "runnel/base/fork_gate.h"
#include "runnel/base/interrupt_watch.h"
#include "runnel/ops/kernel/kernel.h"
#include "runnel/ops/strings/charsets.h"
#include "runnel/ops/strings/register.h"

namespace runnel::internal {
namespace {

// In the order of ICU's UScriptCode, with a dash for each code that no character has.
constexpr char kScriptNames[] =
    "Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret "
    "Devanagari Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana "
    "Kannada Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic "
    "Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid "
    "Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese "
    "Glagolitic Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi "
    "Cham - - - - Egyptian_Hieroglyphs - - - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - "
    "Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic Old_Permic Phags_Pa Phoenician "
    "Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang "
    "Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi "
    "Manichaean Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet "
    "- - Bamum Lisu - Old_South_Arabian Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui "
    "Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene Khudawadi Warang_Citi - - Mro Nushu "
    "Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta Caucasian_Albanian "
    "Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - "
    "- Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin "
    "Hanifi_Rohingya Sogdian Old_Sogdian Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho "
    "Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan Old_Uyghur Tangsa Toto "
    "Vithkuqi Kawi Nag_Mundari ";
constexpr uint8_t kUnknownScript = 103;

// A table of pages of 256 code points. Each is filled when it is first needed, since all would take
// tens of milliseconds.
class ScriptTable {
 public:
  ScriptTable() : patterns_(RE2::Quiet, RE2::ANCHOR_BOTH) {
    uint8_t code = 0;
    for (const absl::string_view name : absl::StrSplit(kScriptNames, ' ', absl::SkipEmpty())) {
      // An older RE2 lacks the newest scripts.
      if (name != "-" && patterns_.Add(Text("\\p{", name, "}"), nullptr) >= 0)
        codes_.push_back(code);
      ++code;
    }
    if (!patterns_.Compile()) throw std::bad_alloc();
  }

  int32_t ScriptOf(int32_t character) {
    const auto page = static_cast<uint32_t>(character) / kPageSize;
    if (page >= kPages) return -1;
    const Page* found = pages_[page].load(std::memory_order_acquire);
    return (found ? *found : Fill(page))[character % kPageSize];
  }

 private:
  static constexpr uint32_t kPageSize = 256, kPages = 0x110000 / kPageSize;
  using Page = std::array<uint8_t, kPageSize>;

  const Page& Fill(uint32_t page) {
    NoteWork(100. * kPageSize);
    const std::lock_guard lock(mutex_);
    if (const Page* found = pages_[page].load()) return *found;
    auto scripts = std::make_unique<Page>();
    std::vector<int> matches;
    for (uint32_t i = 0; i < kPageSize; ++i) {
      std::string text;
      AppendUtf8(static_cast<int32_t>(page * kPageSize + i), text);
      (*scripts)[i] = patterns_.Match(text, &matches) ? codes_[matches[0]] : kUnknownScript;
    }
    pages_[page].store(scripts.get(), std::memory_order_release);
    return *scripts.release();
  }

  Mutex mutex_;  // For the patterns.
  RE2::Set patterns_;
  std::vector<uint8_t> codes_;  // By pattern.
  std::atomic<const Page*> pages_[kPages] = {};
};

absl::StatusOr<Kernel> UnicodeScript(KernelSetup& s) {
  const ForkDelay delay;  // A child would wait for ever for a half-made static.
  static auto* const table = new ScriptTable();
  s.AllowInPlace(0);
  return [count = s.input(0).num_elements()](KernelContext& c) {
    c.ParallelFor(count, 1, [&](int64_t begin, int64_t end) {
      const int32_t* const characters = c.input<int32_t>(0);
      int32_t* const scripts = c.output<int32_t>();
      for (int64_t i = begin; i < end; ++i) scripts[i] = table->ScriptOf(characters[i]);
    });
  };
}

}  // namespace

void RegisterUnicodeScriptOp(OpRegistry& registry) {
  registry.Define("UnicodeScript")
      .Doc("Gives ICU's number for the script of each code point, or -1 if it is out of range.")
      .Input("input: int32")
      .Output("output: int32")
      .Shape(UnchangedShape)
      .Kernel(UnicodeScript);
}

}  // namespace runnel::internal
