// From CUDA source to a shared library that the driver's stand-in can load.
#include "compile.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <cstdio>

using std::string;

namespace {

const char flags[] =
    "-x c++ -std=c++17 -O1 -w -pipe -fPIC -shared -nostdlib -nostdinc -fvisibility=hidden -fno-exceptions -fno-rtti"
    " -fno-asynchronous-unwind-tables -fno-strict-aliasing -fno-math-errno -ffp-contract=off -fno-gnu-unique"
    " -fsanitize=thread,alignment,bounds,integer-divide-by-zero -fno-sanitize-recover=all"
    " --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1"
    " -Wl,--wrap=__tls_get_addr,--wrap=__tsan_init,--wrap=__tsan_read_range,--wrap=__tsan_write_range";

// The folder of this build of the emulator, which holds the shim and the kernels. This library is one level down.
string home() {
  Dl_info self;
  dladdr(flags, &self);
  string path = self.dli_fname;
  return path.substr(0, path.rfind('/')) + "/..";
}

// FNV-1a, 128 bits wide.
string digest(const string& text) {
  unsigned __int128 hash = 1, prime = (unsigned __int128)1 << 88 | 0x13b;
  for (unsigned char c : text) hash = (hash ^ c) * prime;
  char digits[33];
  snprintf(digits, sizeof digits, "%016lx%016lx", (unsigned long)(hash >> 64), (unsigned long)hash);
  return digits;
}

string without_comments_and_macros(const string& source) {
  string code;
  for (size_t at = 0; at < source.size();) {
    if (source.compare(at, 2, "//") == 0 || source.compare(at, 7, "#define") == 0) at = source.find('\n', at);
    else if (source.compare(at, 2, "/*") == 0) at = std::min(source.find("*/", at), source.size()) + 2;
    else code += source[at++];
  }
  return code;
}

// A name and the parenthesised text after it.
struct Applied {
  string name, arguments;
};

Applied next_applied(const string& code, size_t& at) {
  size_t open = code.find('(', at);
  if (open == code.npos) return {};
  size_t end = code.find_last_not_of(" \t\n", open - 1) + 1, start = end;
  while (start > 0 && (isalnum(code[start - 1]) || code[start - 1] == '_')) start--;
  at = open + 1;
  for (int depth = 1; depth > 0 && at < code.size(); at++) depth += (code[at] == '(') - (code[at] == ')');
  return {code.substr(start, end - start), code.substr(open, at - open)};
}

// Gives a use of EMULATED_KERNEL for each kernel of a source.
string entries(const string& source) {
  string code = without_comments_and_macros(source), text;
  for (size_t at = 0; (at = code.find("__global__", at)) != code.npos;) {
    string bounds = "()", cluster = "()";
    Applied applied;
    for (;;) {
      applied = next_applied(code, at);
      if (applied.name == "__launch_bounds__") bounds = applied.arguments;
      else if (applied.name == "__cluster_dims__") cluster = applied.arguments;
      else break;
    }
    if (applied.name.empty()) break;
    text += "\nEMULATED_KERNEL(" + applied.name + ", " + bounds + ", " + cluster + ")";
  }
  return text + "\n";
}

string quoted(const string& path) {
  string text = "'";
  for (char c : path) text += c == '\'' ? "'\\''" : string(1, c);
  return text + "'";
}

bool write_file(const string& path, const string& text) {
  FILE* file = fopen(path.c_str(), "we");
  if (!file) return false;
  bool written = fwrite(text.data(), 1, text.size(), file) == text.size();
  return fclose(file) == 0 && written;
}

bool run(const string& command, string& output) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "re");
  if (!pipe) return false;
  char chunk[4096];
  while (size_t count = fread(chunk, 1, sizeof chunk, pipe)) output.append(chunk, count);
  return pclose(pipe) == 0;
}

Compiled compile_part(const string& source, const string& name, const string& macros) {
  static const string folder = home();
  static std::atomic<int> drafts;
  string stem = folder + "/kernels/" + digest(macros + source);
  string library = stem + ".so";
  Compiled compiled = {library + "\n", ""};
  if (access(library.c_str(), R_OK) == 0) return compiled;

  string draft = stem + "." + std::to_string(getpid()) + "." + std::to_string(drafts++), text = draft + ".cu";
  string command = string("g++ ") + flags + macros + " -include " + quoted(folder + "/shim/shim.h") + " -o " + quoted(draft) + " " + quoted(text);
  if (!write_file(text, "#line 1 \"" + name + "\"\n" + source + entries(source))) {
    return {"", "cannot write " + text};
  }
  if (!run(command, compiled.log) || rename(draft.c_str(), library.c_str()) != 0) compiled.libraries.clear();
  rename(text.c_str(), (stem + ".cu").c_str());  // kept, since faults name its lines
  return compiled;
}

}  // namespace

Compiled compile(const string& source, const string& name, const string& macros) {
  Compiled all;
  size_t start = 0;
  do {
    size_t end = std::min(source.find("#line 1\n", start + 1), source.size());
    Compiled part = compile_part(source.substr(start, end - start), name, macros);
    if (part.libraries.empty()) return part;
    all.libraries += part.libraries;
    start = end;
  } while (start < source.size());
  return all;
}
