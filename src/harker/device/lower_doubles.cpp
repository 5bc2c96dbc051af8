#include "harker/device/lower_doubles.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <set>
#include <stdexcept>
#include <vector>

namespace harker {
namespace {

// As much of a C type as decides a conversion. `depth` counts pointers and array dimensions.
struct CType {
  std::string base = "int";
  int depth = 0;

  bool is(std::string_view name) const { return depth == 0 && base == name; }
};

// A rewritten expression, or a declared name.
struct Typed {
  std::string text;
  CType type;
};

struct BinaryOperator {
  int precedence;
  /// The function of soft_double.cl, if the operator applies to doubles.
  const char* function = nullptr;
  bool compares = false;
};

const std::map<std::string_view, BinaryOperator> kBinaryOperators{{"||", {1}},
                                                                  {"&&", {2}},
                                                                  {"|", {3}},
                                                                  {"^", {4}},
                                                                  {"&", {5}},
                                                                  {"==", {6, "equal", true}},
                                                                  {"!=", {6, "unequal", true}},
                                                                  {"<", {7, "less", true}},
                                                                  {">", {7, "greater", true}},
                                                                  {"<=", {7, "at_most", true}},
                                                                  {">=", {7, "at_least", true}},
                                                                  {"<<", {8}},
                                                                  {">>", {8}},
                                                                  {"+", {9, "add"}},
                                                                  {"-", {9, "subtract"}},
                                                                  {"*", {10, "multiply"}},
                                                                  {"/", {10, "divide"}},
                                                                  {"%", {10}}};
const std::set<std::string_view> kAssignments{
    "=", "+=", "-=", "*=", "/=", "|=", "&=", "^=", "<<=", ">>="};
const std::set<std::string_view> kQualifiers{"const",   "volatile",  "static",   "inline",
                                             "typedef", "struct",    "__kernel", "__global",
                                             "__local", "__constant"};

bool is_word_character(char c) { return std::isalnum(c) != 0 || c == '_'; }

size_t token_length(std::string_view text) {
  if (text[0] == '#') return text.find('\n') + 1;
  const bool is_number = std::isdigit(text[0]) != 0;
  const auto continues = [&](size_t n) {
    const bool is_exponents_sign =
        (text[n] == '-' || text[n] == '+') && text[n - 1] == 'e' && text[1] != 'x';
    return is_word_character(text[n]) || (is_number && (text[n] == '.' || is_exponents_sign));
  };
  size_t length = 1;
  while (is_word_character(text[0]) && length < text.size() && continues(length)) ++length;
  for (const size_t size : {2, 3}) {
    const std::string_view symbol = text.substr(0, size);
    if (kBinaryOperators.contains(symbol) || kAssignments.contains(symbol) || symbol == "++" ||
        symbol == "--" || symbol == "->") {
      length = symbol.size();
    }
  }
  return length;
}

std::string bits_of(double value) { return fmt::format("{:#x}UL", std::bit_cast<uint64_t>(value)); }

Typed literal(const std::string& token) {
  if (token.starts_with("0x") || token.find_first_of(".e") == std::string::npos) return {token};
  if (std::tolower(token.back()) == 'f') return {token, {"float"}};
  double value = 0;
  std::from_chars(token.data(), token.data() + token.size(), value);
  return {bits_of(value), {"double"}};
}

// The text of a value after C's implicit conversion to a type.
std::string converted(const Typed& value, const CType& to) {
  if (to.is("double") == value.type.is("double")) return value.text;
  if (to.is("bool")) return fmt::format("!f64_is_zero({})", value.text);
  if (!to.is("double")) {
    return fmt::format("f64_to_{}({})", to.is("float") ? "float" : "long", value.text);
  }
  if (std::ranges::all_of(value.text, isdigit)) return bits_of(std::stod(value.text));
  return fmt::format("f64_from_{}({})", value.type.is("float") ? "float" : "long", value.text);
}

CType common_type(const CType& a, const CType& b) {
  for (const char* name : {"double", "float"}) {
    if (a.is(name) || b.is(name)) return {name};
  }
  return b.depth > a.depth ? b : a;
}

Typed apply_binary(const Typed& a, const std::string& symbol, const Typed& b) {
  const BinaryOperator& op = kBinaryOperators.at(symbol);
  const CType type = common_type(a.type, b.type), result = op.compares ? CType() : type;
  if (!type.is("double")) return {fmt::format("{} {} {}", a.text, symbol, b.text), result};
  if (op.function == nullptr) throw std::logic_error("a kernel applies " + symbol + " to a double");
  return {fmt::format("f64_{}({}, {})", op.function, converted(a, type), converted(b, type)),
          result};
}

// A recursive descent that returns the rewritten text of each construct.
class Lowering {
 public:
  explicit Lowering(std::string_view source) {
    for (size_t at = 0; (at = source.find_first_not_of(" \t\n", at)) != std::string_view::npos;) {
      at += tokens_.emplace_back(source.substr(at, token_length(source.substr(at)))).size();
    }
    for (const char* name :
         {"void", "bool", "uchar", "ushort", "int", "uint", "long", "ulong", "float", "double"}) {
      types_[name] = {name};
    }
    names_ = {{"INFINITY", {"float"}}, {"NAN", {"float"}}};
  }

