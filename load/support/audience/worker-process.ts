import { AudienceWorker } from './worker.js';

const worker = new AudienceWorker(JSON.parse(process.env.PLAN as string));
process.on('message', async (method: keyof AudienceWorker) =>
  process.send?.({ result: await worker[method]() }),
);
