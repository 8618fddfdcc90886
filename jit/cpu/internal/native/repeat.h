// The twins of step and body in sequence.go.
struct step {
  void (*run)(const struct launch *); // null for a copy
  const struct launch *launch;
  void *to;
  const void *from;
  i64 bytes;
};
struct body {
  const struct step *steps;
  u64 *const *counters; // the scalars that hold the number of the iteration
  i64 step_count, counter_count;
};

// Runs some iterations of a loop, whose steps may be in other libraries.
void repeat(const struct body *body, i64 from, i64 to) {
  for (i64 iteration = from; iteration < to; iteration++) {
    for (i64 i = 0; i < body->counter_count; i++) *body->counters[i] = iteration;
    for (const struct step *s = body->steps; s < body->steps + body->step_count; s++) {
      if (s->run) s->run(s->launch);
      else __builtin_memmove(s->to, s->from, s->bytes);
    }
  }
}

