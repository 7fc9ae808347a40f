// Loaded into a server with `node --expose-gc --import`. It answers each message with what is left after a collection.
process.on('message', () => {
  globalThis.gc?.();
  const { heapUsed, external } = process.memoryUsage();
  process.send?.((heapUsed + external) / 1e6);
});
process.channel?.unref();
