import { checkThenWrite, type Strategy } from './strategy.js';

/** Buyers wait in a Redis list, and one elected process serves them in order. */
export const fifoQueue: Strategy = {
  title: 'A queue, one consumer',
  async start({ db, redis }) {
    const waiting = new Map<string, (isSold: boolean) => void>();
    const listener = redis.duplicate().on('message', (_channel, text) => {
      const [buyer, isSold] = JSON.parse(text);
      waiting.get(buyer)?.(isSold);
      waiting.delete(buyer);
    });
    const channel = `${redis.options.keyPrefix}answers`;
    await listener.subscribe(channel);

    async function consume(): Promise<never> {
      for (const reader = redis.duplicate(); ; ) {
        const [, buyer] = (await reader.blpop('queue', 0)) as [string, string];
        void redis.publish(channel, JSON.stringify([buyer, await checkThenWrite(db, buyer)]));
      }
    }
    if (await redis.set('consumer', process.pid, 'NX')) void consume();
    return (buyer) => new Promise((resolve) => waiting.set(buyer, resolve) && redis.rpush('queue', buyer));
  },
};
