// What the entry points of the driver, NVRTC and the libraries share. All live in one library, under one lock.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "device.h"
#include "settings.h"

// Opens the definition of a driver function. The build reads the version, and hides the function from older drivers.
#define SINCE(version) EXPORT int

// Versions are numbered as the driver does it: 11040 is 11.4.
inline const int driver_version = setting("EMULATED_DRIVER", 13000);
inline const int nvrtc_version = setting("EMULATED_NVRTC", driver_version);
inline const int architecture = setting("EMULATED_ARCH", driver_version >= 11080 ? 90 : 80);
inline const bool has_pools = !is_amd && setting("EMULATED_POOLS", 1) && driver_version >= 11020;
// The most shared memory that a block may opt in to.
inline const size_t shared_opt_in = (architecture < 80                          ? 64
                                     : architecture == 80 || architecture == 87 ? 163
                                     : architecture >= 90 && architecture < 120 ? 227
                                                                                : 99) << 10;
inline const bool has_clusters = !is_amd && architecture >= 90 && driver_version >= 11080;
inline const unsigned largest_cluster = std::min<long>(setting("EMULATED_CLUSTER", max_cluster_blocks), max_cluster_blocks);
inline const int gpu_count = setting("EMULATED_GPUS", 1);
inline const size_t memory_size = setting("EMULATED_MEMORY", 8l << 30);

// What the compiler gives in place of machine code is text: this mark, "cubin", "ptx" or AMD's chip, the
// architecture, the compiler's version, and the paths of shared libraries, each with a newline.
constexpr char image_mark[] = "\177ELF-emulated";

// A Refusal ends a call. One that has a reason is the caller's mistake, and is reported on standard error.
struct Refusal {
  int code;
  const char* reason;
};

inline void require(bool condition, int code, const char* reason = nullptr) {
  if (!condition) throw Refusal{code, reason};
}

enum Needs { Nothing, Init, Context };

// Runs the body of an entry point under the lock, and gives its status.
int call(const char* name, Needs, const std::function<void()>& body);

// The fault that has killed the context, if any.
extern Error fatal;

// The GPU whose primary context is retained.
extern int primary_device;

// The number of live resources of each kind.
long& live(const std::string& kind);

// Counts an occurrence of something that tests look for, under a name that no function has.
void note_event(const char* name);

// The bytes of the device's memory that nothing has reserved.
size_t free_memory();

// A Table gives out handles and knows which are alive. No handle is given twice.
typedef uintptr_t Handle;
Handle new_handle();

template <class T> class Table {
 public:
  explicit Table(const char* kind) : kind_(kind) {}

  Handle add(T object = {}) {
    Handle handle = new_handle();
    all[handle] = std::make_shared<T>(std::move(object));
    live(kind_)++;
    return handle;
  }

  const std::shared_ptr<T>& operator[](Handle handle) {
    auto found = all.find(handle);
    require(found != all.end(), InvalidHandle, "the handle was never made, or has been destroyed");
    return found->second;
  }

  void remove(Handle handle) {
    (*this)[handle];
    all.erase(handle);
    live(kind_)--;
  }

  std::map<Handle, std::shared_ptr<T>>& all = *new std::map<Handle, std::shared_ptr<T>>;  // outlives exit's destructors

 private:
  const char* kind_;
};

// Work on a stream is put off until something waits for it, so a missing wait reads stale memory every time.
typedef std::function<Error()> Work;
void enqueue(Handle stream, Work);
void finish_stream(Handle stream);
void finish_all_streams();
void observe_frees();  // as a synchronisation does, and a query does not
bool is_capturing(Handle stream);

// Refuses a call that waits or allocates if this thread is capturing, and spoils the capture.
void forbid_during_capture();
// Likewise if the stream itself is being captured.
void forbid_capture_of(Handle stream);

// Gives the error of a fault in work that has just been waited for.
inline void require_no_fault() { require(!fatal, fatal); }