  std::string program() {
    std::string text;
    while (at_ < tokens_.size()) text += peek()[0] == '#' ? "\n" + take() : statement() + "\n";
    return text;
  }

 private:
  const std::string& peek(size_t ahead = 0) const { return tokens_.at(at_ + ahead); }
  std::string take() { return tokens_.at(at_++); }
  bool accept(std::string_view token) {
    const bool is_next = peek() == token;
    at_ += is_next ? 1 : 0;
    return is_next;
  }
  void require(bool holds) const {
    if (holds) return;
    const auto here = tokens_.begin() + static_cast<ptrdiff_t>(at_);
    throw std::logic_error(fmt::format("the doubles of a kernel cannot be lowered after '{}'",
                                       fmt::join(here - std::min<int>(at_, 20), here, " ")));
  }
  std::string expect(std::string_view token) {
    require(accept(token));
    return std::string(token);
  }
  // Reads items with commas between them, and then the closing token.
  template <class Item>
  std::string list_until(std::string_view end, const Item& item) {
    std::vector<std::string> items;
    while (!accept(end)) {
      if (!items.empty()) expect(",");
      items.push_back(item(items.size()));
    }
    return fmt::format("{}{}", fmt::join(items, ", "), end);
  }

  bool starts_type(const std::string& token) const {
    return kQualifiers.contains(token) || types_.contains(token);
  }

  Typed specifiers() {
    Typed found;
    while (kQualifiers.contains(peek())) found.text += take() + " ";
    const std::string name = take();
    found.type = types_.try_emplace(name, CType{name}).first->second;
    found.text += (name == "double" ? "ulong" : name) + " ";
    return found;
  }

  Typed pointers_to(CType type) {
    std::string text;
    for (; accept("*"); ++type.depth) text += accept("const") ? "* const " : "* ";
    return {text, type};
  }

  // Declares a name in the current scope.
  std::string declarator(const CType& base) {
    auto [text, type] = pointers_to(base);
    const std::string name = take();
    text += name;
    for (; accept("["); ++type.depth) {
      text.append("[").append(expression().text);
      text += expect("]");
    }
    names_.push_back({name, type});
    return text;
  }

  std::string initialiser(const CType& type) {
    if (!accept("{")) return converted(expression(), type);
    return "{" + list_until("}", [&](size_t n) {
             return initialiser(type.depth > 0 ? CType{type.base, type.depth - 1}
                                               : members_.at(type.base).at(n).type);
           });
  }

  // Returns the names that have been declared since the scope began, and forgets them.
  std::vector<Typed> close_scope(size_t begin) {
    std::vector<Typed> own(names_.begin() + static_cast<ptrdiff_t>(begin), names_.end());
    names_.resize(begin);
    return own;
  }

  std::string block(std::vector<Typed>* declared = nullptr) {
    const size_t scope = names_.size();
    std::string text = expect("{") + "\n";
    while (!accept("}")) text += statement() + "\n";
    std::vector<Typed> own = close_scope(scope);
    if (declared != nullptr) *declared = std::move(own);
    return text + "}";
  }

  std::string function_after_name() {
    const Typed function = names_.back();
    const size_t scope = names_.size();
    std::string text = "(" + list_until(")", [&](size_t) {
                         const Typed parameter = specifiers();
                         return parameter.text + declarator(parameter.type);
                       });
    parameters_[function.text] = {names_.begin() + static_cast<ptrdiff_t>(scope), names_.end()};
    returned_ = function.type;
    text += block();
    close_scope(scope);
    return text;
  }

  std::string declaration() {
    const auto [head, base] = specifiers();
    if (peek() == "{") {
      const std::string members = block(&members_[base.base]);
      return head + members + expect(";");
    }
    for (std::string text = head;; text += expect(",")) {
      text += declarator(base);
      const Typed declared = names_.back();
      if (head.starts_with("typedef")) types_[declared.text] = declared.type;
      if (accept("(")) return text + function_after_name();
      if (accept("=")) text += " = " + initialiser(declared.type);
      if (accept(";")) return text + ";";
    }
  }

  std::string value_until(std::string_view end, const CType& type) {
    const std::string text = peek() == end ? "" : converted(expression(), type);
    return text + expect(end);
  }

  std::string control_statement() {
    const size_t scope = names_.size();
    const std::string keyword = take();
    std::string text = keyword + " " + expect("(");
    if (keyword == "for") {
      text += statement();
      text += value_until(";", {"bool"});
      text += list_until(")", [&](size_t) { return expression().text; });
    } else {
      text += value_until(")", {"bool"});
    }
    text += statement();
    if (keyword == "if" && accept("else")) text += " else " + statement();
    close_scope(scope);
    return text;
  }

