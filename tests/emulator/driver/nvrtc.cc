// The entry points of NVRTC and hipRTC. Options are checked as that version would check them.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "api.h"
#include "compile.h"

namespace {

enum Status { InvalidInput = 3, InvalidOption = 5, CompilationFailed = 6 };

struct Program {
  std::string source, name, log;
  std::string cubin, ptx;  // with their closing zero bytes
};

Table<Program> programs("programs");
std::atomic<bool> is_optimiser_held;

std::vector<int> architectures() {
  static const struct {
    int arch, since, until;
  } all[] = {{52, 0, 13000},     {60, 0, 13000},     {61, 0, 13000},      {70, 0, 13000},     {75, 0, 99999}, {80, 0, 99999},
             {86, 11010, 99999}, {89, 11080, 99999}, {90, 11080, 99999}, {100, 12080, 99999}, {120, 12080, 99999}};
  std::vector<int> known;
  for (auto [arch, since, until] : all) {
    if (since <= nvrtc_version && nvrtc_version < until) known.push_back(arch);
  }
  return known;
}

struct Target {
  int arch = architectures().front();
  bool real = false;  // a cubin is wanted, and not only PTX
};

bool apply(const char* option, Target& target) {
  static const std::map<std::string, int> plain = {
      {"fmad=false", 0}, {"fmad=true", 0}, {"std=c++17", 0}, {"lineinfo", 0}, {"generate-line-info", 0}, {"minimal", 12040},
      {"no-cache", 12090}, {"Ofast-compile=mid", 12090}};
  const char* name = option + strspn(option, "-");
  if (auto found = plain.find(name); found != plain.end()) return found->second <= nvrtc_version;
  char kind[8], variant = 0;
  auto reads = [&](const char* format) { return sscanf(name, format, kind, &target.arch, &variant) >= 2; };
  if (!reads("gpu-architecture=%7[a-z]_%d%c") && !reads("arch=%7[a-z]_%d%c")) return false;
  if (variant && (variant != 'a' || target.arch < 90 || nvrtc_version < 12000)) return false;
  target.real = strcmp(kind, "sm") == 0;
  std::vector<int> known = architectures();
  return std::count(known.begin(), known.end(), target.arch);
}

std::string image(const char* form, Target target, const std::string& libraries) {
  return image_mark + std::string(" ") + form + " " + std::to_string(target.arch) + " " + std::to_string(nvrtc_version) + " " + libraries + '\0';
}

int give_size(const char* name, Handle program, std::string Program::*part, size_t* size) {
  return call(name, Nothing, [&] { *size = ((*programs[program]).*part).size(); });
}

int give(const char* name, Handle program, std::string Program::*part, char* to) {
  return call(name, Nothing, [&] { ((*programs[program]).*part).copy(to, std::string::npos); });
}

}  // namespace

EXPORT void emulator_hold_optimiser(bool is_held) { is_optimiser_held = is_held; }

EXPORT const char* nvrtcGetErrorString(int status) {
  static const char* const names[] = {"NVRTC_SUCCESS", "NVRTC_ERROR_OUT_OF_MEMORY", "NVRTC_ERROR_PROGRAM_CREATION_FAILURE",
                                      "NVRTC_ERROR_INVALID_INPUT", "NVRTC_ERROR_INVALID_PROGRAM", "NVRTC_ERROR_INVALID_OPTION",
                                      "NVRTC_ERROR_COMPILATION"};
  return size_t(status) < std::size(names) ? names[status] : "NVRTC_ERROR unknown";
}

EXPORT int nvrtcVersion(int* major, int* minor) {
  return call(__func__, Nothing, [&] {
    *major = nvrtc_version / 1000;
    *minor = nvrtc_version % 1000 / 10;
  });
}

EXPORT int nvrtcGetNumSupportedArchs(int* count) {
  return call(__func__, Nothing, [&] { *count = architectures().size(); });
}

EXPORT int nvrtcGetSupportedArchs(int* archs) {
  return call(__func__, Nothing, [&] {
    for (int arch : architectures()) *archs++ = arch;
  });
}

EXPORT int nvrtcCreateProgram(Handle* program, const char* source, const char* name, int headers, const char**, const char**) {
  return call(__func__, Nothing, [&] {
    require(source && headers == 0, InvalidInput, "the emulator needs a source, and takes no headers");
    *program = programs.add({source, name ? name : "default_program", {'\0'}});
  });
}

