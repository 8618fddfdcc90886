// Modules and launches.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "api.h"

namespace {

constexpr size_t max_parameter_bytes = 4096;
constexpr size_t module_bytes = 64 << 10;  // the free memory that loading a module needs

struct Module {
  std::vector<void*> libraries;  // none once it is unloaded
};

struct Function {
  std::shared_ptr<Module> module;
  std::string name;
  Kernel kernel;
  size_t dynamic_limit;  // the most dynamic shared memory that a launch may ask for
};

Table<Module> modules("modules");
Table<Function> functions("functions");

// Checks that this device could run an image, and gives the paths of its libraries.
const char* accept(const char* image) {
  char form[8];
  int arch, version, length = 0;
  require(strncmp(image, image_mark, strlen(image_mark)) == 0, InvalidImage, "the image is not from the emulator's compiler");
  sscanf(image + strlen(image_mark), "%7s %d %d %n", form, &arch, &version, &length);
  require(length > 0, InvalidImage, "the image is damaged");
  if (is_amd) {
    require(form == amd_chip, NoBinaryForGPU, "the image is for another GPU");
    return image + strlen(image_mark) + length;
  }
  bool is_ptx = strcmp(form, "ptx") == 0;
  require(arch <= architecture && (is_ptx || arch / 10 == architecture / 10), NoBinaryForGPU, "the image is for another GPU");
  if (is_ptx) require(version <= driver_version, UnsupportedPTXVersion, "the PTX is newer than the driver");
  require(version / 1000 <= driver_version / 1000, InvalidImage, "the cubin is from a newer major version than the driver");
  return image + strlen(image_mark) + length;
}

// Reads a library's extent and the size of its thread-local storage from its program headers.
Kernel measure(void* library) {
  link_map* map;
  dlinfo(library, RTLD_DI_LINKMAP, &map);
  auto image = reinterpret_cast<const char*>(map->l_addr);
  auto header = reinterpret_cast<const Elf64_Ehdr*>(image);
  auto segments = reinterpret_cast<const Elf64_Phdr*>(image + header->e_phoff);
  Kernel kernel = {.image = image, .image_end = image};
  for (auto segment = segments; segment < segments + header->e_phnum; segment++) {
    if (segment->p_type == PT_TLS) kernel.shared_bytes = segment->p_memsz;
    if (segment->p_type == PT_LOAD) kernel.image_end = std::max(kernel.image_end, image + segment->p_vaddr + segment->p_memsz);
  }
  return kernel;
}

// Kernels are linked against nothing, and find this library and the mathematical one through the global scope.
void offer_symbols() {
  Dl_info self;
  dladdr(&modules, &self);
  dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

size_t aligned(size_t offset, size_t size) {
  size_t alignment = std::min<size_t>(size & -size, 16);
  return (offset + alignment - 1) / alignment * alignment;
}

// Calls visit with the number, offset and size of each parameter, and gives the bytes that they take in all.
template <class Visit> size_t lay_out(const emulated::Entry& entry, Visit visit) {
  size_t offset = 0;
  for (int i = 0; size_t size = entry.sizes[i]; i++) {
    offset = aligned(offset, size);
    visit(i, offset, size);
    offset += size;
  }
  return offset;
}

size_t parameter_bytes(const emulated::Entry& entry) {
  return lay_out(entry, [](int, size_t, size_t) {});
}

void check_shape(const emulated::Entry& entry, uint3 grid, uint3 block) {
  uint64_t threads = uint64_t(block.x) * block.y * block.z;
  require(grid.x && grid.y && grid.z && threads, InvalidValue, "the grid or the block is empty");
  require(grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, InvalidValue, "the grid is too large");
  require(threads <= max_block_threads && block.z <= 64, InvalidValue, "the block is too large");
  require(!entry.max_threads || threads <= entry.max_threads, InvalidValue, "the block exceeds the kernel's launch bounds");
  if (!entry.cluster) return;
  require(has_clusters, NotSupported, "the device has no clusters");
  require(entry.cluster <= largest_cluster && grid.x % entry.cluster == 0, InvalidClusterSize, "the clusters are too large, or do not divide the grid");
}

Error run(const Function& function, uint3 grid, uint3 block, size_t dynamic_bytes, std::vector<char>& parameters) {
  if (function.module->libraries.empty()) {
    fprintf(stderr, "emulator: kernel %s runs after its module was unloaded\n", function.name.c_str());
    return IllegalInstruction;
  }
  Kernel kernel = function.kernel;
  kernel.name = function.name.c_str();
  kernel.dynamic_bytes = dynamic_bytes;
  std::vector<void*> arguments;
  lay_out(*kernel.entry, [&](int, size_t offset, size_t) { arguments.push_back(&parameters[offset]); });
  return run_grid(kernel, grid, block, arguments.data());
}

}  // namespace

SINCE(0) cuModuleLoadData(Handle* module, const char* image) {
  return call(__func__, Context, [&] {
    forbid_during_capture();
    const char* paths = accept(image);
    require(free_memory() >= module_bytes, OutOfMemory);
    offer_symbols();
    Module loaded;
    for (const char* end; (end = strchr(paths, '\n')); paths = end + 1) {
      void* library = dlopen(std::string(paths, end).c_str(), RTLD_NOW);
      if (!library) require(false, InvalidImage, dlerror());
      require(measure(library).shared_bytes <= max_shared_bytes, InvalidImage, "the kernel has too much static shared memory");
      loaded.libraries.push_back(library);
    }
    require(!loaded.libraries.empty(), InvalidImage, "the image is damaged");
    *module = modules.add(loaded);
  });
}

SINCE(0) cuModuleUnload(Handle handle) {
  return call(__func__, Context, [&] {
    auto module = modules[handle];
    finish_all_streams();
    for (void* library : module->libraries) dlclose(library);
    module->libraries.clear();
    modules.remove(handle);
  });
}

SINCE(0) cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return call(__func__, Context, [&] {
    Kernel kernel = {};
    for (void* library : modules[module]->libraries) {
      if (void* entry = dlsym(library, ("emulated_entry_" + std::string(name)).c_str())) {
        kernel = measure(library);
        kernel.entry = static_cast<emulated::Entry*>(entry);
      }
    }
    require(kernel.entry, NotFound, "the module has no such kernel");
    require(parameter_bytes(*kernel.entry) <= max_parameter_bytes, InvalidImage, "the kernel's parameters exceed 4096 bytes");
    *function = functions.add({modules[module], name, kernel, max_shared_bytes - kernel.shared_bytes});
  });
}

