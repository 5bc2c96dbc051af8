#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

namespace harker {

/// A library that is loaded at run time and never unloaded, since drivers do not survive dlclose.
class SharedLibrary {
 public:
  /// Loads the first of these names that exists.
  SharedLibrary(std::initializer_list<const char*> names) : name_(*names.begin()) {
    for (const char* name : names) {
      handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) {
        name_ = name;
        fault_.clear();
        return;
      }
      if (fault_.empty()) fault_ = dlerror();
    }
  }

  template <class Function>
  Function* find(const char* symbol) {
    void* address = handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
    if (address == nullptr && fault_.empty()) fault_ = name_ + " is too old to have " + symbol;
    return reinterpret_cast<Function*>(address);
  }
  /// Empty if the library and every requested symbol were found.
  const std::string& fault() const { return fault_; }

 private:
  void* handle_ = nullptr;
  std::string name_, fault_;
};

}  // namespace harker

// Declares a member that points to the library's function of this name. The name is expanded first,
// since vendors' headers map names to versioned symbols.
#define HARKER_SYMBOL_TEXT(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name
#define HARKER_SYMBOL(name) \
  decltype(&::name) name = library.find<decltype(::name)>(HARKER_SYMBOL_TEXT(name))
// NOLINTEND(bugprone-macro-parentheses)
