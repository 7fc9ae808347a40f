// Loaded into a server with `node --expose-gc --import`. It answers `memory` with the megabytes that are left after a
// collection, and `cpu` with the microseconds used so far.
process.on('message', (question) => {
  if (question === 'memory') globalThis.gc?.();
  const [{ heapUsed, external }, { user, system }] = [process.memoryUsage(), process.cpuUsage()];
  process.send?.(question === 'memory' ? (heapUsed + external) / 1e6 : user + system);
});
process.channel?.unref();