EXPORT int nvrtcDestroyProgram(Handle* program) {
  return call(__func__, Nothing, [&] {
    programs.remove(*program);
    *program = 0;
  });
}

// It compiles outside the lock, so that several threads can do so at once.
EXPORT int nvrtcCompileProgram(Handle handle, int count, const char** options) {
  std::shared_ptr<Program> program;
  if (int status = call(__func__, Nothing, [&] { program = programs[handle]; })) return status;
  Target target;
  for (int i = 0; i < count; i++) {
    if (apply(options[i], target)) continue;
    program->log = std::string("nvrtc: error: invalid option ") + options[i] + '\0';
    return InvalidOption;
  }
  bool optimises = std::none_of(options, options + count, [](const char* option) { return strstr(option, "Ofast-compile"); });
  while (optimises && is_optimiser_held) usleep(1000);
  Compiled compiled = compile(program->source, program->name);
  program->log = compiled.log + '\0';
  if (compiled.libraries.empty()) return CompilationFailed;
  program->ptx = image("ptx", target, compiled.libraries);
  if (target.real) program->cubin = image("cubin", target, compiled.libraries);
  return Success;
}

EXPORT int nvrtcGetProgramLogSize(Handle program, size_t* size) { return give_size(__func__, program, &Program::log, size); }
EXPORT int nvrtcGetProgramLog(Handle program, char* log) { return give(__func__, program, &Program::log, log); }
EXPORT int nvrtcGetCUBINSize(Handle program, size_t* size) { return give_size(__func__, program, &Program::cubin, size); }
EXPORT int nvrtcGetCUBIN(Handle program, char* cubin) { return give(__func__, program, &Program::cubin, cubin); }
EXPORT int nvrtcGetPTXSize(Handle program, size_t* size) { return give_size(__func__, program, &Program::ptx, size); }
EXPORT int nvrtcGetPTX(Handle program, char* ptx) { return give(__func__, program, &Program::ptx, ptx); }

EXPORT const char* hiprtcGetErrorString(int status) {
  return status == InvalidOption ? "HIPRTC_ERROR_INVALID_OPTION" : status == CompilationFailed ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR";
}

EXPORT int hiprtcCreateProgram(Handle* program, const char* source, const char* name, int headers, const char** texts, const char** names) {
  return nvrtcCreateProgram(program, source, name, headers, texts, names);
}

// hipRTC contracts products and sums unless it is told not to, and crashes on a chip that it does not know.
EXPORT int hiprtcCompileProgram(Handle handle, int count, const char** options) {
  std::shared_ptr<Program> program;
  if (int status = call(__func__, Nothing, [&] { program = programs[handle]; })) return status;
  std::string chip, given;
  for (int i = 0; i < count; i++) {
    given += options[i] + std::string(" ");
    if (strncmp(options[i], "--offload-arch=", 15) == 0) chip = options[i] + 15;
  }
  if (chip != "gfx90a" && chip != "gfx942" && chip != "gfx1100") abort();
  if (given.find("-ffp-contract=off ") == given.npos || given.find("--hiprtc-no-builtin-header ") == given.npos) {
    program->log = std::string("the emulator neither contracts nor has hipRTC's header") + '\0';
    return InvalidOption;
  }
  Compiled compiled = compile(program->source, program->name, " -D__AMDGCN__ -D__" + chip + (chip[3] == '9' ? "__ -D__GFX9__" : "__"));
  program->log = compiled.log + '\0';
  if (compiled.libraries.empty()) return CompilationFailed;
  program->cubin = image(chip.c_str(), {}, compiled.libraries);
  return Success;
}

EXPORT int hiprtcDestroyProgram(Handle* program) { return nvrtcDestroyProgram(program); }
EXPORT int hiprtcGetProgramLogSize(Handle program, size_t* size) { return nvrtcGetProgramLogSize(program, size); }
EXPORT int hiprtcGetProgramLog(Handle program, char* log) { return nvrtcGetProgramLog(program, log); }
EXPORT int hiprtcGetCodeSize(Handle program, size_t* size) { return nvrtcGetCUBINSize(program, size); }
EXPORT int hiprtcGetCode(Handle program, char* code) { return nvrtcGetCUBIN(program, code); }