SINCE(0) cuFuncGetAttribute(int* value, int attribute, Handle handle) {
  return call(__func__, Context, [&] {
    functions[handle];
    require(attribute == 3, NotSupported, "the emulator tells only the size of a kernel's stack");
    *value = setting("EMULATED_STACK", 0);
  });
}

SINCE(0) cuFuncSetAttribute(Handle handle, int attribute, int value) {
  return call(__func__, Context, [&] {
    auto function = functions[handle];
    require(attribute == 8, NotSupported, "the emulator sets only the limit on dynamic shared memory");
    require(value >= 0 && function->kernel.shared_bytes + value <= shared_opt_in, InvalidValue, "a block cannot have that much shared memory");
    function->dynamic_limit = value;
  });
}

struct LaunchConfig {
  uint3 grid, block;
  unsigned dynamic_shared;
  Handle stream;
  void* attributes;
  unsigned attribute_count;
};

SINCE(11080) cuOccupancyMaxPotentialClusterSize(int* blocks, Handle handle, const LaunchConfig* config) {
  return call(__func__, Context, [&] {
    const emulated::Entry& entry = *functions[handle]->kernel.entry;
    require(has_clusters, NotSupported, "the device has no clusters");
    require(!config->attribute_count, NotSupported, "the emulator has no launch attributes");
    check_shape(entry, config->grid, config->block);
    *blocks = entry.cluster ? entry.cluster : largest_cluster;
  });
}

SINCE(0) cuLaunchKernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned dynamic_shared, Handle stream, void** arguments, void** extra) {
  return call(__func__, Context, [&] {
    auto function = functions[handle];
    require(!function->module->libraries.empty(), InvalidHandle, "the kernel's module has been unloaded");
    const emulated::Entry& entry = *function->kernel.entry;
    uint3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    check_shape(entry, grid, block);
    require(dynamic_shared <= function->dynamic_limit, InvalidValue, "the kernel has not opted in to that much dynamic shared memory");
    require(!extra, NotSupported, "the emulator has no packed arguments");
    require(arguments || !entry.sizes[0], InvalidValue, "the arguments are missing");
    std::vector<char> parameters(parameter_bytes(entry));
    lay_out(entry, [&](int i, size_t offset, size_t size) { memcpy(&parameters[offset], arguments[i], size); });
    enqueue(stream, [=]() mutable { return run(*function, grid, block, dynamic_shared, parameters); });
  });
}
