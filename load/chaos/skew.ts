// Loaded into a server with `node --import`. A message sets its wall clock off by so many milliseconds.
let skewMs = 0;
const realNow = Date.now;
const now = (): number => realNow() + skewMs;

globalThis.Date = new Proxy(Object.assign(Date, { now }), {
  construct: (RealDate, args, subclass) =>
    Reflect.construct(RealDate, args.length > 0 ? args : [now()], subclass),
});
process.on('message', (message: { skewMs?: number }) => (skewMs = message.skewMs ?? skewMs));
process.channel?.unref();