  std::string statement() {
    if (peek() == "{") return block();
    if (starts_type(peek())) return declaration();
    if (peek() == "if" || peek() == "for" || peek() == "while") return control_statement();
    if (accept("return")) return "return " + value_until(";", returned_);
    std::string text;
    if (peek() == "enum") {
      while (peek() != ";") text += take() + " ";
    }
    if (peek() != ";") text = expression().text;
    return text + expect(";");
  }

  CType type_of(const std::string& name) const {
    const auto found = std::ranges::find(names_.rbegin(), names_.rend(), name, &Typed::text);
    return found != names_.rend() ? found->type : CType();
  }

  Typed call(std::string name) {
    std::vector<Typed> arguments;
    list_until(")", [&](size_t) { return arguments.emplace_back(expression()).text; });
    if (name == "as_double" || name == "as_ulong") {
      return {"(" + arguments.at(0).text + ")", {name.substr(3)}};
    }
    CType widest;
    for (const Typed& argument : arguments) widest = common_type(widest, argument.type);
    if (!parameters_.contains(name) && widest.is("double")) name = "f64_" + name;
    const auto known = parameters_.find(name);
    require(known != parameters_.end() || !widest.is("double"));
    std::vector<std::string> texts(arguments.size());
    for (size_t n = 0; n < texts.size(); ++n) {
      texts[n] = known != parameters_.end() ? converted(arguments[n], known->second.at(n).type)
                                            : arguments[n].text;
    }
    const bool is_single = name == "as_float" || (widest.is("float") && name != "as_uint");
    const CType built_in{is_single ? "float" : "int"};
    return {fmt::format("{}({})", name, fmt::join(texts, ", ")),
            known != parameters_.end() ? type_of(name) : built_in};
  }

  Typed primary() {
    const std::string token = take();
    if (std::isdigit(token[0]) != 0) return literal(token);
    if (token != "(") return accept("(") ? call(token) : Typed{token, type_of(token)};
    const Typed inner = expression();
    return {"(" + inner.text + expect(")"), inner.type};
  }

  Typed postfix() {
    for (Typed value = primary();;) {
      if (accept("[")) {
        value.text.append("[").append(value_until("]", {}));
        --value.type.depth;
      } else if (peek() == "." || peek() == "->") {
        const std::vector<Typed>& members = members_.at(value.type.base);
        const auto member = std::ranges::find(members, peek(1), &Typed::text);
        require(member != members.end());
        value.text += take();
        value = {value.text + take(), member->type};
      } else if (peek() == "++" || peek() == "--") {
        require(!value.type.is("double"));
        value.text += take();
      } else {
        return value;
      }
    }
  }

  Typed cast() {
    expect("(");
    const Typed base = specifiers(), type = pointers_to(base.type);
    expect(")");
    return {fmt::format("({}{}){}", base.text, type.text, converted(unary(), type.type)),
            type.type};
  }

  Typed unary() {
    static const std::set<std::string_view> kPrefixes{"-", "!", "~", "*", "&", "++", "--"};
    if (peek() == "(" && starts_type(peek(1))) return cast();
    if (!kPrefixes.contains(peek())) return postfix();
    const std::string symbol = take();
    const auto [text, type] = unary();
    if (symbol == "*" || symbol == "&") {
      return {symbol + text, {type.base, type.depth + (symbol == "&" ? 1 : -1)}};
    }
    if (!type.is("double")) return {symbol + " " + text, type};
    require(symbol == "-");
    return {fmt::format("({} ^ {})", text, bits_of(-0.0)), type};
  }

  Typed binary(int min_precedence) {
    for (Typed left = unary();;) {
      const auto op = kBinaryOperators.find(peek());
      if (op == kBinaryOperators.end() || op->second.precedence < min_precedence) return left;
      const std::string symbol = take();
      left = apply_binary(left, symbol, binary(op->second.precedence + 1));
    }
  }

  Typed expression() {
    Typed left = binary(1);
    if (accept("?")) {
      const Typed yes = expression();
      expect(":");
      const Typed no = expression();
      const CType type = common_type(yes.type, no.type);
      return {fmt::format("{} ? {} : {}", converted(left, {"bool"}), converted(yes, type),
                          converted(no, type)),
              type};
    }
    if (!kAssignments.contains(peek())) return left;
    std::string symbol = take();
    Typed right = expression();
    if (symbol != "=" && common_type(left.type, right.type).is("double")) {
      // The left side is now evaluated twice.
      require(left.text.find("++") == std::string::npos &&
              left.text.find("--") == std::string::npos);
      right = apply_binary(left, symbol.substr(0, 1), right);
      symbol = "=";
    }
    return {fmt::format("{} {} {}", left.text, symbol, converted(right, left.type)), left.type};
  }

  std::vector<std::string> tokens_;
  size_t at_ = 0;
  std::map<std::string, CType> types_;
  std::map<std::string, std::vector<Typed>> members_, parameters_;
  /// The variables and functions in scope, the innermost last.
  std::vector<Typed> names_;
  CType returned_;
};

}  // namespace

std::string lower_doubles(std::string_view source) { return Lowering(source).program(); }

}  // namespace harker
